"""The check that every command makes before it writes, so that none destroys a user's file."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from dctnet_ros.errors import InputError

_MOST_READ_BYTES = 16 << 20
_STREAMS = (Path("/dev/stdout"), Path("/dev/stderr"))
_FOLDER_LEVELS = ("*", "*/*", "*/*/*")
_BAG_FILES = ("*.mcap", "*.db3", "*.zstd", "*.bag", "metadata.yaml")


class Kind(NamedTuple):
    """A kind of output that can be told by its content."""

    name: str
    is_content: Callable[[bytes], bool]


def _is_figures(content: bytes) -> bool:
    try:
        keys = json.loads(content).keys()
    except (ValueError, AttributeError, RecursionError):
        return False
    return "format_version" in keys and bool(keys & {"verdict", "machine", "protocol"})


def _is_parameters(content: bytes) -> bool:
    """A file of comments alone may become one. Dropping the zeros reads UTF-16 too."""
    lines = content.replace(b"\0", b"").splitlines()
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith(b"#")]
    return not lines or any(b"ros__parameters" in line for line in lines)


FIGURES = Kind("a file of figures from dctnet", _is_figures)
REPORT = Kind("a report from dctnet", lambda content: b'<section id="verdict">' in content)
PARAMETERS = Kind("a ROS parameter file", _is_parameters)
WEIGHTS = Kind("a file of weights", lambda content: content[8:9] == b"{")


class Destination(NamedTuple):
    """With a `kind`, it replaces only a file of that kind. A path of None is not written."""

    path: Path | None
    kind: Kind | None = None


def report_path(command: str, report: Path | None, figures: Path | None) -> Path:
    """Where it was asked for, or else beside the figures, or else in the working folder."""
    beside = figures.with_suffix(".html") if figures and figures.suffix == ".json" else None
    return report or beside or Path(f"dctnet-{command}.html")


def check_outputs(outputs: Sequence[Destination], inputs: Iterable[Path | None]) -> None:
    """Refuse to write over an input, by any name, or over a file that is not ours to replace."""
    present = [path for path in inputs if path and path.exists()]
    files = [(path, kind) for path, kind in outputs if path and path not in _STREAMS]
    for index, (path, kind) in enumerate(files):
        if any(_is_same(path, other) for other, _ in files[:index]):
            raise InputError(f"{path} is named for two outputs: give each its own file")
        if cause := _objection(path, kind, present):
            raise InputError(f"{path} {cause}, so it is not overwritten: choose another name")


def _objection(path: Path, kind: Kind | None, inputs: list[Path]) -> str | None:
    if path.is_dir():
        return "is a folder"
    if any(map(path.resolve().match, _BAG_FILES)):
        return "has the name of a bag's file"
    if not path.is_file():
        return None
    if any(map(path.samefile, inputs)):
        return "is one of the inputs"
    if kind:
        with path.open("rb") as file:
            content = file.read(_MOST_READ_BYTES)
        return (
            f"exists and is not {kind.name}" if content and not kind.is_content(content) else None
        )
    for folder in inputs:
        if any(_is_same(path, each) for level in _FOLDER_LEVELS for each in folder.glob(level)):
            return f"is a file of the input {folder}"
    return None


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
