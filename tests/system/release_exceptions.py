"""Applies a release's exceptions to a copy of its tests, and prints the names of those to skip.

Usage: release_exceptions.py EXCEPTIONS.toml TESTS_FOLDER
"""

import re
import sys
import tomllib
from pathlib import Path

KEYS = {
    "skip": [{"test", "reason"}],
    "replace": [{"test", "old", "new", "reason"}, {"file", "old", "new", "reason"}],
}


def locate(entry: dict[str, str], tests: Path) -> tuple[Path, int, int]:
    """The file and the span of its text that an exception is about."""
    if "file" in entry:
        path = tests / entry["file"]
        return path, 0, len(path.read_text())
    module, _, name = entry["test"].rpartition("::")
    path = tests / f"{module.replace('::', '/')}.rs"
    # rustfmt puts only a function's last brace in the first column.
    pattern = rf"^#\[test\]\n(#\[[^\n]*\n)*fn {re.escape(name)}\(.*?^}}$"
    found = re.search(pattern, path.read_text(), re.MULTILINE | re.DOTALL)
    if not found:
        raise ValueError("there is no such test")
    return path, found.start(), found.end()


def apply(kind: str, entry: dict[str, str], tests: Path) -> None:
    if set(entry) not in KEYS.get(kind, []) or not entry["reason"].strip():
        raise ValueError("it needs a reason, and just the keys that releases/README.md shows")
    path, start, end = locate(entry, tests)
    if kind == "skip":
        print(entry["test"])
        return
    text = path.read_text()
    if not entry["old"] or entry["old"] not in text[start:end]:
        raise ValueError("the old text is not there")
    replaced = text[start:end].replace(entry["old"], entry["new"])
    path.write_text(text[:start] + replaced + text[end:])


def main() -> None:
    exceptions, tests = map(Path, sys.argv[1:])
    for kind, entries in tomllib.loads(exceptions.read_text()).items():
        for entry in entries:
            try:
                apply(kind, entry, tests)
            except (ValueError, FileNotFoundError) as error:
                sys.exit(f"FAILED: {exceptions}: {kind} {entry}: {error}")


if __name__ == "__main__":
    main()
