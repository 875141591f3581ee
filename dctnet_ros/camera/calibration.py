"""A depth camera, a colour camera and the transform between them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dctnet_ros.camera.calibration_files import read_parts, write_parts
from dctnet_ros.camera.lens import Camera, Floats, numbers
from dctnet_ros.errors import InputError

MAX_BASELINE_M = 1.0

_ROTATION_TOLERANCE = 0.02  # Enough for a matrix typed with two decimals.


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
        """Read our JSON or YAML, or ROS's or Kalibr's YAML: see docs/calibration.md."""
        try:
            return cls(*read_parts(Path(path)))
        except InputError as error:
            raise InputError(f"calibration {path}: {error}") from None

    def save(self, path: str | Path) -> None:
        write_parts(Path(path), (self.depth, self.color, self.R, self.t))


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
