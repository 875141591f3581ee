"""Registration from another viewpoint: each sensor pixel's footprint is drawn into a z-buffer."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Camera, Floats, pixel_grid
from dctnet_ros.jit import compiled
from dctnet_ros.motion.history import single_precision
from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.parallel import PIXELS_A_BAND, in_bands
from dctnet_ros.registration import footprints
from dctnet_ros.registration.raster import EMPTY, Ints, Reals, new_quads
from dctnet_ros.registration.resampling import WHOLE, Window
from dctnet_ros.registration.runs import find_runs, row_of_flags
from dctnet_ros.registration.thin import restore_thin

_TOO_CLOSE_RANGE_M = (0.1, 0.5)  # Where depth sensors' minimum ranges lie.
_NEAR_LIMIT_M = 0.25
_WALLS_M = 1e3, 0.5, _NEAR_LIMIT_M
_WINDOW_MARGIN_RAD = np.radians(1)  # For the camera's motion, and self-alignment.
_MAX_FOOTPRINT_GROWTH = 32
_AT_REST = np.zeros(6)
_UNSEEN_PX = 0.5
_SKIM = 4
_MOST_LAYERS = 4  # Each core that draws needs a z-buffer of its own.
_NAN_BITS = np.float32(np.nan).view(np.int32)

_Scene = tuple[Reals, Reals, Reals, footprints.Viewpoint]


class Reprojection:
    """Moves depth from the `source` camera to the `target`, where X_target = R·X_source + t."""

    def __init__(self, source: Camera, target: Camera, R: Floats, t: Floats) -> None:
        self.magnification = target.focal_px / source.focal_px
        self._source, self._target, self._R, self._t = source, target, R, t
        pixels = source.width * source.height + target.width * target.height
        self._layers = min(pixels // PIXELS_A_BAND, _MOST_LAYERS)
        self._optics = single_precision(target.optics)
        corners = source.unproject(pixel_grid(source.width + 1, source.height + 1) - 0.5)
        self._corner_rays = np.ascontiguousarray(np.moveaxis(corners, 2, 1), np.float32)
        walls = (np.full((source.height, source.width), z, "f4") for z in _WALLS_M)
        far, ordinary, near = (self._draw(wall_m, wall_m, R, t) != EMPTY for wall_m in walls)
        self._always_in_view = far & near
        self.window = _around(far | ordinary, round(_WINDOW_MARGIN_RAD * target.focal_px))

    def __call__(
        self, depth_m: Reals, values_m: Reals, motion: Floats = _AT_REST
    ) -> tuple[Reals, NDArray[np.bool_]]:
        """`values_m` on the target's grid, and where it is in view.

        `depth_m` and `motion`, which moves the source, decide where each value lands.
        """
        R, t = self._R @ rotation_matrix(motion[:3]), self._t + self._R @ motion[3:]
        keys = self._draw(depth_m, values_m, R, t)
        tilt_px, pan_px, _ = self._target.focal_px * (self._R @ motion[:3])
        in_view = _shifted(self._always_in_view, round(pan_px), -round(tilt_px))
        _resolve(keys.reshape(-1), in_view.reshape(-1))
        return keys.view(np.float32), in_view

    def shows(self, motion: Floats, depth_m: NDArray[np.float32]) -> bool:
        """Whether `motion` is enough to move depth in the target's image."""
        nearest_m = max(_nearest_measurement(depth_m[::_SKIM]), _NEAR_LIMIT_M)
        angle = np.linalg.norm(motion[:3]) + np.linalg.norm(motion[3:]) / nearest_m
        return bool(angle * self._target.focal_px > _UNSEEN_PX)

    def _draw(self, depth_m: Reals, values_m: Reals, R: Floats, t: Floats) -> Ints:
        baseline_m = max(float(np.linalg.norm(t)), 1e-9)
        view = footprints.Viewpoint(
            R=tuple(R.ravel().astype(np.float32)),
            t=tuple(t.astype(np.float32)),
            optics=self._optics,
            one_pixel_parallax=np.float32(1 / (self._source.focal_px * baseline_m)),
            max_footprint_px=np.float32(_MAX_FOOTPRINT_GROWTH * max(1.0, self.magnification)),
        )
        too_close = np.float32(1 / np.clip(_nearest_measurement(depth_m), *_TOO_CLOSE_RANGE_M))
        if np.argmax(np.abs(t @ R)[:2]):  # The baseline runs down the columns.
            columns_m = np.asarray(cv2.transpose(depth_m), np.float32)
            inverse = np.asarray(cv2.transpose(_bridged_inverse(columns_m, too_close)), np.float32)
        else:
            inverse = _bridged_inverse(depth_m, too_close)

        keys, missed = self._z_buffer((values_m, inverse, self._corner_rays, view))
        measured = keys
        if missed.size and values_m is not depth_m:  # Fusion must not decide what is thin.
            measured, missed = self._z_buffer((depth_m, inverse, self._corner_rays, view))
        restore_thin(measured.view(np.float32), missed, keys.view(np.float32))
        return keys

    def _z_buffer(self, scene: _Scene) -> tuple[Ints, Reals]:
        """Its keys, and the samples that cover no pixel."""
        first, *others = in_bands(self._draw_layer, len(scene[0]), scene, most=self._layers)
        keys, rows, missed = first
        keys[: rows.start] = keys[rows.stop :] = EMPTY
        for layer, rows, more_missed in others:
            np.minimum(keys[rows], layer[rows], out=keys[rows])
            missed = np.concatenate([missed, more_missed])
        return keys, missed

    def _draw_layer(self, start: int, stop: int, scene: _Scene) -> tuple[Ints, slice, Reals]:
        """A z-buffer of one band's own, its rows that are in use, and the samples that missed."""
        keys, quads = np.empty((self._target.height, self._target.width), np.int32), new_quads()
        missed = footprints.draw(start, stop, *scene, quads, keys)
        return keys, slice(quads["top"], quads["bottom"]), missed


