"""Reads and writes ROS 2 parameter files."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from dctnet_ros.errors import InputError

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


def read_parameters(path: str | Path, node: str = f"/{NODE_NAME}") -> dict[str, Any]:
    """What a parameter file sets for the node with the full name `node`.

    A file with one `dctnet` section serves in any namespace. Later sections win, as in ROS.
    """
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is not a parameter file: it is larger than 1 MiB")
    try:
        sections = list(_sections(yaml.safe_load(Path(path).read_bytes())))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    ours = {name for name, _ in sections if name.endswith(f"/{NODE_NAME}") and "*" not in name}
    if len(ours) > 1 and node not in ours:
        raise InputError(f"{path} has sections for {', '.join(sorted(ours))}, but not for {node}")
    chosen = [
        parameters
        for name, parameters in sections
        if fnmatchcase(node, name.replace("/**/", "*/")) or ours == {name}
    ]
    if not chosen:
        found = ", ".join(name for name, _ in sections) or "none"
        raise InputError(
            f"{path} has no `{_SECTION_KEY}:` under `{node}:` or `/**:` (sections found: {found})"
        )
    return {str(key): value for parameters in chosen for key, value in parameters.items()}


def write_parameters(path: str | Path, parameters: Mapping[str, object]) -> None:
    """Write a file that applies whatever the node's name and namespace."""
    document = {"/**": {_SECTION_KEY: {"format_version": FORMAT_VERSION, **parameters}}}
    Path(path).write_bytes(
        yaml.safe_dump(document, sort_keys=False, allow_unicode=True, encoding="utf-8")
    )


def _sections(tree: object, name: str = "") -> Iterator[tuple[str, dict[Any, Any]]]:
    if not isinstance(tree, dict):
        return
    for key, branch in tree.items():
        if key != _SECTION_KEY:
            if name and not isinstance(branch, dict):
                raise ValueError(f"`{key}` must be indented under `{_SECTION_KEY}:`")
            yield from _sections(branch, f"{name}/{str(key).strip('/')}")
        elif name and isinstance(branch, dict):
            yield name, branch
