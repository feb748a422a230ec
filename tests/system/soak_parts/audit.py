"""The verdict: compares the folders, the history and the runs with what was delivered.

The daemon must stand still for every check.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from .deliveries import Delivery, Uploader
from .folders import MARKER_ENDING, Folders, digest, files_below, names_in, read, read_content
from .runs import Runs
from .spool import Job

Record = dict[str, Any]
Places = defaultdict[Delivery, list[str]]


def is_numbered(found: str, path: str) -> bool:
    """Whether `found` is `path`, with or without a number before its extension."""
    return path in (found, re.sub(r"\.[1-9][0-9]*(\.[a-z]+)$", r"\1", found))


class Audit:
    def __init__(self, folders: Folders, uploader: Uploader, runs: Runs) -> None:
        self.folders, self.uploader, self.runs = folders, uploader, runs
        # Sets, because a later check meets the same fault again.
        self.faults: defaultdict[str, set[str]] = defaultdict(set)
        self.uploader_losses = 0
        self.results_read: set[str] = set()
        self.answered: set[Delivery] = set()
        # By serial number, the first life of the daemon at whose end the program had finished.
        self.finished_in: dict[int, int] = {}

    def note_new_results(self, subfolders: Iterable[str], life: int) -> None:
        for subfolder in subfolders:
            for name in names_in(f"{self.folders.outbox}/{subfolder}"):
                path = subfolder + name
                if path not in self.results_read and (delivery := self.read_result(path)):
                    self.answered.add(delivery)
                    self.finished_in.setdefault(delivery.serial, life)
                self.results_read.add(path)

    def note_saved_outcomes(self, jobs: list[Job], life: int) -> None:
        self.runs.catch_up()
        for job in jobs:
            if job.is_saved and (run := self.runs.latest(job.id)):
                self.finished_in.setdefault(run.serial, life)

    def note_what_a_cut_may_take(self, jobs: list[Job]) -> None:
        """An unflushed upload, and the snapshot of one that has been overwritten."""
        in_inbox, _ = self.uploader.look_at_inbox()
        for delivery in in_inbox:
            delivery.may_be_lost |= not delivery.is_on_disk
        for snapshot in filter(None, (job.snapshot for job in jobs if "" not in job.files)):
            copied = self.uploader.by_input.get(digest(read(snapshot)))
            if copied and copied not in in_inbox:
                copied.may_be_lost = True

    def check_after_cut(self, subfolders: Iterable[str]) -> None:
        """Nothing that has a visible name is torn or there twice, even before the next start."""
        # The cut may have freed a name.
        self.results_read.clear()
        self.read_folders(subfolders)

    def check_all(self, records: list[Record]) -> None:
        self.runs.catch_up()
        deliveries = self.uploader.by_input.values()
        results, kept = self.read_folders({delivery.subfolder for delivery in deliveries})
        by_result: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            by_result[record.get("result", "")].append(record)
        markers: set[str] = set()
        for delivery in deliveries:
            its_results, its_inputs = results[delivery], kept[delivery]
            was_used = delivery in self.answered or delivery.serial in self.runs.by_serial
            if delivery.may_be_lost and not (was_used or its_results or its_inputs):
                self.uploader_losses += 1
                continue
            if not its_results:
                self.faults["missing_results"].add(str(delivery))
            if not its_inputs:
                self.faults["lost"].add(str(delivery))
            markers.update(self.check_marker(delivery, path) for path in its_inputs)
            its_records = [record for path in its_results for record in by_result.pop(path, [])]
            self.check_records(delivery, its_records, its_inputs)
            self.check_runs(delivery, its_records)
        for others in by_result.values():
            self.faults["wrong_records"].update(f"of no result: {record}" for record in others)
        for job, count in Counter(record.get("job") for record in records).items():
            if count > 1 or not job:
                self.faults["wrong_records"].add(f"{count} have the job ID {job}")
        self.check_litter(markers.union(*results.values(), *kept.values()))

    def read_result(self, path: str) -> Delivery | None:
        content = read_content(f"{self.folders.outbox}/{path}")
        delivery = self.uploader.by_result.get(digest(content))
        if delivery and is_numbered(path, f"{delivery.path}.{delivery.kind.result_extension}"):
            return delivery
        self.faults["wrong_results"].add(f"{path} has {content!r:.200}")
        return None

    def read_kept_input(self, root: str, path: str) -> Delivery | None:
        data = read(f"{root}/{path}")
        delivery = self.uploader.by_input.get(digest(data))
        is_failed = root == self.folders.failed
        if delivery and is_numbered(path, delivery.path) and delivery.kind.fails == is_failed:
            return delivery
        self.faults["wrong_in_archive"].add(f"{root}/{path} has {data!r:.60}")
        return None

    def read_folders(self, subfolders: Iterable[str]) -> tuple[Places, Places]:
        """Gives the full paths of each delivery's results, and of its archived inputs."""
        results: Places = defaultdict(list)
        kept: Places = defaultdict(list)
        for subfolder in subfolders:
            for name in names_in(f"{self.folders.outbox}/{subfolder}"):
                if delivery := self.read_result(subfolder + name):
                    results[delivery].append(f"{self.folders.outbox}/{subfolder}{name}")
            for root in (self.folders.archive, self.folders.failed):
                for name in names_in(f"{root}/{subfolder}"):
                    is_input = not name.endswith(MARKER_ENDING)
                    if is_input and (delivery := self.read_kept_input(root, subfolder + name)):
                        kept[delivery].append(f"{root}/{subfolder}{name}")
        for delivery, paths in [*results.items(), *kept.items()]:
            if len(paths) > 1:
                self.faults["twice"].add(f"{delivery}: {paths}")
        return results, kept

    def check_marker(self, delivery: Delivery, kept: str) -> str:
        """An empty marker is not archived. Gives the path that was checked."""
        path = kept + MARKER_ENDING
        found = read(path) if os.path.exists(path) else None
        if found != (delivery.marker or None):
            self.faults["wrong_markers"].add(f"{delivery}: {path} has {found!r}")
        return path

    def check_records(self, delivery: Delivery, records: list[Record], kept: list[str]) -> None:
        outcome = "failed" if delivery.kind.fails else "solved"
        found = [(it["input"], it["outcome"], [it.get("moved_to")]) for it in records]
        if found != [(delivery.path, outcome, kept)]:
            self.faults["wrong_records"].add(f"{delivery} is at {kept}, and has {found}")

    def check_runs(self, delivery: Delivery, records: list[Record]) -> None:
        if not delivery.kind.program:
            return
        runs = self.runs.by_serial.get(delivery.serial, [])
        told = f"{delivery}: {runs}"
        jobs = {run.job for run in runs} | {record.get("job") for record in records}
        if len(jobs) != 1 or not runs:
            self.faults["wrong_job_ids"].add(f"{told} and {jobs}")
        for earlier, later in pairwise(runs):
            if later.life > self.finished_in.get(delivery.serial, later.life):
                self.faults["finished_runs_repeated"].add(told)
            if later.life == earlier.life:
                self.faults["needless_repeats"].add(told)
            if later.life < earlier.life or (earlier.ended or 0) > later.started:
                self.faults["overlapping_runs"].add(told)

    def check_litter(self, expected: set[str]) -> None:
        litter = set(self.folders.litter())
        for root in (self.folders.inbox, self.folders.archive, self.folders.failed):
            litter.update({f"{root}/{path}" for path in files_below(root)} - expected)
        if litter:
            self.faults["litter"] |= litter
