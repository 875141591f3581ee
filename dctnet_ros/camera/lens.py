"""One camera's intrinsics: from points to pixels and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from dctnet_ros.camera.arrays import check_size
from dctnet_ros.camera.distortion import Optics, project_rays, solve_rays
from dctnet_ros.errors import InputError

Floats = NDArray[np.float64]

_FISHEYE_LABELS = ("equidistant", "fisheye")
_PINHOLE_LABELS = ("", "plumb_bob", "rational_polynomial")
_PROFILE_ANGLES = np.radians(np.linspace(0, 89, 891))
_SPIKE_SAMPLES = 31


def numbers(values: Any, name: str) -> Floats:
    """`values` as a flat, finite, read-only array."""
    try:
        array = np.array(values, np.float64).ravel() + 0.0  # -0.0 would hash apart from 0.0.
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a list of numbers") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is not a finite number")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, init=False)
class Camera:
    """Intrinsics in ROS's and OpenCV's convention: pixel centres lie at whole coordinates."""

    width: int
    height: int
    K: Floats
    """3×3."""
    D: Floats
    """5 coefficients for plumb_bob; 8, 12 or 14 for rational_polynomial; 4 for equidistant."""
    model: str
    """Set by the coefficients, since drivers send rational ones labelled plumb_bob."""

    def __init__(
        self, width: int, height: int, K: ArrayLike, D: ArrayLike = (), model: str = "plumb_bob"
    ) -> None:
        check_size(width, height, "the calibrated image")
        coefficients, model = _distortion(numbers(D, "D"), model)
        matrix = _intrinsic_matrix(numbers(K, "K"))
        vars(self).update(
            width=int(width), height=int(height), K=matrix, D=coefficients, model=model
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        return self.width, self.height, self.K.tobytes(), self.D.tobytes(), self.model

    @property
    def focal_px(self) -> float:
        return float(np.sqrt(self.K[0, 0] * self.K[1, 1]))

    def is_same_lens(self, other: "Camera") -> bool:
        """Whether K agrees once the sizes do, within what drivers' ways of scaling it differ by."""
        slack_px = max(1.0, self.width / other.width)
        return np.allclose(other.scaled(self.width, self.height).K, self.K, rtol=0, atol=slack_px)

    def project(self, points: ArrayLike) -> Floats:
        """…×2 pixels of …×3 points. NaN behind the camera or outside the model's valid radius."""
        xyz = np.asarray(points, np.float64)
        with np.errstate(all="ignore"):
            rays = xyz[..., :2] / xyz[..., 2:]
            valid = (xyz[..., 2] > 0) & ((rays**2).sum(-1) <= self.optics.max_radius2)
        pixels = project_rays(self.optics, np.ascontiguousarray(rays.reshape(-1, 2)))
        return np.where(valid[..., None], pixels.reshape(rays.shape), np.nan)

    def unproject(self, pixels: ArrayLike) -> Floats:
        """…×2 rays (x, y at z = 1) of …×2 pixels. NaN where the model reaches no such pixel."""
        targets = np.ascontiguousarray(pixels, np.float64)
        flat = targets.reshape(-1, 2)
        (fx, skew, cx), (_, fy, cy), _ = self.K
        rays = np.empty_like(flat)
        rays[:, 1] = (flat[:, 1] - cy) / fy
        rays[:, 0] = (flat[:, 0] - cx - skew * rays[:, 1]) / fx
        if self.D.any() or self.model == "equidistant":
            radii, bent_radii = self._radial_profile
            bent = np.sqrt(np.einsum("ij,ij->i", rays, rays))
            rays *= np.interp(bent, bent_radii[1:], radii[1:] / bent_radii[1:], right=np.nan)[
                :, None
            ]
            solve_rays(self.optics, flat, rays)
        return rays.reshape(targets.shape)

    def rays(self) -> Floats:
        """H×W×2: the ray through each pixel's centre."""
        return self.unproject(pixel_grid(self.width, self.height))

    def scaled(self, width: int, height: int) -> "Camera":
        """The same view on a grid of another size."""
        if (width, height) == (self.width, self.height):
            return self
        x, y = width / self.width, height / self.height
        resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Camera(width, height, resize @ self.K, self.D, self.model)

    def fitted(self, width: int, height: int) -> "Camera":
        """`scaled`, for an image that came in another size than it was calibrated at."""
        if abs(width * self.height - height * self.width) >= max(self.width, self.height):
            raise InputError(
                f"the image is {width}x{height} but its calibration is for"
                f" {self.width}x{self.height}: the shapes differ, so it may be cropped or stretched"
            )
        return self.scaled(width, height)

    def shifted(self, right_px: float, down_px: float) -> "Camera":
        """The camera in whose image everything lies this much further right and down."""
        shift = np.array([[0, 0, right_px], [0, 0, down_px], [0, 0, 0]])
        return Camera(self.width, self.height, self.K + shift, self.D, self.model)

    def pinhole(self) -> "Camera":
        """The camera of the rectified image: the same K and no distortion."""
        return Camera(self.width, self.height, self.K)

    @cached_property
    def optics(self) -> Optics:
        """The lens as compiled loops take it."""
        max_radius = self._radial_profile[0][-1]
        return self._unbounded_optics()._replace(max_radius2=float(max_radius**2))

    def _unbounded_optics(self) -> Optics:
        d = np.pad(self.D, (0, 14 - self.D.size)).tolist()
        to_pixels = tuple((self.K @ _tilt(*d[12:])).ravel().tolist())
        if self.model == "equidistant":
            return Optics((1.0, *d[:4]), (1.0, 0.0, 0.0, 0.0), (0.0,) * 6, to_pixels, np.inf, True)
        numerator, denominator = (1.0, d[0], d[1], d[4], 0.0), (1.0, *d[5:8])
        return Optics(numerator, denominator, (*d[2:4], *d[8:12]), to_pixels, np.inf, False)

    @cached_property
    def _radial_profile(self) -> tuple[Floats, Floats]:
        """Radii at z = 1 before and after distortion, out to where the model folds back."""
        radial_only = self._unbounded_optics()._replace(
            tangential=(0.0,) * 6, to_pixels=tuple(np.eye(3).ravel().tolist())
        )
        radii = np.tan(_PROFILE_ANGLES)
        bent = project_rays(radial_only, np.stack([radii, 0 * radii], axis=1))[:, 0]
        # A rational fit may hold a pole that a zero all but cancels: a spike, and not a fold.
        padded = np.pad(bent, _SPIKE_SAMPLES // 2, mode="edge")
        steady = np.median(sliding_window_view(padded, _SPIKE_SAMPLES), axis=1)
        rising = np.append(steady[1:] >= steady[:-1], False)
        end = max(2, int(np.argmin(rising)) + 1)
        return radii[:end], steady[:end]


def pixel_grid(width: int, height: int) -> Floats:
    """H×W×2: each pixel's own (column, row)."""
    grid = np.empty((height, width, 2))
    grid[..., 0] = np.arange(width)
    grid[..., 1] = np.arange(height)[:, None]
    return grid


def _intrinsic_matrix(values: Floats) -> Floats:
    if values.size != 9:
        raise InputError(f"K needs 9 numbers, not {values.size}")
    if not values.any():
        raise InputError("K is all zeros: the camera is not calibrated")
    fx, _, _, below_fx, fy, _, *last_row = values
    if min(fx, fy) <= 0 or below_fx or last_row != [0, 0, 1]:
        raise InputError(
            f"K must be [fx, 0, cx, 0, fy, cy, 0, 0, 1] with fx, fy > 0, not {values.tolist()}"
        )
    return values.reshape(3, 3)


def _distortion(given: Floats, label: str) -> tuple[Floats, str]:
    """The coefficients padded to their model's length, and that model's name."""
    used = np.trim_zeros(given, "b")
    if label in _FISHEYE_LABELS:
        lengths = {4: "equidistant"}
    elif label in _PINHOLE_LABELS or not used.size:
        lengths = {5: "plumb_bob", **dict.fromkeys((8, 12, 14), "rational_polynomial")}
    else:
        raise InputError(
            f"unknown distortion model {label!r}: use plumb_bob, rational_polynomial or equidistant"
        )
    for length, model in lengths.items():
        if used.size <= length:
            return numbers(np.pad(used, (0, length - used.size)), "D"), model
    raise InputError(f"D has {given.size} coefficients, but {label} takes at most {max(lengths)}")


def _tilt(tau_x: float, tau_y: float) -> Floats:
    """The homography of a sensor that is not square to the lens."""
    cos_x, sin_x, cos_y, sin_y = np.cos(tau_x), np.sin(tau_x), np.cos(tau_y), np.sin(tau_y)
    return np.array(
        [[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -sin_x * cos_y, cos_x * cos_y]]
    )
