"""Pictures of one frame, for the report."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.tools.evaluate import baselines
from dctnet_ros.tools.evaluate.metrics import coverage, score
from dctnet_ros.tools.evaluate.scorecard import Answer
from dctnet_ros.tools.report import Gallery, Picture
from dctnet_ros.tools.report.pictures import edge_picture, error_picture

ERROR_SCALE = 0.05  # Of the scene's median depth.


def before_and_after(answer: Answer) -> list[str | Gallery]:
    """Depth as a driver aligns it and as we do, whole and where the two differ most."""
    rgb, nearest_m = answer.pair.rgb, baselines.nearest(answer.pair)
    near_m, far_m = range_m = depth_range(nearest_m)
    images = {
        "Colour": rgb,
        "Before: nearest neighbour": colorize(nearest_m, range_m),
        "After: DCTNet": colorize(answer.depth_m, range_m),
    }
    pictures = [Picture.of_image(image, caption) for caption, image in images.items()]
    detail = busiest_window(np.abs(answer.depth_m - nearest_m) > 0.05 * nearest_m)
    pictures += [
        Picture.of_image(image[detail].repeat(4, 0).repeat(4, 1), f"{caption}, enlarged")
        for caption, image in images.items()
    ]
    blocks: list[str | Gallery] = [
        f"Frame {answer.name}. Colours span {near_m:.2f} to {far_m:.2f} m; black is unknown.",
        Gallery(pictures),
    ]
    if answer.truth_m is None:
        edges = {"Before": nearest_m, "After": answer.depth_m}
        pictures = [
            Picture.of_image(edge_picture(rgb, depth_m), f"{when}: the edges of depth, on colour")
            for when, depth_m in edges.items()
        ]
        blocks.append(Gallery(pictures, columns=2))
    return blocks


def faults(answer: Answer) -> list[str | Gallery]:
    """The error maps of a frame or, without truth, its depth."""
    depths = {"Nearest": baselines.nearest(answer.pair), "DCTNet": answer.depth_m}
    pictures = [Picture.of_image(answer.pair.rgb, "Colour")]
    truth_m = answer.truth_m
    if truth_m is None:
        range_m = depth_range(depths["Nearest"])
        for name, depth_m in depths.items():
            caption = f"{name}: {coverage(depth_m)['coverage_pct']:.1f} % answered"
            pictures.append(Picture.of_image(colorize(depth_m, range_m), caption))
        return [f"Frame {answer.name}.", Gallery(pictures)]
    largest_m = ERROR_SCALE * float(np.median(truth_m[is_known(truth_m)]))
    for name, depth_m in depths.items():
        caption = f"{name}: RMSE {score(depth_m, truth_m)['rmse_mm']:.1f} mm"
        pictures.append(Picture.of_image(error_picture(depth_m, truth_m, largest_m), caption))
    return [
        f"Frame {answer.name}. Purple is no error, yellow is {1000 * largest_m:.0f} mm or more, "
        "and black has no truth.",
        Gallery(pictures),
    ]


def busiest_window(marks: NDArray[np.bool_]) -> tuple[slice, slice]:
    """The window, a quarter of the image each way, that holds the most marks."""
    height, width = (max(side // 4, 1) for side in marks.shape)
    windows = (
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, marks.shape[0] - height + 1, -(-height // 2))
        for left in range(0, marks.shape[1] - width + 1, -(-width // 2))
    )
    return max(windows, key=lambda window: np.count_nonzero(marks[window]))
