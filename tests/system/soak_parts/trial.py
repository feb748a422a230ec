"""One setting: rounds of uploads, each ended by a kill or a power cut, and then the verdict."""

import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random

from .audit import Audit
from .daemon import Daemon, DaemonError
from .deliveries import Delivery, Uploader, plan
from .disk import Disk
from .folders import Folders
from .jobs import make_kinds

PATIENCE_SECONDS = 30
# How often to let the daemon go on when a pause finds it between two pieces of work.
TRIES_TO_HIT = 8
TRICKLED_FILES = 4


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
    ends_in_trickle: bool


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
        self.write_config()

        self.uploader = Uploader(self.folders.inbox)
        self.audit = Audit(self.folders, self.uploader)
        # Its own generator, since the number of draws depends on timing.
        self.timing = Random(setting.seed)
        self.hits = {"kill": Counter[str](), "cut": Counter[str]()}
        self.left_behind: set[tuple[str, str, int]] = set()
        # For each disk, the subfolders that may have changed since its last cut.
        self.unchecked: dict[Disk, set[str]] = {disk: set() for disk in self.disks}
        self.daemon: Daemon | None = None

    def write_config(self) -> None:
        self.config.write_text(
            f'inbox = "{self.folders.inbox}"\noutbox = "{self.folders.outbox}"\nlog = "warn"\n'
            f'[input]\nafter = "archive"\n'
            f'archive = "{self.folders.archive}"\nfailed = "{self.folders.failed}"\n'
            f'[watch]\nsettle = "30ms"\nlinger = "10ms"\n'
            + "\n".join(sorted({kind.config for kind in self.kinds}))
        )

    def run(self) -> None:
        setting, random = self.setting, Random(self.setting.seed)
        deliveries = plan(setting.files, self.kinds, random)
        choices = [self.disks]
        if len(self.disks) > 1:
            choices += [self.disks[:1], self.disks, self.disks[1:]]
        cuts = cycle(Round(disks, trickles) for trickles in (True, False) for disks in choices)
        rounds = [Round([], False)] * setting.kills + list(islice(cuts, setting.cuts))
        random.shuffle(rounds)
        for number, this_round in enumerate(rounds):
            first, last = (setting.files * n // len(rounds) for n in (number, number + 1))
            self.uploader.queue += deliveries[first:last]
            self.run_round(this_round)
        self.finish()
        self.audit.check_all()

    def close(self) -> None:
        if self.daemon:
            self.daemon.kill()

    def start_daemon(self) -> Daemon:
        self.daemon = Daemon(self.setting.binary, self.config, self.log, self.folders.temporary)
        return self.daemon

    def run_round(self, this_round: Round) -> None:
        daemon, disks_to_cut = self.start_daemon(), this_round.disks_to_cut
        if this_round.ends_in_trickle:
            targets = self.upload_with_trickle(daemon)
        else:
            self.uploader.upload_queue()
            targets = self.uploader.in_inbox
        active = {delivery.subfolder for delivery in self.uploader.in_inbox}
        for subfolders in self.unchecked.values():
            subfolders |= active
        self.pause_amid_work(daemon, targets, active)
        present = self.folders.work_in_progress(active)
        sorts = {sort for sort, _, _ in present - self.left_behind}
        self.left_behind |= present
        self.hits["cut" if disks_to_cut else "kill"].update([*sorts, "any"] if sorts else [])
        if disks_to_cut:
            self.cut_power(daemon, disks_to_cut)
        else:
            daemon.kill()
            self.uploader.remove_damaged_uploads(self.uploader.look_at_inbox())

    def upload_with_trickle(self, daemon: Daemon) -> list[Delivery]:
        """Sends the last few files one by one, each to an empty inbox. Returns the very last."""
        uploader = self.uploader
        trickle = uploader.queue[-TRICKLED_FILES:]
        del uploader.queue[-TRICKLED_FILES:]
        uploader.upload_queue()
        latest = list(uploader.in_inbox)
        for delivery in trickle:
            if delivery.path in uploader.taken_paths:
                uploader.queue.append(delivery)
                continue
            for earlier in latest:
                self.wait_for(daemon, self.has_left, earlier)
            uploader.upload(delivery)
            latest = [delivery]
        return latest

    def pause_amid_work(self, daemon: Daemon, targets: list[Delivery], active: set[str]) -> None:
        sorts = ["claims", "staged"] + ["copies"] * (len(self.disks) > 1)
        wanted = self.timing.choice(sorts)
        # Waiting for an input picked by chance keeps the backlog from growing without end.
        if targets and self.timing.random() < 0.9:
            step = self.has_result if wanted == "staged" else self.has_left
            self.wait_for(daemon, step, self.timing.choice(targets))
        else:
            # Anywhere, such as in the recovery from the last round.
            time.sleep(self.timing.uniform(0, 0.05))
            return daemon.pause()
        for _ in range(TRIES_TO_HIT):
            daemon.pause()
            new = self.folders.work_in_progress(active) - self.left_behind
            if any(sort == wanted for sort, _, _ in new):
                return
            daemon.resume()
            time.sleep(self.timing.uniform(0, 0.001))
        daemon.pause()

    def has_left(self, delivery: Delivery) -> bool:
        return not os.path.exists(f"{self.folders.inbox}/{delivery.path}")

    def has_result(self, delivery: Delivery) -> bool:
        suffix = next(iter(self.uploader.results[delivery]))
        result = f"{self.folders.outbox}/{delivery.path}{suffix}"
        return os.path.exists(result) or self.has_left(delivery)

    def wait_for(
        self, daemon: Daemon, step: Callable[[Delivery], bool], delivery: Delivery
    ) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not step(delivery):
            daemon.check_alive()
            if time.monotonic() > deadline:
                raise DaemonError(f"{delivery.path} is not dealt with after {PATIENCE_SECONDS} s")
            time.sleep(0.001)

    def cut_power(self, daemon: Daemon, disks: list[Disk]) -> None:
        cuts_inbox = self.disks[0] in disks
        self.uploader.look_at_inbox()
        unflushed = {it for it in self.uploader.in_inbox if cuts_inbox and not it.is_on_disk}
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

        self.uploader.remove_damaged_uploads(self.uploader.look_at_inbox())
        for delivery in self.uploader.in_inbox:
            delivery.is_on_disk |= cuts_inbox
        for subfolder in sorted(set().union(*self.unchecked.values())):
            self.audit.check(subfolder, unflushed)
        for disk in disks:
            self.unchecked[disk].clear()

    def finish(self) -> None:
        """Lets the daemon work undisturbed, until all that was held back or lost is through too."""
        daemon = self.start_daemon()
        deadline, last_state = 0.0, None
        while True:
            self.uploader.upload_queue()
            time.sleep(0.05)
            daemon.pause()
            others = self.uploader.look_at_inbox()
            self.uploader.remove_damaged_uploads(others)
            daemon.resume()
            state = (len(self.uploader.in_inbox), len(self.uploader.queue), len(others))
            if state != last_state:
                deadline, last_state = time.monotonic() + PATIENCE_SECONDS, state
            if not any(state):
                break
            if time.monotonic() > deadline:
                paths = [it.path for it in self.uploader.in_inbox] + others
                raise DaemonError(f"the inbox does not empty: {paths[:5]}")
        # The daemon clears what crashes left in the background. Its own run marker stays for now.
        deadline = time.monotonic() + 5
        while len(self.folders.litter()) > 1 and time.monotonic() < deadline:
            time.sleep(0.2)
        daemon.stop()
