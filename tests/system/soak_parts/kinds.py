"""The kinds of input that the soak delivers. A new kind is a function and a row in `make_kinds`."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .folders import Content
from .runs import logged


@dataclass(frozen=True)
class Sample:
    data: bytes
    result: Content


@dataclass(frozen=True)
class Kind:
    extension: str
    weight: float
    # From the input's path and a serial number. No two numbers may give the same input or result.
    make: Callable[[str, int], Sample]
    result_extension: str = "out"
    # The table of its program in the config, if it has one.
    program: str = ""
    # Over 4 MiB. The daemon answers such a file before it flushes it, so the uploader does that.
    is_large: bool = False

    @property
    def fails(self) -> bool:
        return self.result_extension == "err"


def typed_text(serial: int, padding: int) -> Sample:
    """A text whose answer spells its serial number, so no other result passes for it."""
    counts = [int(digit) for digit in f"{serial:07}"]
    text = "".join(key * count for key, count in zip("qwerhji", counts)).encode()
    answer = " ".join(map(str, [*counts, padding]))
    return Sample(text + b"p" * padding + b"\n", f"{answer}\n".encode())


def bad_board(serial: int) -> bytes:
    return f"1 8\n#{serial:07}\n".encode()


def bad_board_maker(binary: Path) -> Callable[[str, int], Sample]:
    """A failure's wording may change, so the binary gives a sample of it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample.tetris").write_bytes(bad_board(7654321))
        subprocess.run([binary, "batch", ".", "--out", "out"], cwd=folder, capture_output=True)
        wording = Path(folder, "out/sample.tetris.err").read_text()

    def make(path: str, serial: int) -> Sample:
        failure = wording.replace("7654321", f"{serial:07}").replace("sample.tetris", path)
        return Sample(bad_board(serial), failure.encode())

    return make


def document(serial: int, size: int) -> bytes:
    """Every line has the serial number, so no part of another delivery's result passes for it."""
    return b"".join(b"%07d line %06d\n" % (serial, line) for line in range(1 + size // 20))


def stream_program(name: str, script: str) -> str:
    command = ["sh", "-ec", logged(script), "/dev/stdin"]
    return f"[problems.{name}]\ncommand = {json.dumps(command)}\n"


def file_program(name: str, script: str, output: str) -> str:
    """The script reads `$0` and writes `$1`."""
    command = ["sh", "-ec", logged(script), "{input}", "{output}"]
    modes = f'input = "file"\noutput = "{output}"'
    return f"[problems.{name}]\ncommand = {json.dumps(command)}\n{modes}\n"


def streamed(_: str, serial: int) -> Sample:
    """The daemon saves a short result in the job's note, and a long one in a file."""
    data = document(serial, serial * 7919 % (600_000 if serial % 4 == 0 else 3000))
    return Sample(data, data)


def file_result(_: str, serial: int) -> Sample:
    data = document(serial, serial * 7919 % 100_000)
    return Sample(data, data.upper())


PART_BYTES = 3000


def folder_result(_: str, serial: int) -> Sample:
    data = document(serial, serial * 7919 % 20_000)
    parts = {
        f"parts/{start // PART_BYTES:02}": data[start : start + PART_BYTES]
        for start in range(0, len(data), PART_BYTES)
    }
    return Sample(data, {"copy": data, **parts})


# Once its daemon has been killed, it lasts until well after the next start, and keeps no disk busy.
# That daemon has to end it before it runs the job again.
SLOW_SCRIPT = "cat; sleep 0.3; if ! kill -0 $$ 2>&-; then exec <&- >&- 2>&-; cd /; sleep 3; fi"


def make_kinds(binary: Path) -> list[Kind]:
    upper = file_program("file", 'dd if="$0" of="$1" conv=ucase status=none', "file")
    split = f'mkdir "$1/parts"; split -d -b {PART_BYTES} "$0" "$1/parts/"; cp "$0" "$1/copy"'
    return [
        Kind("fingers", 75, lambda _, serial: typed_text(serial, serial % 200)),
        Kind("tetris", 5, bad_board_maker(binary), "err"),
        Kind("fingers", 3, lambda _, serial: typed_text(serial, 5000 + serial * 7919 % 200_000)),
        Kind("fingers", 0.05, lambda _, serial: typed_text(serial, 5 << 20), is_large=True),
        Kind("stream", 5, streamed, program=stream_program("stream", "cat")),
        Kind("slow", 1, streamed, program=stream_program("slow", SLOW_SCRIPT)),
        Kind("file", 5, file_result, "upper", upper + 'result = "{name}.upper"\n'),
        Kind("folder", 6, folder_result, program=file_program("folder", split, "folder")),
    ]
