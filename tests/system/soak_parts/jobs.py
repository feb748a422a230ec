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


def make_kinds(binary: Path) -> list[Kind]:
    return [
        Kind("fingers", 92, lambda _, serial: typed_text(serial, serial % 200)),
        Kind("tetris", 5, bad_board_maker(binary)),
        Kind("fingers", 3, lambda _, serial: typed_text(serial, 5000 + serial * 7919 % 200_000)),
        # Over 4 MiB, where the daemon uses other threads.
        Kind("fingers", 0.05, lambda _, serial: typed_text(serial, 5 << 20)),
    ]