def _around(mask: NDArray[np.bool_], margin_px: int) -> Window:
    if not mask.any():
        return WHOLE
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (
        slice(max(top - margin_px, 0), min(top + height + margin_px, mask.shape[0])),
        slice(max(left - margin_px, 0), min(left + width + margin_px, mask.shape[1])),
    )


def _shifted(mask: NDArray[np.bool_], right: int, down: int) -> NDArray[np.bool_]:
    shifted = np.zeros_like(mask)
    source = mask[max(-down, 0) :, max(-right, 0) :]
    target = shifted[max(down, 0) :, max(right, 0) :]
    height, width = np.minimum(source.shape, target.shape)
    target[:height, :width] = source[:height, :width]
    return shifted


def _nearest_measurement(depth_m: NDArray[np.float32]) -> float:
    # Read as unsigned numbers, NaN and -Inf lie above every positive float.
    nearest = depth_m.view(np.uint32).min().view(np.float32)
    return float(nearest) if nearest > 0 else np.inf


@compiled
def _bridged_inverse(depth_m: Reals, too_close: np.float32) -> Reals:
    """Inverse depth, in a border of unknown samples that gives every corner four neighbours.

    Each hole takes the depth of the farther of its two ends in its row. There it hides what lies
    behind, so that no background shows through a dropout in an object.
    """
    height, width = depth_m.shape
    inverse = np.empty((height + 2, width + 2), np.float32)
    inverse[0] = inverse[-1] = footprints.UNKNOWN
    is_hole, ends = row_of_flags(width)
    for y in range(height):
        depths, line = depth_m[y], inverse[y + 1]
        line[0] = line[-1] = footprints.UNKNOWN
        for x in range(width):
            z = depths[x]
            q = np.float32(1) / z if z > 0 else too_close if z < 0 else footprints.UNKNOWN
            line[x + 1], is_hole[x] = q, q < 0
        for run in range(find_runs(is_hole, ends)):
            start, stop = ends[2 * run], ends[2 * run + 1]
            line[start + 1 : stop + 1] = min(line[start], line[stop + 1])
    return inverse


@compiled
def _resolve(keys: NDArray[np.int32], in_view: NDArray[np.bool_]) -> None:
    for i in range(keys.size):
        key = keys[i]
        in_view[i] |= key != EMPTY
        keys[i] = _NAN_BITS if key & footprints.NOT_MEASURED else key
