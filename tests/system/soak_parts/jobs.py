"""The kinds of input that the soak delivers. A new kind is a function and a row in `make_kinds`."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    data: bytes
    # Each file of the result, by what follows the input's name: ".out", or ".out/part" in a folder.
    # A folder result also lists itself, as ".out/" with no bytes.
    results: dict[str, bytes]


@dataclass(frozen=True)
class Kind:
    extension: str
    weight: float
    # From the input's path and a serial number. No two numbers may give the same bytes.
    make: Callable[[str, int], Job]
    # Tables to add to the config, such as a program's.
    config: str = ""


def typed_text(serial: int, padding: int) -> Job:
    """A text whose answer spells its serial number, so no other result passes for it."""
    counts = [int(digit) for digit in f"{serial:07}"]
    text = "".join(key * count for key, count in zip("qwerhji", counts)).encode()
    answer = " ".join(map(str, [*counts, padding]))
    return Job(text + b"p" * padding + b"\n", {".out": f"{answer}\n".encode()})


def bad_board(serial: int) -> bytes:
    return f"1 8\n#{serial:07}\n".encode()


def bad_board_maker(binary: Path) -> Callable[[str, int], Job]:
    """A failure's wording may change, so the binary gives a sample of it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample.tetris").write_bytes(bad_board(7654321))
        subprocess.run([binary, "batch", ".", "--out", "out"], cwd=folder, capture_output=True)
        sample = Path(folder, "out/sample.tetris.err").read_text()

    def make(path: str, serial: int) -> Job:
        failure = sample.replace("7654321", f"{serial:07}").replace("sample.tetris", path)
        return Job(bad_board(serial), {".err": failure.encode()})

    return make


def document(serial: int, size: int) -> bytes:
    """Every line has the serial number, so no part of another delivery's result passes for it."""
    return b"".join(b"%07d line %06d\n" % (serial, line) for line in range(1 + size // 20))


STREAM_CONFIG = """
[problems.stream]
command = ["cat"]
timeout = "1h"
"""


def streamed(_: str, serial: int) -> Job:
    data = document(serial, serial * 7919 % 600_000)
    return Job(data, {".out": data})


FILE_CONFIG = """
[problems.file]
command = ["dd", "if={input}", "of={output}", "conv=ucase"]
input = "file"
output = "file"
result = "{name}.upper"
timeout = "1h"
"""


def file_result(_: str, serial: int) -> Job:
    data = document(serial, serial * 7919 % 100_000)
    return Job(data, {".upper": data.upper()})


PART_BYTES = 3000
FOLDER_CONFIG = f"""
[problems.folder]
command = [
  "sh", "-ec", 'mkdir "$1/parts"; split -d -b {PART_BYTES} "$0" "$1/parts/"; cp "$0" "$1/copy"',
  "{{input}}", "{{output}}",
]
input = "file"
output = "folder"
timeout = "1h"
"""


def folder_result(_: str, serial: int) -> Job:
    """The number of parts varies, so a replaced folder shows any part that is left of the old."""
    data = document(serial, serial * 7919 % 20_000)
    parts = {
        f".out/parts/{start // PART_BYTES:02}": data[start : start + PART_BYTES]
        for start in range(0, len(data), PART_BYTES)
    }
    return Job(data, {".out/": b"", ".out/copy": data, **parts})


def make_kinds(binary: Path) -> list[Kind]:
    return [
        Kind("fingers", 92, lambda _, serial: typed_text(serial, serial % 200)),
        Kind("tetris", 5, bad_board_maker(binary)),
        Kind("fingers", 3, lambda _, serial: typed_text(serial, 5000 + serial * 7919 % 200_000)),
        # Over 4 MiB, where the daemon uses other threads.
        Kind("fingers", 0.05, lambda _, serial: typed_text(serial, 5 << 20)),
        Kind("stream", 1, streamed, STREAM_CONFIG),
        Kind("file", 6, file_result, FILE_CONFIG),
        Kind("folder", 10, folder_result, FOLDER_CONFIG),
    ]
