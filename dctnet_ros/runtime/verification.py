"""Compares a GPU's result with the CPU's before any frame relies on it."""

import copy
import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.errors import BackendError
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN, Answer, GraphInputs
from dctnet_ros.runtime.backend import Feeds, Precision, Runner, Size, as_feeds

MAX_MEDIAN_ERROR = 1e-4
"""Relative. Depth that was itself rounded to fp16 or TF32 is off by 1.7e-4."""
OUTLIER_ERROR = 0.01
MAX_OUTLIER_SHARE = 0.002
"""Rounding may tip a pixel on an edge to the other surface."""
MAX_CONFIDENCE_ERROR = 0.01
"""On average."""
_NOISE = 0.004
_EDGE_TRAITS = (0.9, 0.5, 0.05)

logger = logging.getLogger(__name__)


def first_verified(
    compile_in: Callable[[Precision], Runner],
    precisions: Sequence[Precision],
    reference: Runner,
    size: Size,
) -> tuple[Precision, Runner]:
    """The first of `precisions` that compiles and agrees with `reference`."""
    cases = [(feeds, copy.deepcopy(reference(feeds))) for feeds in probes(size)]
    failures = []
    for precision in precisions:
        try:
            runner = compile_in(precision)
            for feeds, expected in cases:
                require_agreement(runner(feeds), expected)
        except BackendError as error:
            failures.append(f"In {precision}, {error}.")
            logger.warning("%s", failures[-1])
        else:
            logger.info("Running %s in %s, which agrees with the CPU.", size, precision)
            return precision, runner
    raise BackendError(f"the GPU can't be trusted with this model at {size}. {' '.join(failures)}")


def require_agreement(actual: Answer, expected: Answer) -> None:
    for whose, answer in (("the", actual), ("the CPU's", expected)):
        if not np.isfinite(answer).all():
            raise BackendError(f"{whose} result is not finite")
    actual_m, expected_m = actual.refined_m, expected.refined_m
    scale_m = np.maximum(np.maximum(np.abs(actual_m), np.abs(expected_m)), 1e-6)
    error = np.abs(actual_m - expected_m) / scale_m
    median, outliers = np.median(error), np.mean(error > OUTLIER_ERROR)
    if median > MAX_MEDIAN_ERROR or outliers > MAX_OUTLIER_SHARE:
        raise BackendError(
            f"the result differs from the CPU's by a median of {median:.3%}, "
            f"and by over {OUTLIER_ERROR:.0%} at {outliers:.2%} of the pixels"
        )
    if (doubt := np.abs(actual.confidence - expected.confidence).mean()) > MAX_CONFIDENCE_ERROR:
        raise BackendError(f"the confidence differs from the CPU's by a mean of {doubt:.3f}")


def probes(size: Size) -> list[Feeds]:
    """Frames that differ in every input, so that a stale buffer or constant shows."""
    near = probe_scene(size, nearest_m=0.3, magnification=4, lambda_gain=1, guard=1)
    far = probe_scene(size, nearest_m=15, magnification=2, lambda_gain=MAX_LAMBDA_GAIN, guard=0)
    # Flat, bright colour is where rounding shows most.
    glare = near._replace(rgb=255 - near.rgb // 64, noise=2 * near.noise, edge_sharpness=0.7)
    glare = glare._replace(edge_agreement=0.3, edge_overhang=0.0)
    return [as_feeds(inputs, size) for inputs in (near, far, glare)]


def probe_scene(
    size: Size, nearest_m: float, magnification: int, lambda_gain: float, guard: float
) -> GraphInputs:
    """A disc before a sloping wall, with texture, sensor noise and filled holes."""
    rng = np.random.default_rng(magnification)
    rows, columns = np.ogrid[: size.height, : size.width]
    cells = rows // magnification, columns // magnification
    cell_shape = size.height // magnification + 1, size.width // magnification + 1

    def on_disc(row: NDArray[np.integer], column: NDArray[np.integer]) -> NDArray[np.bool_]:
        return np.hypot(row / size.height - 0.5, column / size.width - 0.4) < 0.25

    sampled_disc = on_disc(cells[0] * magnification, cells[1] * magnification)
    depth_m = nearest_m * np.where(sampled_disc, 1, 4 - cells[0] / cell_shape[0])
    depth_m *= rng.normal(1, _NOISE, cell_shape)[cells]
    rgb = rng.integers(0, 40, (size.height, size.width, 3), np.uint8)
    rgb[on_disc(rows, columns)] += np.array([200, 120, 60], np.uint8)
    measured = (rng.random(cell_shape) > 0.02)[cells]
    return GraphInputs(
        rgb,
        depth_m.astype(np.float32),
        measured.astype(np.uint8),
        _NOISE,
        _NOISE / nearest_m / 8,
        magnification,
        *_EDGE_TRAITS,
        lambda_gain,
        guard,
    )
