"""Reads the daemon's spool, to tell how far each job has got. No other part knows its format."""

import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from .folders import SPOOL, entries
from .runs import Run

STEPS = ("take", "claim", "run", "save", "publish", "retire")


@dataclass(frozen=True)
class Job:
    id: str
    # The path of its input in the spool. Its other files have an ending after that.
    location: str
    # Empty if it has no note yet, and so are the fields below.
    stage: str = ""
    path: str = ""
    size: int = 0
    modified: int = 0
    has_named_result: bool = False
    has_named_target: bool = False
    # The endings of its files; that of the input is empty.
    files: frozenset[str] = frozenset()

    @property
    def is_saved(self) -> bool:
        return self.stage in ("answered", "published")

    @property
    def snapshot(self) -> str | None:
        return f"{self.location}.snapshot" if "snapshot" in self.files else None

    def has_snapshot_of(self, file: os.stat_result) -> bool:
        """A power cut may have torn the snapshot, and the daemon may remove it at any moment."""
        if self.snapshot and (self.size, self.modified) == (file.st_size, file.st_mtime_ns):
            with suppress(FileNotFoundError):
                return os.path.getsize(self.snapshot) == self.size
        return False

    def step(self, run: Run | None) -> str | None:
        """The step that is half done, if any. `run` is its program's run under this daemon."""
        has_input = "" in self.files
        if not self.stage:
            return "take"
        if self.has_named_target:
            return "retire"
        if has_input == bool(self.snapshot) or ("marker" in self.files and not has_input):
            return "claim"
        if self.stage == "published":
            return None
        if self.has_named_result:
            return "publish"
        if run:
            return "save" if run.ended else "run"
        return "take" if self.snapshot and not self.is_saved else None


class Spool:
    def __init__(self, inbox: str) -> None:
        self.folder = f"{inbox}/{SPOOL}"
        # For each group, how much of its notes has been read, and the jobs that are left in it.
        self.groups: dict[str, tuple[int, dict[int, Job]]] = {}

    def forget(self) -> None:
        """For after a power cut, which may have shortened the notes."""
        self.groups.clear()

    def jobs(self) -> list[Job]:
        """It is exact only while the daemon stands still."""
        names = [entry.name for entry in entries(self.folder) if entry.is_dir()]
        self.groups = {name: self.read_notes(name) for name in names}
        jobs = []
        for group, (_, noted) in self.groups.items():
            files: defaultdict[int, set[str]] = defaultdict(set)
            for entry in entries(f"{self.folder}/{group}"):
                digits, _, ending = entry.name.partition(".")
                if digits.isdigit():
                    files[int(digits)].add(ending)
            for number in noted.keys() | files.keys():
                job = noted.get(number) or self.without_note(group, number)
                if job.files != files[number]:
                    job = replace(job, files=frozenset(files[number]))
                if number in noted:
                    noted[number] = job
                jobs.append(job)
        return jobs

    def without_note(self, group: str, number: int) -> Job:
        return Job(f"{group}-{number:04}", f"{self.folder}/{group}/{number}")

    def read_notes(self, group: str) -> tuple[int, dict[int, Job]]:
        offset, jobs = self.groups.get(group, (0, {}))
        text = b""
        with suppress(FileNotFoundError), open(f"{self.folder}/{group}/notes.jsonl", "rb") as file:
            file.seek(offset)
            text = file.read()
        for line in text.split(b"\n"):
            try:
                note = json.loads(line)
            except ValueError:
                continue
            if "number" not in note:
                continue
            if note["stage"] == "forgotten":
                jobs.pop(note["number"], None)
                continue
            [(stage, details)] = note["stage"].items()
            jobs[note["number"]] = replace(
                self.without_note(group, note["number"]),
                stage=stage,
                path=note["path"],
                size=note["stamp"]["size"],
                modified=note["stamp"]["modified"],
                has_named_result=bool(note["results"]),
                has_named_target=bool(details.get("target")),
            )
        # The last line is read again, since it may be half written.
        return offset + max(text.rfind(b"\n"), 0), jobs
