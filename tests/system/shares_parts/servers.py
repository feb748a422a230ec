"""The servers, each with a small disk and two clients. All of this runs inside a share-box."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The daemon's user. Uploads are root's, so on NFS the daemon may not link them.
USER = 1
PATIENCE = 120


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{' '.join(map(str, command))}: {done.stderr.strip()}")


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.2)


class Share:
    """`disk` is the server's own view. Each of `clients` has a connection and caches of its own."""

    disk = Path("/run/disk")
    clients = (Path("/run/one"), Path("/run/two"))
    has_modes = False

    def __init__(self, file_system: str, options: str = "") -> None:
        run("/run/modprobe", "loop")
        run("truncate", "--size=48M", "/run/disk.img")
        run(f"mkfs.{file_system}", *(["-m0", "-I256"] if file_system == "ext4" else []), "/run/disk.img")
        run("mount", "-o", f"loop,X-mount.mkdir,{options}", "/run/disk.img", self.disk)
        self.disk.chmod(0o777)
        Path("/proc/sys/fs/protected_hardlinks").write_text("1")
        self.start()
        for number, client in enumerate(self.clients, 1):
            client.mkdir()
            self.mount(number, client)

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def mount(self, number: int, client: Path) -> None:
        raise NotImplementedError

    def forget_locks(self) -> None:
        raise NotImplementedError

    @contextmanager
    def slow(self) -> Iterator[None]:
        """Delays every packet, so that the requests of two clients cross."""
        run("tc", "qdisc", "add", "dev", "lo", "root", "netem", "delay", "5ms")
        try:
            yield
        finally:
            run("tc", "qdisc", "del", "dev", "lo", "root")

    @contextmanager
    def full(self, room: int = 0) -> Iterator[None]:
        filler, spare = self.disk / f"filler-{room}", self.disk / "spare"
        spare.write_bytes(bytes(room))
        try:
            # The flush gives back what the file system had set aside.
            for size in (1 << 20, 512, 512):
                with suppress(OSError), filler.open("ab", buffering=0) as file:
                    while file.write(bytes(size)):
                        pass
                run("sync", "--file-system", self.disk)
            spare.unlink()
            yield
        finally:
            filler.unlink()
            run("sync", "--file-system", self.disk)


class Smb(Share):
    def __init__(self, file_system: str = "ext4", options: str = "", setting: str = "") -> None:
        folders = ("lock directory", "state directory", "cache directory", "private dir", "pid directory", "ncalrpc dir")
        Path("/run/samba").mkdir()
        Path("/run/smb.conf").write_text(
            "[global]\ninterfaces = lo\nbind interfaces only = yes\nload printers = no\n"
            "map to guest = bad user\nguest ok = yes\nforce user = root\nread only = no\n"
            + "".join(f"{folder} = /run/samba\n" for folder in folders)
            + f"[share]\npath = {self.disk}\n{setting}\n"
        )
        run("/run/modprobe", "-a", "cifs", "nls_utf8", "cmac", "hmac", "md5", "sha256_generic", "sha512_generic", "ecb", "aes_generic", "ccm", "gcm")
        super().__init__(file_system, options)

    def start(self) -> None:
        command = ["smbd", "--foreground", "--no-process-group", "-s", "/run/smb.conf", "-l", "/run/samba"]
        quiet = subprocess.DEVNULL
        self.server = subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True)

        def is_listening() -> bool:
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", 445)) == 0

        wait_until("Samba listens", is_listening)

    def stop(self) -> None:
        os.killpg(self.server.pid, signal.SIGKILL)
        self.server.wait()

    def mount(self, number: int, client: Path) -> None:
        run("mount", "-t", "cifs", "-o", f"guest,nosharesock,uid={USER}", "//127.0.0.1/share", client)

    def forget_locks(self) -> None:
        self.stop()
        self.start()


class SmbOnFat(Smb):
    """It has no extended attributes and no hard links, and its times are coarse."""

    def __init__(self) -> None:
        super().__init__("vfat", "umask=0", "ea support = no")


class Nfs(Share):
    has_modes = True

    def __init__(self) -> None:
        run("/run/modprobe", "-a", "nfsd", "nfsv4")
        run("mount", "-t", "tmpfs", "tmpfs", "/var/lib/nfs")
        run("mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
        Path("/var/lib/nfs/etab").touch()
        for name in ("nfsv4gracetime", "nfsv4leasetime"):
            Path("/proc/fs/nfsd", name).write_text("20")
        run("rpc.mountd", "-N", "2", "-N", "3")
        super().__init__("ext4")

    def start(self) -> None:
        options = "rw,sync,no_subtree_check,no_root_squash,fsid=0"
        run("exportfs", "-i", "-o", options, f"127.0.0.0/8:{self.disk}")
        run("rpc.nfsd", "-N", "3", "-U", "4")

    def stop(self) -> None:
        run("rpc.nfsd", "0")

    def mount(self, number: int, client: Path) -> None:
        # With a name and an address of its own, the server takes it for another machine.
        Path("/sys/module/nfs/parameters/nfs4_unique_id").write_text(client.name)
        options = f"vers=4.2,addr=127.0.0.{number},clientaddr=127.0.0.1"
        run("mount", "-i", "-t", "nfs4", "-o", options, f"127.0.0.{number}:/", client)

    def forget_locks(self) -> None:
        """As when the clients have been cut off for longer than their leases."""
        for client in list(Path("/proc/fs/nfsd/clients").iterdir()):
            (client / "ctl").write_text("expire\n")


SHARES: dict[str, Callable[[], Share]] = {"smb": Smb, "smb-on-fat": SmbOnFat, "nfs": Nfs}
