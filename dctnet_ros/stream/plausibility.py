"""What can be wrong with a frame that decodes. The node, the doctor and the commands all ask here.

`check_*` refuse what can only give wrong depth, and are quick enough for every frame. `doubts`
names what is probably wrong, and takes a few milliseconds.
"""

import math
from collections import deque
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.curvature import is_flatter_scaled
from dctnet_ros.stream.edges import edges_are_apart

RANGE = "range"
"""The subject of the doubt that changing `depth_is_range` mends."""
REGISTRATION = "registration"

# No depth camera sees a whole scene nearer or farther than this, and few see one past the last.
_NEAREST_SCENE_M, _FARTHEST_SCENE_M, _UNUSUAL_SCENE_M = 0.04, 150.0, 60.0
_UNIT_SAMPLES, _FEWEST_UNIT_SAMPLES = 1024, 32
_SHORTEST_FOCAL_SHARE, _SHORTEST_FOCAL_PX = 1 / 12, 2.0  # A view of 160 degrees.
# As shares of the image's side. An Azure Kinect's principal point is 0.11 off on one axis.
_OFF_CENTRE, _OFF_CENTRE_BOTH_WAYS = 0.115, 0.07
_WIDEST_AXES_DEG = 75.0
_HARDLY_MEASURED, _HARDLY_IN_VIEW = 0.001, 0.02
_CHECKED_SIDE_PX = 640
_LOOK_PERIOD_S, _SECOND_LOOK_S, _LOOKS_REMEMBERED = 1.0, 0.25, 4


class Doubt(NamedTuple):
    subject: str
    text: str
    """The likely cause, and what to do about it."""


class Aligned(Protocol):
    """Colour and depth on one grid, such as a `Result`."""

    @property
    def rgb(self) -> NDArray[np.uint8]: ...
    @property
    def depth_m(self) -> NDArray[np.float32]: ...


def check_units(depth_m: NDArray[np.float32]) -> None:
    near_m, far_m = _scene_range_m(depth_m)
    if near_m > _FARTHEST_SCENE_M or far_m < _NEAREST_SCENE_M:
        raise InputError(f"implausible depth units: {_units_advice(near_m, far_m)}")


def check_lens(camera: Camera) -> None:
    shortest_px = max(_SHORTEST_FOCAL_PX, _SHORTEST_FOCAL_SHARE * max(camera.width, camera.height))
    if camera.focal_px < shortest_px:
        raise InputError(
            f"K has a focal length of {camera.focal_px:.3g} pixels, which no {camera.width}x"
            f"{camera.height} camera has. It may be a placeholder, or normalised: give it in pixels"
        )


def check_axes(depth_to_color: NDArray[np.float64]) -> None:
    angle_deg = np.degrees(np.arccos(np.clip(depth_to_color[2, 2], -1, 1)))
    if angle_deg > _WIDEST_AXES_DEG:
        raise InputError(
            f"the two cameras look {angle_deg:.0f} degrees apart. Both images need optical frames"
            " (z forward, x right), not body frames (x forward): check frame_id and TF"
        )


def doubts(
    rgb: NDArray[np.uint8],
    depth_m: NDArray[np.float32],
    calibration: Calibration | None,
    settings: Settings,
    aligned: Aligned | None = None,
    is_cropped: bool = False,
) -> list[Doubt]:
    """Give `aligned` if the frame has been through the pipeline: its corrections then count."""
    measured = is_known(depth_m[::3, ::3] if depth_m.size > _CHECKED_SIDE_PX**2 else depth_m).mean()
    if measured < _HARDLY_MEASURED:
        text = "depth has next to no measurements. Is the sensor covered, or nothing in its range?"
        return [Doubt("depth", text)]
    if aligned is None:
        scale = min(1.0, _CHECKED_SIDE_PX / max(rgb.shape[:2]))
        aligned = Registrar(scale, False, settings.depth_offset_px)(rgb, depth_m, calibration)
    found = {
        "depth": _far_scene(depth_m),
        "camera_info": calibration and not is_cropped and _off_centre(calibration),
        RANGE: calibration and _curved(depth_m, calibration.depth, settings.depth_is_range),
        REGISTRATION: _empty(aligned.depth_m, measured, settings)
        or _apart(aligned, max(depth_m.shape), calibration is not None),
    }
    return [Doubt(subject, text) for subject, text in found.items() if text]


