"""The daemon's folders, and what lies in them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CLAIM_PREFIX = ".dropsolve-claim."


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []


def files_below(folder: str, prefix: str = "") -> Iterator[str]:
    """Relative paths, hidden ones too."""
    for entry in entries(folder):
        if entry.is_dir():
            yield from files_below(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def is_hidden(path: str) -> bool:
    return "/." in f"/{path}"


@dataclass(frozen=True)
class Folders:
    inbox: str
    outbox: str
    archive: str
    failed: str
    # Its TMPDIR, which holds the scratch folders of programs.
    temporary: str

    def roots(self) -> list[str]:
        return [self.inbox, self.outbox, self.archive, self.failed]

    def work_in_progress(self, subfolders: Iterable[str]) -> set[tuple[str, str, int]]:
        """The hidden files directly in these subfolders, as their sort, name and inode."""
        sorts = ["claims", "staged", "copies", "copies"]
        return {
            (sort, subfolder + entry.name, entry.inode())
            for subfolder in subfolders
            for sort, root in zip(sorts, self.roots())
            for entry in entries(f"{root}/{subfolder}")
            if entry.name.startswith(".dropsolve-")
        }

    def litter(self) -> list[str]:
        """Everything hidden, but for a state folder and its lasting files. And all in TMPDIR."""
        return [entry.path for entry in entries(self.temporary)] + [
            f"{parent}/{name}"
            for root in self.roots()
            for parent, folders, files in os.walk(root)
            for name in folders + files
            if name.startswith(".") and name != ".dropsolve"
        ]
