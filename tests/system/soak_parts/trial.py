"""One setting: rounds of uploads, each ended by a kill or a power cut, and then the verdict."""

import json
import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random

from .audit import Audit, Record
from .daemon import Daemon, DaemonError
from .deliveries import Delivery, Uploader, plan
from .disk import Disk
from .folders import MARKER_ENDING, Folders
from .kinds import make_kinds
from .runs import Runs
from .spool import STEPS, Job, Spool

PATIENCE_SECONDS = 30
SLOTS = 4
# The last files of a round are sent one by one, so that each step comes up again.
TRICKLED_FILES = 10
# With none, a job has no snapshot, and is claimed before it is answered.
LINGERS = ("0s", "100ms", "300ms")


@dataclass(frozen=True)
class Setting:
    binary: Path
    file_system: str
    archive: str
    files: int
    kills: int
    cuts: int
    seed: int


@dataclass(frozen=True)
class Round:
    # With none, the round ends in a kill.
    disks_to_cut: list[Disk]
    # A burst makes the daemon flush the whole file system, uploads included. A trickle does not.
    awaits_burst: bool
    # What to aim at. With none, the round ends soon after the daemon's start.
    step: str | None


class Trial:
    def __init__(self, setting: Setting, scratch: Path) -> None:
        self.setting = setting
        self.config, self.log = scratch / "config.toml", scratch / "log"
        names = ["main"] if setting.archive == "same" else ["main", "other"]
        self.disks = [Disk(scratch / name, setting.file_system, setting.files) for name in names]
        main, last = self.disks[0].folder, self.disks[-1].folder
        # On the outbox's disk a program's output can be renamed, and elsewhere it must be copied.
        # Not on a disk that fails alone: the program would fail, and its input with it.
        temporary = main if setting.archive == "same" else scratch
        self.folders = Folders(
            f"{main}/inbox", f"{main}/outbox", f"{last}/done", f"{last}/failed", f"{temporary}/tmp"
        )
        for folder in [*self.folders.roots(), self.folders.temporary]:
            os.mkdir(folder)
        # The folders themselves must outlast the first cut.
        for disk in self.disks:
            disk.unmount()
            disk.mount()
        self.kinds = make_kinds(setting.binary)

        self.uploader, self.spool = Uploader(self.folders.inbox), Spool(self.folders.inbox)
        self.runs = Runs(scratch / "runs")
        self.audit = Audit(self.folders, self.uploader, self.runs)
        # Its own generator, since the number of draws depends on timing.
        self.timing = Random(setting.seed)
        self.hits = {"kill": Counter[str](), "cut": Counter[str]()}
        # For each disk, the subfolders that may have changed since its last cut.
        self.unchecked: dict[Disk, set[str]] = {disk: set() for disk in self.disks}
        self.daemon: Daemon | None = None
        # Counts the starts of the daemon.
        self.life = 0
        self.left_behind: set[Job] = set()

    def run(self) -> None:
        """The first half has no markers, and the second has."""
        files, random = self.setting.files, Random(self.setting.seed)
        rounds = self.plan_rounds(random)
        for half, has_markers in enumerate((False, True)):
            its_rounds = rounds[half::2]
            serials = range(files * half // 2, files * (half + 1) // 2)
            deliveries = plan(serials, self.kinds, has_markers, random)
            for number, this_round in enumerate(its_rounds):
                first, last = (len(serials) * n // len(its_rounds) for n in (number, number + 1))
                daemon = self.start_daemon(has_markers, random.choice(LINGERS))
                self.run_round(daemon, this_round, deliveries[first:last])
            self.finish(self.start_daemon(has_markers, LINGERS[1]))
        self.audit.check_all(self.read_history())

    def plan_rounds(self, random: Random) -> list[Round]:
        choices = [self.disks]
        if len(self.disks) > 1:
            choices += [self.disks[:1], self.disks, self.disks[1:]]
        cuts = cycle((disks, awaits) for awaits in (True, False) for disks in choices)
        kills: list[tuple[list[Disk], bool]] = [([], False)] * self.setting.kills
        ends = zip(kills + list(islice(cuts, self.setting.cuts)), cycle([*STEPS, None]))
        rounds = [Round(disks, awaits, step) for (disks, awaits), step in ends]
        random.shuffle(rounds)
        return rounds

    def close(self) -> None:
        if self.daemon:
            self.daemon.kill()

    def start_daemon(self, has_markers: bool, linger: str) -> Daemon:
        folders = self.folders
        self.config.write_text(
            f'inbox = "{folders.inbox}"\noutbox = "{folders.outbox}"\n'
            f'log = "warn"\nthreads = {SLOTS}\n'
            f'[watch]\nsettle = "30ms"\nlinger = "{linger}"\nhistory_size = "100 GiB"\n'
            f'[input]\nafter = "archive"\n'
            f'archive = "{folders.archive}"\nfailed = "{folders.failed}"\n'
            + (f'marker = "{{name}}{MARKER_ENDING}"\n' if has_markers else "")
            + "".join(kind.program for kind in self.kinds)
        )
        self.life += 1
        self.left_behind = set(self.spool.jobs())
        variables = self.runs.variables(self.life) | {"TMPDIR": folders.temporary}
        self.daemon = Daemon(self.setting.binary, self.config, self.log, variables)
        return self.daemon

    def run_round(self, daemon: Daemon, this_round: Round, deliveries: list[Delivery]) -> None:
        paths = self.uploader.paths.union(job.path for job in self.left_behind)
        paths.update(delivery.path for delivery in self.uploader.queue + deliveries)
        active = {path[: path.rfind("/") + 1] for path in paths}
        for subfolders in self.unchecked.values():
            subfolders |= active

        self.uploader.queue += deliveries[:-TRICKLED_FILES]
        self.uploader.upload_queue(list(self.left_behind))
        if this_round.step:
            # Waiting for a part of the burst keeps the backlog from growing without end.
            most = 0 if this_round.awaits_burst else self.timing.randrange(len(deliveries))
            self.feed_until(daemon, most)
        self.uploader.queue += deliveries[-TRICKLED_FILES:]
        if this_round.step:
            self.pause_amid(daemon, this_round.step)
        else:
            time.sleep(self.timing.uniform(0, 0.05))
            daemon.pause()

        steps = self.steps_under_way(self.spool.jobs())
        self.hits["cut" if this_round.disks_to_cut else "kill"].update(steps and {*steps, "any"})
        self.audit.note_new_results(active, self.life)
        if this_round.disks_to_cut:
            self.cut_power(daemon, this_round.disks_to_cut)
        else:
            daemon.kill()
            self.uploader.look_at_inbox()
        self.audit.note_saved_outcomes(self.spool.jobs(), self.life)

    def watch_work(self, daemon: Daemon) -> Iterator[tuple[list[Job], int]]:
        """Gives the jobs again and again, with their count and that of the files that are none."""
        deadline, last = 0.0, None
        while True:
            daemon.check_alive()
            # In this order, a file that is claimed meanwhile is counted.
            paths, jobs = self.uploader.paths_in_inbox(), self.spool.jobs()
            # A snapshot with no note may be a crash's, and stays until its group goes.
            noted = [job for job in jobs if job.stage]
            waiting = paths.difference(job.path for job in noted)
            state = (len(waiting), len(noted), len(self.uploader.queue))
            if state != last:
                deadline, last = time.monotonic() + PATIENCE_SECONDS, state
            if time.monotonic() > deadline:
                raise DaemonError(f"the work does not get on: {[*waiting, *noted][:5]}")
            yield jobs, len(waiting) + len(noted)

    def feed_until(self, daemon: Daemon, most_left: int) -> None:
        for jobs, left in self.watch_work(daemon):
            if left + len(self.uploader.queue) <= most_left:
                return
            self.uploader.upload_queue(jobs)
            time.sleep(0.005)

    def pause_amid(self, daemon: Daemon, step: str) -> None:
        """Leaves the daemon paused: in that step, else in any step of the last job, else idle."""
        for jobs, left in self.watch_work(daemon):
            to_come = left + len(self.uploader.queue)
            wanted = {step} if to_come > 1 else set(STEPS)
            if not to_come or wanted & self.steps_under_way(jobs):
                daemon.pause()
                if not to_come or wanted & self.steps_under_way(self.spool.jobs()):
                    return
                daemon.resume()
            if left - sum(job.stage == "published" for job in jobs) < 2:
                self.uploader.upload_queue(jobs, most=1)
            time.sleep(self.timing.uniform(0, 0.001))

    def steps_under_way(self, jobs: list[Job]) -> set[str]:
        self.runs.catch_up()
        steps = set()
        for job in jobs:
            run = self.runs.latest(job.id)
            run = run if run and run.life == self.life else None
            if run or job not in self.left_behind:
                steps.add(job.step(run))
        return {step for step in steps if step}

    def cut_power(self, daemon: Daemon, disks: list[Disk]) -> None:
        cuts_inbox = self.disks[0] in disks
        if cuts_inbox:
            self.audit.note_what_a_cut_may_take(self.spool.jobs())
        for disk in disks:
            disk.cut_power()
        if disks != self.disks:
            # The machine is still up, so the daemon meets the dead disk.
            daemon.resume()
            time.sleep(0.05)
        daemon.kill()
        for disk in disks:
            disk.unmount()
            disk.mount()

        self.spool.forget()
        if cuts_inbox:
            self.uploader.tidy_after_cut()
        self.audit.check_after_cut(set().union(*self.unchecked.values()))
        for disk in disks:
            self.unchecked[disk].clear()

    def finish(self, daemon: Daemon) -> None:
        """Lets the daemon work undisturbed, until all that was held back is through too."""
        self.feed_until(daemon, 0)
        status = Path(self.folders.outbox, ".dropsolve/status.json")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            is_up = status.exists() and f'"pid":{daemon.process.pid},' in status.read_text()
            # It clears what crashes left in the background. Its own run marker stays for now.
            if is_up and len(self.folders.litter()) <= 1:
                break
            time.sleep(0.05)
        daemon.stop()

    def read_history(self) -> list[Record]:
        command: list[str | Path] = [self.setting.binary, "history", "--config", self.config]
        lines = subprocess.check_output([*command, "--format", "json"]).splitlines()
        return [json.loads(line) for line in lines]
