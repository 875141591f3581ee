"""OpenCV's lens models, point by point, for use inside compiled loops.

The arithmetic holds no constants, so it runs in the precision of its arguments.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Real = Any  # float or np.float32

_NEWTON_STEPS = 20
_CONVERGED_PX = 1e-4
_DERIVATIVE_STEP = 1e-7


class Optics(NamedTuple):
    """A lens as plain numbers. Coefficients have OpenCV's names."""

    numerator: tuple[Real, ...]
    """1, k1, k2, k3, and the equidistant model's k4."""
    denominator: tuple[Real, ...]
    """1, k4, k5, k6."""
    tangential: tuple[Real, ...]
    """p1, p2, s1, s2, s3, s4."""
    to_pixels: tuple[Real, ...]
    """K times the sensor's tilt, row by row."""
    max_radius2: Real
    """Past this squared radius on the plane z = 1, the model folds back on itself."""
    fisheye: bool


@compiled
def project_pinhole(optics: Optics, x: Real, y: Real) -> tuple[Real, Real]:
    """The pixel of the ray (x, y, 1) under the plumb_bob and rational models."""
    one, k1, k2, k3, _ = optics.numerator
    _, k4, k5, k6 = optics.denominator
    p1, p2, s1, s2, s3, s4 = optics.tangential
    xx, xy, yy = x * x, x * y, y * y
    r2 = xx + yy
    radial = (one + r2 * (k1 + r2 * (k2 + r2 * k3))) / (one + r2 * (k4 + r2 * (k5 + r2 * k6)))
    bent_x = x * radial + p1 * (xy + xy) + p2 * (r2 + xx + xx) + r2 * (s1 + r2 * s2)
    bent_y = y * radial + p2 * (xy + xy) + p1 * (r2 + yy + yy) + r2 * (s3 + r2 * s4)
    return _to_pixel(optics, bent_x, bent_y)


@compiled
def project_fisheye(optics: Optics, x: Real, y: Real) -> tuple[Real, Real]:
    """The pixel of the ray (x, y, 1) under the equidistant model."""
    one, k1, k2, k3, k4 = optics.numerator
    radius = math.sqrt(x * x + y * y)
    angle = math.atan(radius)
    a2 = angle * angle
    radial = one + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))
    radial *= angle / radius if radius > 0 else one
    return _to_pixel(optics, x * radial, y * radial)


@compiled
def _to_pixel(optics: Optics, x: Real, y: Real) -> tuple[Real, Real]:
    m = optics.to_pixels
    w = m[6] * x + m[7] * y + m[8]
    return (m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w


@compiled
def project_ray(optics: Optics, x: Real, y: Real) -> tuple[Real, Real]:
    """The pixel of the ray (x, y, 1), whether or not the model holds that far out."""
    return project_fisheye(optics, x, y) if optics.fisheye else project_pinhole(optics, x, y)


@compiled
def project_rays(optics: Optics, rays: NDArray[np.float64]) -> NDArray[np.float64]:
    """N×2 pixels of N×2 rays."""
    pixels = np.empty_like(rays)
    for i in range(len(rays)):
        pixels[i, 0], pixels[i, 1] = project_ray(optics, rays[i, 0], rays[i, 1])
    return pixels


@compiled
def solve_rays(optics: Optics, pixels: NDArray[np.float64], rays: NDArray[np.float64]) -> None:
    """Refine N×2 guessed `rays` in place by Newton's method. NaN where no valid ray fits."""
    h = _DERIVATIVE_STEP
    for i in range(len(rays)):
        x, y = rays[i, 0], rays[i, 1]
        rays[i, 0] = rays[i, 1] = np.nan
        for _ in range(_NEWTON_STEPS):
            if not x * x + y * y <= optics.max_radius2:
                break
            u, v = project_ray(optics, x, y)
            miss_u, miss_v = pixels[i, 0] - u, pixels[i, 1] - v
            if abs(miss_u) + abs(miss_v) < _CONVERGED_PX:
                rays[i, 0], rays[i, 1] = x, y
                break
            u_x, v_x = project_ray(optics, x + h, y)
            u_y, v_y = project_ray(optics, x, y + h)
            step = h / ((u_x - u) * (v_y - v) - (u_y - u) * (v_x - v))
            x += step * (miss_u * (v_y - v) - miss_v * (u_y - u))
            y += step * (miss_v * (u_x - u) - miss_u * (v_x - v))
