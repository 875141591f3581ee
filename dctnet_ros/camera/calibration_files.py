"""The layouts of calibration files: ours, ROS's for one camera, and Kalibr's chain of cameras."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from dctnet_ros.bounded_yaml import load_yaml
from dctnet_ros.camera.lens import Camera, Floats, numbers
from dctnet_ros.errors import InputError

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

Parts = tuple[Camera, Camera, Any, Any]
"""The depth camera, the colour camera, and the rotation and translation from one to the other."""

_MAX_FILE_BYTES = 1 << 20
_ROTATION_KEY, _TRANSLATION_KEY = "R_depth_to_color", "t_depth_to_color_m"
_ROS_KEYS = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "K",
    "distortion_coefficients": "D",
    "k": "K",
    "d": "D",
}
"""Those of camera_calibration's file, and of a printed ROS 2 camera_info, with our names."""
_KALIBR_MODELS = {"radtan": "plumb_bob", "equidistant": "equidistant", "none": ""}
# Stereo cameras give their depth in the frame of the first, or left, infrared camera.
_DEPTH_WORDS = ("depth|tof", "infra1|ir_left|left_ir", "ir|infra|infrared")
_COLOR_WORDS = ("rgb|colou?r",)


def read_parts(path: Path) -> Parts:
    fields = _read(path)
    if isinstance(fields, dict) and "cam0" in fields:
        return _kalibr_parts(fields)
    if isinstance(fields, dict) and fields.keys() & {"camera_matrix", "K", "k"}:
        logger.info("%s describes one camera, so depth is taken to show that camera's view", path)
        camera = _camera(fields, "the camera", path.parent)
        return camera, camera, np.eye(3), np.zeros(3)
    _check_keys(fields, ("depth", "color", _ROTATION_KEY, _TRANSLATION_KEY))
    if (version := fields.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"format_version is {version!r}, but this release reads only 1")
    depth, color = (_camera(fields[name], name, path.parent) for name in ("depth", "color"))
    return depth, color, fields[_ROTATION_KEY], fields[_TRANSLATION_KEY]


def write_parts(path: Path, parts: Parts) -> None:
    depth, color, rotation, translation_m = parts
    fields = {
        "format_version": FORMAT_VERSION,
        "depth": _camera_fields(depth),
        "color": _camera_fields(color),
        _ROTATION_KEY: rotation.ravel().tolist(),
        _TRANSLATION_KEY: translation_m.tolist(),
    }
    path.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(text) > _MAX_FILE_BYTES:
        raise InputError("the file is past the limit of 1 MB")
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    try:
        if is_yaml:  # Without OpenCV's header and tags, and the line that ends a printed message.
            return load_yaml(re.sub(rb"%YAML:1\.0|!!opencv-matrix|\n---\s*\Z", b"", text))
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid {'YAML' if is_yaml else 'JSON'}: {error}") from None


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in items:
        if fields.setdefault(key, value) != value:
            raise InputError(f"{key!r} is given twice")
    return fields


def _check_keys(fields: Any, required: tuple[str, ...]) -> None:
    if not isinstance(fields, dict):
        raise InputError(f"expected an object with the keys {', '.join(required)}")
    for key in required:
        if key not in fields:
            raise InputError(f"{key!r} is missing (found {list(fields)[:12]})")


def _camera(lens: Any, name: str, folder: Path) -> Camera:
    """`lens` has our keys or ROS's, or is the name of a file in `folder` that has."""
    required = ("width", "height", "K")
    try:
        if isinstance(lens, str):
            name, lens = f"{name}, in {lens}", _read(folder / lens)
        if isinstance(lens, dict) and lens.keys() & {"camera_matrix", "k"}:
            lens = {"distortion_model": ""} | {
                _ROS_KEYS.get(key, key): _matrix_data(value) for key, value in lens.items()
            }
        _check_keys(lens, required)
        # A misspelt optional key would silently mean another lens.
        unknown = set(lens) - {*required, "D", "distortion_model"}
        if unknown and not {"D", "distortion_model"} <= set(lens):
            raise InputError(f"unknown key {min(map(str, unknown))!r}: give D and distortion_model")
        size = numbers([lens["width"], lens["height"]], "[width, height]")
        if size.size != 2 or (size % 1).any():
            raise InputError(f"width and height must be whole numbers, not {size.tolist()}")
        model = str(lens.get("distortion_model") or "").strip().lower()
        return Camera(int(size[0]), int(size[1]), lens["K"], lens.get("D") or (), model)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _matrix_data(value: Any) -> Any:
    return value.get("data", value) if isinstance(value, dict) else value


