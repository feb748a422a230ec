"""Hot folders that lie on a share in part or in full, and the audit of what has become of their inputs."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from .servers import PATIENCE, USER, Share, wait_until

BINARY = Path("/run/dropsolve")
FOLDERS = ("inbox", "outbox", "archive", "failed")
RESULT_LINE = re.compile(r": (fingers|stream|folder): |expected a letter")
ENDINGS = ("fingers", "tetris", "stream", "folder")

# Each run notes its job. A result that was made from a part of an input differs from the right one.
PROGRAMS = """
[problems.stream]
command = ["sh", "-c", "echo $DROPSOLVE_JOB >> runs; exec cat"]
[problems.folder]
command = ["sh", "-ec", "echo $DROPSOLVE_JOB >> runs; mkdir $0/sub; cat > $0/sub/copy", "{output}"]
output = "folder"
"""


def sample(ending: str, serial: int, lines: int = 1) -> tuple[bytes, bytes]:
    """An input and its result, or for a failure a part of that. No other serial number gives either."""
    if ending == "fingers":
        return b"q" * serial + b"\n", b"%d 0 0 0 0 0 0 0\n" % serial
    elif ending == "tetris":
        return b"1 7\n#%06d\n" % serial, b"#%06d" % serial
    text = b"".join(b"%06d line %07d\n" % (serial, line) for line in range(lines))
    return text, text


def files_in(folder: Path, hidden: bool = False) -> list[Path]:
    """The visible files below a folder, or else its hidden entries."""
    found = []
    for parent, folders, files in os.walk(folder):
        names = files + folders if hidden else files
        found += [Path(parent, name) for name in names if name.startswith(".") == hidden]
        folders[:] = [name for name in folders if not name.startswith(".")]
    return sorted(found)


def contents(*folders: Path) -> Counter[bytes]:
    return Counter(path.read_bytes() for folder in folders for path in files_in(folder))


def assert_same(what: str, found: Counter[bytes], expected: Counter[bytes]) -> None:
    missing, extra = ([data[:30] for data in part] for part in (expected - found, found - expected))
    assert not missing and not extra, f"{what}: missing {missing}, extra {extra}"


class Lab:
    """What one check has on the share and on the local disk."""

    def __init__(self, share: Share, name: str) -> None:
        self.share, self.name = share, name
        self.local = Path("/run/labs", name)
        self.sites: list[Site] = []
        self.processes: list[subprocess.Popen[bytes]] = []

    def site(self, name: str, shared: Iterable[str], config: str, client: int = 0, place: str = "") -> "Site":
        """Sites with the same `place` have the same folders on the share."""
        self.sites.append(Site(self, name, {folder: f"{self.name}/{place or name}/{folder}" for folder in shared}, config, client))
        return self.sites[-1]

    def logs(self) -> list[str]:
        """The end of each log, with few of the lines for results, and some of the files."""
        told = []
        for site in self.sites:
            log = site.log().splitlines()
            told += [line for line in log[:-8] if not RESULT_LINE.search(line)][-12:] + log[-8:]
            told += [f"litter: {path}" for path in site.litter()]
            for folder in FOLDERS:
                files = (path for path in site.path(folder).rglob("*") if path.is_file())
                with suppress(OSError):
                    told += [f"{path}: {path.stat().st_size} bytes, {path.read_bytes()[:20]!r}" for path in islice(files, 12)]
        return told

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
        shutil.rmtree(self.local, ignore_errors=True)
        shutil.rmtree(self.share.clients[1] / self.name, ignore_errors=True)


class Site:
    """A hot folder. dropsolve uses one client, uploads come from the other, and the audit reads the server's disk."""

    def __init__(self, lab: Lab, name: str, shared: dict[str, str], config: str, client: int) -> None:
        self.lab, self.home, self.shared = lab, lab.local / name, shared
        self.own, self.other = lab.share.clients[client], lab.share.clients[1 - client]
        self.inputs: Counter[bytes] = Counter()
        self.answers: Counter[bytes] = Counter()
        self.failures: list[bytes] = []
        os.umask(0)
        self.home.mkdir(parents=True)
        (self.home / "log").touch()
        for folder in FOLDERS:
            self.path(folder, self.other).mkdir(parents=True, exist_ok=True)
        inbox, outbox, archive, failed = (self.path(folder, self.own) for folder in FOLDERS)
        (self.home / "config.toml").write_text(
            f'inbox = "{inbox}"\noutbox = "{outbox}"\ninput.archive = "{archive}"\ninput.failed = "{failed}"\n'
            f'watch.linger = "1s"\nwatch.rescan = "1s"\nthreads = 2\n{config}\n{PROGRAMS}'
        )

    def path(self, folder: str, view: Path = Share.disk) -> Path:
        return view / self.shared[folder] if folder in self.shared else self.home / folder

    def spawn(self, *arguments: str | Path, stdout: int | None = None) -> subprocess.Popen[bytes]:
        with (self.home / "log").open("ab") as log:
            process = subprocess.Popen(
                [BINARY, *arguments], cwd=self.home, stdout=stdout or log, stderr=log, umask=0o022,
                env=os.environ | {"DROPSOLVE_CONFIG": "config.toml"}, user=USER, group=USER, extra_groups=[],
            )
        self.lab.processes.append(process)
        return process

    def run(self, *arguments: str | Path) -> tuple[int, bytes]:
        process = self.spawn(*arguments, stdout=subprocess.PIPE)
        output = process.communicate(timeout=PATIENCE)[0]
        return process.returncode, output

    def start(self) -> None:
        self.daemon = self.spawn("watch")

    def stop(self) -> None:
        self.daemon.terminate()
        assert self.daemon.wait(PATIENCE) == 0

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def runs(self) -> list[str]:
        return (self.home / "runs").read_text().splitlines() if (self.home / "runs").exists() else []

    def status(self) -> Any:
        """As the other client sees it. It is empty if `status` gave up."""
        return json.loads(self.run("status", "--json", "--outbox", self.path("outbox", self.other))[1] or "{}")

    def until(self, what: str, holds: Any) -> None:
        def check() -> Any:
            assert self.daemon.poll() is None, f"the daemon ended with status {self.daemon.returncode}"
            with suppress(FileNotFoundError):
                return holds()

        wait_until(f"{what} ({self.home.name})", check)

    def until_well(self) -> None:
        self.until("the status has no fault", lambda: (it := self.status()).get("running") and not it["faults"])

    def expect(self, name: str, serial: int, lines: int = 1) -> bytes:
        """Gives the bytes of an input that is about to be delivered under this name."""
        ending = name.rsplit(".")[-1]
        data, result = sample(ending, serial, lines)
        self.inputs[data] += 1
        if ending == "tetris":
            self.failures.append(result)
        else:
            self.answers[result] += 1
        return data

    def upload(self, name: str, serial: int, lines: int = 1) -> None:
        self.put(name, self.expect(name, serial, lines))

    def put(self, name: str, data: bytes) -> None:
        path = self.path("inbox", self.other) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f"{path.name}.part")
        part.write_bytes(data)
        part.chmod(0o644)
        part.rename(path)

    def upload_each_kind(self, serials: Iterable[int], lines: int = 1) -> None:
        for serial in serials:
            self.upload(f"{'sub/' * (serial % 3 == 0)}{serial}.{ENDINGS[serial % 4]}", serial, lines)

    def until_drained(self) -> None:
        def is_drained() -> bool:
            groups = (self.path("inbox") / ".dropsolve-spool").glob("?" * 16)
            return not files_in(self.path("inbox")) and not any(groups)

        self.until("the inbox and its spool are empty", is_drained)

    def audit_results(self) -> None:
        files = files_in(self.path("outbox"))
        answers = Counter(path.read_bytes() for path in files if path.suffix != ".err")
        assert_same("answers", answers, self.answers)
        failures = [path.read_bytes() for path in files if path.suffix == ".err"]
        assert len(failures) == len(self.failures), failures
        assert all(any(part in failure for failure in failures) for part in self.failures), failures

    def audit(self, repeats: int = 0) -> None:
        """Each input has one result and one record, and is kept once. Only `repeats` runs were cut short."""
        self.until_drained()
        self.audit_results()
        assert_same("kept inputs", contents(self.path("archive"), self.path("failed")), self.inputs)
        assert len(files_in(self.path("failed"))) == len(self.failures)
        records = [json.loads(line) for line in self.run("history", "--format", "json")[1].splitlines()]
        moved = Counter(Path(record["moved_to"]).read_bytes() for record in records)
        assert_same("the inputs of the records", moved, self.inputs)
        assert len(self.runs()) - len(set(self.runs())) <= repeats, self.runs()
        self.until_well()
        self.until("no hidden file is left", lambda: not self.litter())

    def litter(self) -> list[Path]:
        hidden = (path for folder in FOLDERS for path in files_in(self.path(folder), hidden=True))
        return [path for path in hidden if path.name not in (".dropsolve", ".dropsolve-spool")]

    def assert_no_environment_error(self) -> None:
        assert not re.search("^(?!.*has been stuck).*: cannot ", self.log(), re.MULTILINE)
