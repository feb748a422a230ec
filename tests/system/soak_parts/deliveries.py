"""The uploader: it plans the deliveries, writes them, and remembers them."""

import os
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from .folders import MARKER_ENDING, digest, files_below, read
from .kinds import Kind
from .spool import Job

# The soak moves on to new subfolders, so that a check after a cut need not read every file so far.
FILES_PER_SUBFOLDER = 250


@dataclass(eq=False)
class Delivery:
    serial: int
    path: str
    kind: Kind
    by_rename: bool
    # `None` if markers are not in use.
    marker: bytes | None
    # The uploader has flushed it, or it has been through a power cut whole.
    is_on_disk: bool = False
    # A power cut came when nobody had to have flushed it yet.
    may_be_lost: bool = False

    def __str__(self) -> str:
        return f"{self.path} (delivery {self.serial})"

    @property
    def subfolder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]


def plan(serials: range, kinds: list[Kind], has_markers: bool, random: Random) -> list[Delivery]:
    planned: list[Delivery] = []
    for serial in serials:
        [kind] = random.choices(kinds, [kind.weight for kind in kinds])
        top = f"part-{serial // FILES_PER_SUBFOLDER}/"
        [subfolder] = random.choices(["", top, f"{top}deep/er/"], [0.3, 80, 20])
        path = f"{subfolder}{serial}.{kind.extension}"
        if random.random() < 0.3 and not kind.is_large:
            earlier = [it.path for it in planned[-200:] if it.kind is kind]
            # The name of one of the latest is likely to linger still.
            path = random.choice(earlier[-random.choice([1, 3, 200]) :] or [path])
        marker = random.choice([b"", b"marker of %d\n" % serial]) if has_markers else None
        planned.append(Delivery(serial, path, kind, random.random() < 0.6, marker))
    return planned


def write(path: str, data: bytes, by_rename: bool, flushes: bool) -> None:
    folder = os.path.dirname(path)
    written = f"{folder}/upload.part" if by_rename else path
    with open(written, "wb") as file:
        file.write(data)
        if flushes:
            file.flush()
            os.fsync(file.fileno())
    if by_rename:
        os.rename(written, path)


def flush_folders(root: str, subfolder: str) -> None:
    parts = subfolder.split("/")
    for depth in range(len(parts)):
        descriptor = os.open("/".join([root, *parts[:depth]]), os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class Uploader:
    def __init__(self, inbox: str) -> None:
        self.inbox = inbox
        self.queue: list[Delivery] = []
        self.by_input: dict[bytes, Delivery] = {}
        self.by_result: dict[bytes, Delivery] = {}
        # The paths that may still be in the inbox.
        self.paths: set[str] = set()
        # How many deliveries took the name of a file that was still there.
        self.overwrites = 0

    def upload_queue(self, jobs: list[Job], most: int | None = None) -> None:
        """Holds back a delivery until the last one of its name has become a job."""
        by_path = defaultdict(list)
        for job in jobs:
            by_path[job.path].append(job)
        queue, self.queue = self.queue, []
        uploaded: set[str] = set()
        for delivery in queue:
            path = delivery.path
            if len(uploaded) != most and path not in uploaded and self.is_free(path, by_path[path]):
                self.upload(delivery)
                uploaded.add(path)
            else:
                self.queue.append(delivery)

    def is_free(self, path: str, jobs: list[Job]) -> bool:
        try:
            file = os.stat(f"{self.inbox}/{path}")
        except FileNotFoundError:
            # The claim of an earlier job may have moved the file by mistake, and will give it back.
            return not any(job.snapshot for job in jobs)
        return any(job.has_snapshot_of(file) for job in jobs)

    def upload(self, delivery: Delivery) -> None:
        sample = delivery.kind.make(delivery.path, delivery.serial)
        for known, content in ((self.by_input, sample.data), (self.by_result, sample.result)):
            if known.setdefault(digest(content), delivery) is not delivery:
                raise ValueError(f"{delivery} cannot be told from another delivery")
        path = f"{self.inbox}/{delivery.path}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self.overwrites += os.path.exists(path)
        # A marker promises that its file is whole, so a producer that writes one must flush.
        flushes = delivery.marker is not None or delivery.kind.is_large
        write(path, sample.data, delivery.by_rename, flushes)
        if delivery.marker is not None:
            write(path + MARKER_ENDING, delivery.marker, delivery.by_rename, flushes)
        if flushes:
            flush_folders(self.inbox, delivery.subfolder)
        delivery.is_on_disk = flushes
        self.paths.add(delivery.path)

    def paths_in_inbox(self) -> set[str]:
        return {path for path in self.paths if os.path.exists(f"{self.inbox}/{path}")}

    def look_at_inbox(self) -> tuple[list[Delivery], list[str]]:
        """Only while the daemon stands still. Gives the whole deliveries, and the damaged files."""
        whole, damaged = [], []
        for path in files_below(self.inbox):
            delivery = self.by_input.get(digest(read(f"{self.inbox}/{path}")))
            if delivery and delivery.path == path:
                whole.append(delivery)
            elif not path.endswith(MARKER_ENDING):
                damaged.append(path)
        self.paths = {delivery.path for delivery in whole}
        return whole, damaged

    def tidy_after_cut(self) -> None:
        """Removes torn uploads: the daemon cannot know that a text was cut short."""
        whole, damaged = self.look_at_inbox()
        for path in damaged:
            os.unlink(f"{self.inbox}/{path}")
        for delivery in whole:
            delivery.is_on_disk, delivery.may_be_lost = True, False