def _camera_fields(camera: Camera) -> dict[str, Any]:
    return {
        "width": camera.width,
        "height": camera.height,
        "K": camera.K.ravel().tolist(),
        "distortion_model": camera.model,
        "D": camera.D.tolist(),
    }


def _kalibr_parts(fields: dict[str, Any]) -> Parts:
    chain: list[dict[str, Any]] = []
    while (name := f"cam{len(chain)}") in fields:
        _check_keys(fields[name], ("intrinsics", "resolution"))
        chain.append(fields[name])
    depth, color = _kalibr_roles(chain)
    motion = np.eye(4)
    for index in range(min(depth, color) + 1, max(depth, color) + 1):
        _check_keys(chain[index], ("T_cn_cnm1",))
        motion = _of_size(chain[index], "T_cn_cnm1", 16).reshape(4, 4) @ motion
    rotation, translation_m = motion[:3, :3], motion[:3, 3]
    if depth > color:
        rotation, translation_m = rotation.T, -rotation.T @ translation_m
    return _kalibr_camera(chain, depth), _kalibr_camera(chain, color), rotation, translation_m


def _kalibr_roles(chain: list[dict[str, Any]]) -> tuple[int, int]:
    """The depth camera's place and the colour camera's: by topic or, of two, by resolution."""
    depth, color = _named(chain, _DEPTH_WORDS), _named(chain, _COLOR_WORDS)
    if len(chain) == 1:
        return 0, 0
    if len(chain) == 2 and depth is None:
        first, second = (_of_size(camera, "resolution", 2).prod() for camera in chain)
        if color is None and first != second:
            color = int(second > first)
            logger.info("cam%d has more pixels, so it is taken to be the colour camera", color)
        depth = None if color is None else 1 - color
    elif len(chain) == 2 and color is None and depth is not None:
        color = 1 - depth
    if depth is None or color is None or depth == color:
        raise InputError(
            "it does not say which camera is which: put the word depth in one camera's rostopic,"
            " and color in another's"
        )
    return depth, color


def _named(chain: list[dict[str, Any]], patterns: tuple[str, ...]) -> int | None:
    """The only camera whose topic has one of the words, for the first pattern that has one."""
    topics = [str(camera.get("rostopic", "")).lower() for camera in chain]
    for pattern in patterns:
        word = re.compile(f"(?<![a-z])({pattern})(?![a-z])")
        if len(found := [index for index, topic in enumerate(topics) if word.search(topic)]) == 1:
            return found[0]
    return None


def _kalibr_camera(chain: list[dict[str, Any]], index: int) -> Camera:
    fields = chain[index]
    projection = fields.get("camera_model", "pinhole")
    distortion = str(fields.get("distortion_model", "none"))
    if projection != "pinhole" or distortion not in _KALIBR_MODELS:
        raise InputError(
            f"cam{index} is {projection}-{distortion}: only pinhole-radtan and pinhole-equi serve"
        )
    fx, fy, cx, cy = _of_size(fields, "intrinsics", 4)
    width, height = _of_size(fields, "resolution", 2)
    lens = {"width": width, "height": height, "K": [fx, 0, cx, 0, fy, cy, 0, 0, 1]}
    bends = {"D": fields.get("distortion_coeffs"), "distortion_model": _KALIBR_MODELS[distortion]}
    return _camera(lens | bends, f"cam{index}", Path())


def _of_size(fields: dict[str, Any], key: str, size: int) -> Floats:
    values = numbers(fields[key], key)
    if values.size != size:
        raise InputError(f"{key} needs {size} numbers, not {values.size}")
    return values
