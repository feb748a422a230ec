"""The uploader: it plans the deliveries, writes them without a flush, and remembers them."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from .folders import CLAIM_PREFIX, files_below, is_hidden, read
from .jobs import Job, Kind

# The soak moves on to new subfolders, so that a check after a cut need not read every file so far.
FILES_PER_GROUP = 500


def digest(data: bytes) -> bytes:
    return hashlib.sha1(data).digest()


@dataclass(eq=False)
class Delivery:
    serial: int
    path: str
    kind: Kind
    by_rename: bool
    # Its place in the order of uploads; 0 while it is yet to be uploaded, or to be uploaded again.
    turn: int = 0
    # It has been through a power cut whole, so no later loss is the uploader's.
    is_on_disk: bool = False

    @property
    def subfolder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]

    def job(self) -> Job:
        return self.kind.make(self.path, self.serial)


def plan(files: int, kinds: list[Kind], random: Random) -> list[Delivery]:
    planned: list[Delivery] = []
    for serial, kind in enumerate(random.choices(kinds, [kind.weight for kind in kinds], k=files)):
        group = f"group-{serial // FILES_PER_GROUP}/"
        subfolder = random.choices(["", group, f"{group}deep/er/"], [0.3, 80, 20])[0]
        path = f"{subfolder}{serial}.{kind.extension}"
        if random.random() < 0.1:
            earlier = [it.path for it in planned[-200:] if it.kind.extension == kind.extension]
            path = random.choice(earlier or [path])
        planned.append(Delivery(serial, path, kind, by_rename=random.random() < 0.7))
    return planned


class Uploader:
    def __init__(self, inbox: str) -> None:
        self.inbox = inbox
        self.queue: list[Delivery] = []
        self.uploads = 0
        self.by_digest: dict[bytes, Delivery] = {}
        self.by_subfolder: defaultdict[str, set[Delivery]] = defaultdict(set)
        self.results: dict[Delivery, dict[str, bytes]] = {}
        # What the last look found whole in the inbox, claimed or not, and what was uploaded since.
        self.in_inbox: list[Delivery] = []
        self.taken_paths: set[str] = set()

    def upload_queue(self) -> None:
        """Holds back a delivery whose name is in use: replacing an input would lose it."""
        queue, self.queue = self.queue, []
        for delivery in queue:
            if delivery.path in self.taken_paths:
                self.queue.append(delivery)
            else:
                self.upload(delivery)

    def upload(self, delivery: Delivery) -> None:
        job, folder = delivery.job(), f"{self.inbox}/{delivery.subfolder}"
        target = f"{self.inbox}/{delivery.path}"
        written = f"{folder}upload.part" if delivery.by_rename else target
        if not os.path.isdir(folder):
            os.makedirs(folder)
        with open(written, "xb") as file:
            file.write(job.data)
        if delivery.by_rename:
            os.rename(written, target)
        self.uploads += 1
        delivery.turn = self.uploads
        if self.by_digest.setdefault(digest(job.data), delivery) is not delivery:
            raise ValueError(f"{delivery.path} has the bytes of another delivery")
        self.by_subfolder[delivery.subfolder].add(delivery)
        self.results[delivery] = job.results
        self.in_inbox.append(delivery)
        self.taken_paths.add(delivery.path)

    def upload_again(self, delivery: Delivery) -> None:
        delivery.turn = 0
        self.queue.append(delivery)

    def look_at_inbox(self) -> list[str]:
        """Only while the daemon stands still. Returns the files that are no whole delivery."""
        self.in_inbox, self.taken_paths, others = [], set(), []
        for path in sorted(files_below(self.inbox)):
            delivery = self.by_digest.get(digest(read(f"{self.inbox}/{path}")))
            if delivery and not path.endswith(".part"):
                self.in_inbox.append(delivery)
                self.taken_paths.add(delivery.path)
            else:
                others.append(path)
                self.taken_paths.add(path.replace(CLAIM_PREFIX, ""))
        return others

    def remove_damaged_uploads(self, paths: list[str]) -> None:
        """The daemon cannot know that a text was cut short, and would archive it.

        An emptied claim stays: it can know that, and must give it back.
        """
        for path in paths:
            full_path = f"{self.inbox}/{path}"
            if not is_hidden(path) or (CLAIM_PREFIX in path and os.path.getsize(full_path)):
                os.unlink(full_path)
                self.taken_paths.discard(path.replace(CLAIM_PREFIX, ""))
        self.taken_paths.update(delivery.path for delivery in self.in_inbox)
