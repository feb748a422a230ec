"""The daemon's folders, and what lies in them."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

# A file's bytes, or a folder's files by their paths.
Content = bytes | dict[str, bytes]

SPOOL = ".dropsolve-spool"
MARKER_ENDING = ".done"


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_content(path: str) -> Content:
    if os.path.isdir(path):
        return {below: read(f"{path}/{below}") for below in files_below(path)}
    return read(path)


def digest(content: Content) -> bytes:
    data = content if isinstance(content, bytes) else repr(sorted(content.items())).encode()
    return hashlib.sha1(data).digest()


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []


def files_below(folder: str, prefix: str = "") -> Iterator[str]:
    """Relative paths, hidden ones too, but none in the spool."""
    for entry in entries(folder):
        if not entry.is_dir():
            yield prefix + entry.name
        elif entry.name != SPOOL:
            yield from files_below(entry.path, f"{prefix}{entry.name}/")


def names_in(folder: str) -> list[str]:
    """The results or inputs directly in a folder. The subfolders have no dot in their names."""
    names = (entry.name for entry in entries(folder))
    return [name for name in names if "." in name and not name.startswith(".")]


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

    def litter(self) -> list[str]:
        """What an idle daemon should not have: jobs, scratch folders and other hidden names."""
        spool, state = f"{self.inbox}/{SPOOL}", f"{self.outbox}/.dropsolve"
        lasting = {spool, state, *(f"{spool}/{it}" for it in ("lock", "reserve", "mounts.json"))}
        found = [entry.path for entry in entries(self.temporary) + entries(spool)] + [
            f"{parent}/{name}"
            for root in self.roots()
            for parent, folders, files in os.walk(root)
            for name in folders + files
            if name.startswith(".")
        ]
        return [path for path in found if path not in lasting]