class Watch:
    """Looks at a stream about once a second. One odd frame neither raises a doubt nor ends it."""

    def __init__(self) -> None:
        self._looks: deque[dict[str, str]] = deque(maxlen=_LOOKS_REMEMBERED)
        self._looked_s = -math.inf
        self._circumstances: object = None

    def look(
        self,
        time_s: float,
        inputs: tuple[NDArray[np.uint8], NDArray[np.float32], Calibration | None],
        settings: Settings,
        aligned: Aligned | None = None,
        is_cropped: bool = False,
    ) -> list[str]:
        """Call with every frame. Gives the texts of the doubts that stand."""
        rgb, depth_m, calibration = inputs
        period_s = _SECOND_LOOK_S if self._looks and self._looks[-1] else _LOOK_PERIOD_S
        if not 0 <= time_s - self._looked_s < (_LOOK_PERIOD_S if self._standing() else period_s):
            circumstances = settings, calibration and (calibration.color, calibration.depth)
            if circumstances != self._circumstances:
                self._looks.clear()
            self._circumstances, self._looked_s = circumstances, time_s
            self._looks.append(
                dict(doubts(rgb, depth_m, calibration, settings, aligned, is_cropped))
            )
        return self._standing()

    def _standing(self) -> list[str]:
        latest = {subject: text for look in self._looks for subject, text in look.items()}
        return [
            text
            for subject, text in latest.items()
            if sum(subject in look for look in self._looks) >= min(2, len(self._looks))
        ]


def _scene_range_m(depth_m: NDArray[np.float32]) -> tuple[float, float]:
    """Without the nearest and the farthest twentieth. NaN if too little is measured."""
    samples = depth_m.ravel()[:: depth_m.size // _UNIT_SAMPLES | 1]
    samples = np.sort(samples[is_known(samples)])
    if samples.size <= min(_FEWEST_UNIT_SAMPLES, depth_m.size // 16):
        return np.nan, np.nan
    return float(samples[samples.size // 20]), float(samples[-1 - samples.size // 20])


def _units_advice(near_m: float, far_m: float) -> str:
    return (
        f"the scene lies at {near_m:.3g} to {far_m:.3g} m. "
        "Set depth_unit_m for integer images; 32FC1 must be in metres"
    )


def _far_scene(depth_m: NDArray[np.float32]) -> str | None:
    near_m, far_m = _scene_range_m(depth_m)
    return (
        f"unlikely depth units: {_units_advice(near_m, far_m)}"
        if near_m > _UNUSUAL_SCENE_M
        else None
    )


def _off_centre(calibration: Calibration) -> str | None:
    for name, camera in (("colour", calibration.color), ("depth", calibration.depth)):
        centre_px, size = camera.K[:2, 2], np.array([camera.width, camera.height])
        off = np.maximum(np.abs(centre_px + 0.5 - size / 2) - 0.5, 0) / size
        if off.max() > _OFF_CENTRE or off.min() > _OFF_CENTRE_BOTH_WAYS:
            return (
                f"the {name} camera's principal point ({centre_px[0]:.0f}, {centre_px[1]:.0f}) is"
                f" far from the middle of its {size[0]}x{size[1]} image. Unless that image is"
                " cropped, K was made for another size: correct the calibration"
            )
    return None


def _curved(depth_m: NDArray[np.float32], camera: Camera, is_range: bool) -> str | None:
    if is_range and is_flatter_scaled(depth_m, camera, power=1):
        return "flat surfaces come out curved, so depth is Z already. Set depth_is_range:=false"
    if not is_range and is_flatter_scaled(depth_m, camera, power=-1):
        return (
            "flat surfaces are curved in depth, as when it is distance along the ray and not Z."
            " Set depth_is_range:=true"
        )
    return None


def _empty(aligned_m: NDArray[np.float32], measured: Any, settings: Settings) -> str | None:
    if settings.min_range_m or settings.max_range_m:  # All of a scene may lie outside them.
        return None
    shape = tuple(min(side, _CHECKED_SIDE_PX // 4) for side in aligned_m.shape)
    if is_known(resample(aligned_m, shape)).mean() >= _HARDLY_IN_VIEW * measured:
        return None
    return (
        "next to none of the measured depth reaches the output. Check that TF and camera_info put"
        " it in colour's view, and that min_confidence is not too high"
    )


def _apart(aligned: Aligned, sensor_px: int, is_calibrated: bool) -> str | None:
    if not edges_are_apart(aligned.rgb, aligned.depth_m, sensor_px):
        return None
    return "depth's edges are nowhere near colour's, so the two are misaligned. " + (
        "Check TF or extrinsics, camera_info and, if the camera moves, the stamps"
        if is_calibrated
        else "They don't seem to be registered to one view: give a calibration"
    )
