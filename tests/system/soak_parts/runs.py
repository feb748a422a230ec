"""The log in which programs note each start and end. Its disk is never cut."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


def logged(script: str) -> str:
    """For `sh -ec`, with the input as `$0`.

    The work is done in a subshell, which outlives a killed daemon, as a program's children do.
    """
    note = 'echo "$event $SOAK_LIFE $$ $DROPSOLVE_JOB $serial" >> "$SOAK_RUNS"'
    return f'read -r serial _ < "$0"; (event=start; {note}; {script}; event=end; {note}); exit'


@dataclass
class Run:
    job: str
    serial: int
    # Counts the starts of the daemon.
    life: int
    # Lines of the log.
    started: int
    ended: int | None = None


class Runs:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()
        self.by_job: defaultdict[str, list[Run]] = defaultdict(list)
        self.by_serial: defaultdict[int, list[Run]] = defaultdict(list)
        self.by_process: dict[tuple[str, str, str], Run] = {}
        self.offset = self.lines = 0

    def variables(self, life: int) -> dict[str, str]:
        return {"SOAK_RUNS": str(self.path), "SOAK_LIFE": str(life)}

    def catch_up(self) -> None:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            text = file.read()
        text = text[: text.rfind(b"\n") + 1]
        self.offset += len(text)
        for line in text.decode().splitlines():
            event, life, process, job, serial = line.split(" ")
            self.lines += 1
            if event == "start":
                run = Run(job, int(serial), int(life), self.lines)
                self.by_process[life, process, job] = run
                self.by_job[job].append(run)
                self.by_serial[run.serial].append(run)
            else:
                self.by_process[life, process, job].ended = self.lines

    def latest(self, job: str) -> Run | None:
        runs = self.by_job.get(job)
        return runs[-1] if runs else None

    def count(self) -> int:
        return len(self.by_process)

    def repeated(self) -> list[Run]:
        """Those that were followed by another run of their job."""
        return [run for runs in self.by_job.values() for run in runs[:-1]]
