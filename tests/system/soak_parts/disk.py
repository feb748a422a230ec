"""A file system on a loop device, whose power can be cut."""

import fcntl
import os
import struct
import subprocess
import time
from pathlib import Path

# _IOR('X', 125, u32), and its flag for "write nothing more, not even the journal".
SHUTDOWN, WITHOUT_FLUSH = 0x8004587D, 2
FILE_SYSTEMS = ("ext4", "xfs", "btrfs")


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{' '.join(map(str, command))}: {done.stderr.strip()}")


class Disk:
    def __init__(self, folder: Path, file_system: str, files: int) -> None:
        self.folder = folder
        self.image = folder.with_suffix(".img")
        folder.mkdir()
        # Sparse, and far larger than needed: a full disk is not what this tests.
        run("truncate", "--size", str((1 << 30) + files * 64_000), self.image)
        run(f"mkfs.{file_system}", "-q", self.image)
        self.mount()

    def mount(self) -> None:
        run("mount", "-o", "loop,noatime", self.image, self.folder)

    def unmount(self) -> None:
        """Waits for the programs of a killed daemon, which keep it busy until they end."""
        deadline = time.monotonic() + 60
        while True:
            try:
                return run("umount", self.folder)
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def cut_power(self) -> None:
        """All that is not on the image yet is lost. The disk fails until it is mounted again."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.ioctl(descriptor, SHUTDOWN, struct.pack("I", WITHOUT_FLUSH))
        except OSError as error:
            raise OSError(f"this kernel cannot shut down {self.folder}: {error}") from error
        finally:
            os.close(descriptor)
