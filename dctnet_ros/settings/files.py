"""Reads ROS 2 parameter files, and edits them in place."""

import codecs
import shutil
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from dctnet_ros.bounded_yaml import load_yaml
from dctnet_ros.errors import InputError
from dctnet_ros.settings.editing import with_value

CONFIG_DIR = Path(__file__).parents[1] / "config"
PRESETS = tuple(sorted(path.stem for path in CONFIG_DIR.glob("*.yaml")))
COLOR_FRAMES = {
    "azure_kinect": "rgb_camera_link",
    "kinect_v2": "kinect2_rgb_optical_frame",
    "oak_tof": "oak_right_camera_optical_frame",
    "orbbec_femto": "camera_color_optical_frame",
    "realsense": "camera_color_optical_frame",
}
"""What each preset's driver calls its colour frame, unless it is told otherwise."""
NODE_NAME = "dctnet"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20
_SECTION_KEY = "ros__parameters"
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class _Section(NamedTuple):
    keys: tuple[Any, ...]
    """Those above `ros__parameters`."""
    parameters: dict[Any, Any]

    @property
    def name(self) -> str:
        return "".join(f"/{str(key).strip('/')}" for key in self.keys)

    @property
    def is_dctnets(self) -> bool:
        return self.name.endswith(f"/{NODE_NAME}")


def read_parameters(path: str | Path, node: str = f"/{NODE_NAME}") -> dict[str, Any]:
    """What a parameter file sets for the node with the full name `node`.

    A file with one `dctnet` section serves in any namespace. Later sections win, as in ROS.
    """
    Path(path).stat()  # Raises if it is missing.
    return ParameterFile(Path(path), node).parameters(required=True)


class ParameterFile:
    """A file that may hold other nodes' sections, or may not exist yet."""

    def __init__(self, path: Path, node: str = f"/{NODE_NAME}") -> None:
        self._path, self._node = path, node
        if path.exists() and path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is not a parameter file: it is larger than 1 MiB")
        content = path.read_bytes() if path.exists() else b""
        self._encoding = _ENCODINGS.get(content[:2], "utf-8")
        try:
            self._text = content.decode(self._encoding)
            self._document = load_yaml(self._text)
            self._sections = list(_sections(self._document))
        except ValueError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from error

    def parameters(self, required: bool = False) -> dict[str, Any]:
        """What it sets for the node. A file of another kind is refused, even if not `required`."""
        applying = self._applying()
        if not applying and (required or (self._document and not self._sections)):
            found = ", ".join(section.name for section in self._sections) or "none"
            raise InputError(
                f"{self._path} has no `{_SECTION_KEY}:` under `{self._node}:` or `/**:` "
                f"(sections found: {found})"
            )
        return {str(key): value for each in applying for key, value in each.parameters.items()}

    def update(self, changes: Mapping[str, object]) -> None:
        """Set these for the node. Every other byte of the file stays."""
        applying, home = self._applying(), self._home(changes)
        overriding = applying[applying.index(home) :] if home in applying else []
        text = self._text
        try:
            for name, value in changes.items():
                section = [home, *(each for each in overriding if name in each.parameters)][-1]
                text = with_value(text, (*section.keys, _SECTION_KEY, name), value)
        except ValueError as error:
            raise InputError(f"{self._path} can't be updated: {error}") from error
        _replace(self._path.resolve(), text.encode(self._encoding))

    def _applying(self) -> list[_Section]:
        ours = {each.name for each in self._sections if each.is_dctnets and "*" not in each.name}
        if len(ours) > 1 and self._node not in ours:
            raise InputError(
                f"{self._path} has sections for {', '.join(sorted(ours))}, but not for {self._node}"
            )
        return [
            each
            for each in self._sections
            if fnmatchcase(self._node, each.name.replace("/**/", "*/")) or ours == {each.name}
        ]

    def _home(self, changes: Mapping[str, object]) -> _Section:
        """The section for new values. One that is there only for other nodes is left alone."""
        applying = self._applying()
        homes = [each for each in applying if each.is_dctnets] or [
            each for each in applying if each.parameters.keys() & changes.keys()
        ]
        new_name = f"/**/{NODE_NAME}" if self._sections else "/**"
        return homes[-1] if homes else _Section((new_name,), {})


def _sections(tree: object, keys: tuple[Any, ...] = ()) -> Iterator[_Section]:
    if not isinstance(tree, dict):
        return
    for key, branch in tree.items():
        if key != _SECTION_KEY:
            if keys and not isinstance(branch, dict):
                raise ValueError(f"`{key}` must be indented under `{_SECTION_KEY}:`")
            yield from _sections(branch, (*keys, key))
        elif keys and isinstance(branch, dict):
            yield _Section(keys, branch)


def _replace(path: Path, content: bytes) -> None:
    """A full disk must not leave half of a user's file."""
    if not path.is_file():
        path.write_bytes(content)
        return
    draft = path.with_name(f".{path.name}.partial")
    try:
        draft.write_bytes(content)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
