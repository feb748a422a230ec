"""The daemon's process."""

import os
import signal
import subprocess
from pathlib import Path


class DaemonError(Exception):
    """The daemon ended by itself, or does not get on."""


class Daemon:
    def __init__(self, binary: Path, config: Path, log: Path, variables: dict[str, str]) -> None:
        # Even a soak that gets SIGKILL must leave no daemon to keep its disks mounted.
        command: list[str | Path] = ["setpriv", "--pdeathsig", "KILL", binary, "watch"]
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                [*command, "--config", config],
                stdout=file,
                stderr=file,
                env=os.environ | variables,
                start_new_session=True,
            )

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise DaemonError(f"the daemon ended with status {self.process.returncode}")

    def pause(self) -> None:
        """Returns when every thread has stopped."""
        self.process.send_signal(signal.SIGSTOP)
        self.check_alive()
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.check_alive()

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        """The children of its programs live on."""
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        try:
            status = self.process.wait(60)
        except subprocess.TimeoutExpired:
            raise DaemonError("the daemon ignores SIGTERM") from None
        if status:
            raise DaemonError(f"SIGTERM ended the daemon with status {status}")
