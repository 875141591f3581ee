"""Registration from another viewpoint: each sensor pixel's footprint is drawn into a z-buffer."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics
from dctnet_ros.camera.lens import Camera, Floats, pixel_grid
from dctnet_ros.jit import compiled
from dctnet_ros.registration import footprints
from dctnet_ros.registration.raster import EMPTY
from dctnet_ros.registration.thin import restore_thin

_TOO_CLOSE_RANGE_M = (0.1, 0.5)  # Where depth sensors' minimum ranges lie.
_NEAR_LIMIT_M = 0.25
_MAX_FOOTPRINT_GROWTH = 32
_NAN_BITS = np.float32(np.nan).view(np.int32)


class Reprojection:
    """Moves depth from the `source` camera to the `target`, where X_target = R·X_source + t."""

    def __init__(self, source: Camera, target: Camera, R: Floats, t: Floats) -> None:
        self.magnification = target.focal_px / source.focal_px
        self._shape = target.height, target.width
        self._baseline_is_vertical = bool(np.argmax(np.abs(t @ R)[:2]))
        corners = source.unproject(pixel_grid(source.width + 1, source.height + 1) - 0.5)
        rays = [corners[..., 0] * x + corners[..., 1] * y + z for x, y, z in R]
        self._corner_rays = np.stack(rays, axis=1).astype(np.float32)
        baseline_m = max(float(np.linalg.norm(t)), 1e-9)
        self._rig = footprints.Rig(
            t=tuple(t.astype(np.float32)),
            optics=_single_precision(target.optics),
            one_pixel_parallax=np.float32(1 / (source.focal_px * baseline_m)),
            max_footprint_px=np.float32(_MAX_FOOTPRINT_GROWTH * max(1.0, self.magnification)),
        )
        far, near = (np.full((source.height, source.width), z, "f4") for z in (1e3, _NEAR_LIMIT_M))
        self._always_in_view = self._draw(far) != EMPTY
        self._always_in_view &= self._draw(near) != EMPTY

    def __call__(
        self, depth_m: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Depth on the target's grid, and where it is in view."""
        keys = self._draw(depth_m)
        in_view = self._always_in_view.copy()
        _resolve(keys.reshape(-1), in_view.reshape(-1))
        return keys.view(np.float32), in_view

    def _draw(self, depth_m: NDArray[np.float32]) -> NDArray[np.int32]:
        # A border of unknown samples gives every corner four neighbours.
        inverse = np.full(np.add(depth_m.shape, 2), footprints.UNKNOWN, np.float32)
        too_close_m = np.clip(_nearest_measurement(depth_m), *_TOO_CLOSE_RANGE_M)
        _invert(depth_m, np.float32(1 / too_close_m), inverse)
        _bridge_holes(inverse, self._baseline_is_vertical)
        keys = np.full(self._shape, EMPTY, np.int32)
        missed = footprints.draw(depth_m, inverse, self._corner_rays, self._rig, keys)
        restore_thin(keys.view(np.float32), missed)
        return keys


def _single_precision(optics: Optics) -> Optics:
    with np.errstate(over="ignore"):
        groups = [tuple(np.array(group, np.float32)) for group in optics[:4]]
    return Optics._make([*groups, np.float32(optics.max_radius2), optics.fisheye])


def _nearest_measurement(depth_m: NDArray[np.float32]) -> float:
    # Read as unsigned numbers, NaN and -Inf lie above every positive float.
    nearest = depth_m.view(np.uint32).min().view(np.float32)
    return float(nearest) if nearest > 0 else np.inf


@compiled
def _invert(
    depth_m: NDArray[np.float32], too_close: np.float32, inverse: NDArray[np.float32]
) -> None:
    for y in range(depth_m.shape[0]):
        depths, line = depth_m[y], inverse[y + 1, 1:]
        for x in range(depths.size):
            z = depths[x]
            line[x] = np.float32(1) / z if z > 0 else too_close if z < 0 else footprints.UNKNOWN


@compiled
def _bridge_holes(inverse: NDArray[np.float32], vertical: bool) -> None:
    """Give each hole the depth of the farther of its two ends along the baseline.

    There it hides what lies behind, so that no background shows through a dropout in an object.
    """
    height, width = inverse.shape
    flat = inverse.reshape(-1)
    lines, line_step, length, step = (
        (width, 1, height, width) if vertical else (height, width, width, 1)
    )
    for line in range(lines):
        last_known = -1
        for at in range(line * line_step, line * line_step + length * step, step):
            if flat[at] >= 0:
                if last_known >= 0 and at - last_known > step:
                    flat[last_known + step : at : step] = min(flat[last_known], flat[at])
                last_known = at


@compiled
def _resolve(keys: NDArray[np.int32], in_view: NDArray[np.bool_]) -> None:
    for i in range(keys.size):
        key = keys[i]
        in_view[i] |= key != EMPTY
        keys[i] = _NAN_BITS if key & footprints.NOT_MEASURED else key
