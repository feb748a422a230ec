"""The daemon's process."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path


class DaemonError(Exception):
    """The daemon ended by itself, or does not get on."""


def is_any_process_in(session: int) -> bool:
    for process in filter(str.isdigit, os.listdir("/proc")):
        # It may end at any moment.
        with suppress(OSError):
            stat = Path("/proc", process, "stat").read_bytes()
            state, _, _, its_session, *_ = stat.rpartition(b") ")[2].split()
            if int(its_session) == session and state != b"Z":
                return True
    return False


class Daemon:
    def __init__(self, binary: Path, config: Path, log: Path, temporary: str) -> None:
        # Even a soak that gets SIGKILL must leave no daemon to keep its disks mounted.
        command: list[str | Path] = ["setpriv", "--pdeathsig", "KILL", binary, "watch"]
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                [*command, "--config", config],
                stdout=file,
                stderr=file,
                env=os.environ | {"TMPDIR": temporary},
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
        """Returns when its programs have ended too, since they would keep a disk mounted."""
        self.process.kill()
        self.process.wait()
        deadline = time.monotonic() + 60
        while is_any_process_in(self.process.pid):
            if time.monotonic() > deadline:
                raise DaemonError("a program of the killed daemon does not end")
            time.sleep(0.005)

    def stop(self) -> None:
        self.process.terminate()
        try:
            status = self.process.wait(60)
        except subprocess.TimeoutExpired:
            raise DaemonError("the daemon ignores SIGTERM") from None
        if status:
            raise DaemonError(f"SIGTERM ended the daemon with status {status}")
