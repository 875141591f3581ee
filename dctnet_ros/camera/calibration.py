"""A depth camera, a colour camera and the transform between them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dctnet_ros.camera.lens import Camera, Floats, numbers
from dctnet_ros.errors import InputError

FORMAT_VERSION = 1
MAX_BASELINE_M = 1.0

_MAX_FILE_BYTES = 1 << 20
_ROTATION_TOLERANCE = 0.02  # Enough for a matrix typed with two decimals.
_ROTATION_KEY, _TRANSLATION_KEY = "R_depth_to_color", "t_depth_to_color_m"


@dataclass(frozen=True, eq=False, init=False)
class Calibration:
    """X_colour = R·X_depth + t, in metres and optical axes (x right, y down, z forward)."""

    depth: Camera
    color: Camera
    R: Floats
    t: Floats

    def __init__(self, depth: Camera, color: Camera, R: ArrayLike, t: ArrayLike) -> None:
        vars(self).update(depth=depth, color=color, R=_rotation(R), t=_translation(t))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibration) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.depth, self.color, self.R.tobytes(), self.t.tobytes()

    @classmethod
    def registered(cls, color: Camera) -> "Calibration":
        """For depth that already shows the colour camera's view, at any size."""
        return cls(color, color, np.eye(3), np.zeros(3))

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        """Read a JSON file as described in docs/calibration.md."""
        try:
            fields = _read_json(Path(path))
            _check_keys(fields, ("depth", "color", _ROTATION_KEY, _TRANSLATION_KEY))
            version = fields.get("format_version", FORMAT_VERSION)
            if version != FORMAT_VERSION:
                raise InputError(f"format_version is {version!r}, but this release reads only 1")
            depth, color = _camera(fields, "depth"), _camera(fields, "color")
            return cls(depth, color, fields[_ROTATION_KEY], fields[_TRANSLATION_KEY])
        except InputError as error:
            raise InputError(f"calibration {path}: {error}") from None

    def save(self, path: str | Path) -> None:
        fields = {
            "format_version": FORMAT_VERSION,
            "depth": _camera_fields(self.depth),
            "color": _camera_fields(self.color),
            _ROTATION_KEY: self.R.ravel().tolist(),
            _TRANSLATION_KEY: self.t.tolist(),
        }
        Path(path).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def _rotation(values: ArrayLike) -> Floats:
    flat = numbers(values, "the rotation")
    if flat.size != 9:
        raise InputError(f"the rotation needs 9 numbers, row by row, not {flat.size}")
    R = flat.reshape(3, 3)
    if np.abs(R).max() > 2 or np.abs(R @ R.T - np.eye(3)).max() > _ROTATION_TOLERANCE:
        raise InputError(f"{flat.tolist()} is not a rotation matrix")
    if np.linalg.det(R) < 0:
        raise InputError(f"{flat.tolist()} is a reflection, not a rotation matrix")
    return R


def _translation(values: ArrayLike) -> Floats:
    t = numbers(values, "the translation")
    if t.size != 3:
        raise InputError(f"the translation needs 3 numbers, not {t.size}")
    if np.abs(t).max() > MAX_BASELINE_M:
        raise InputError(
            f"the translation {t.tolist()} puts the cameras over {MAX_BASELINE_M:g} m apart:"
            " give it in metres, not millimetres"
        )
    return t


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(text) > _MAX_FILE_BYTES:
        raise InputError("the file is past the limit of 1 MB")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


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


def _camera(fields: dict[str, Any], name: str) -> Camera:
    lens = fields[name]
    required = ("width", "height", "K")
    try:
        _check_keys(lens, required)
        # A misspelt optional key would silently mean another lens.
        unknown = set(lens) - {*required, "D", "distortion_model"}
        if unknown and not {"D", "distortion_model"} <= set(lens):
            raise InputError(f"unknown key {min(unknown)!r}: give D and distortion_model")
        size = numbers([lens["width"], lens["height"]], "[width, height]")
        if size.size != 2 or (size % 1).any():
            raise InputError(f"width and height must be whole numbers, not {size.tolist()}")
        model = str(lens.get("distortion_model") or "").strip().lower()
        return Camera(int(size[0]), int(size[1]), lens["K"], lens.get("D") or (), model)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _camera_fields(camera: Camera) -> dict[str, Any]:
    return {
        "width": camera.width,
        "height": camera.height,
        "K": camera.K.ravel().tolist(),
        "distortion_model": camera.model,
        "D": camera.D.tolist(),
    }
