"""Pictures that show how the methods differ on one frame. Unknown pixels are black."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib import colormaps, colors
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.camera.lens import pixel_grid
from dctnet_ros.camera.preview import depth_range
from dctnet_ros.registration.holes import Depth, fill_nearest
from dctnet_ros.tools.evaluate import baselines, metrics
from dctnet_ros.tools.evaluate.figures import METHODS
from dctnet_ros.tools.evaluate.flatness import Box, facing, lens_of, rays_of
from dctnet_ros.tools.evaluate.scorecard import OURS, Comparison, Scorecard
from dctnet_ros.tools.report import ColorBar, Gallery, Picture, Section

Rgb = NDArray[np.uint8]
Images = Mapping[str, NDArray[np.floating]]
"""By caption."""

_SHOWN = ("nearest", "bilateral", "smoother", OURS)
_LIGHT = np.array([0.3, 0.5, 0.81], np.float32)  # From above the camera's left.
_AMBIENT = 0.12
_PATCH_COLOR, _DETAIL_COLOR, _EDGE_COLOR = (0, 255, 0), (255, 255, 0), (255, 0, 255)
_ERROR_SHARE = 0.05  # Of the scene's median depth.
_MOST_CLOUD_POINTS = 40_000


class Scale(NamedTuple):
    """Values as colours."""

    title: str
    colormap: str
    low: float
    high: float
    is_logarithmic: bool = False

    @classmethod
    def of_depth(cls, depth_m: Depth) -> "Scale":
        return cls("Depth, in metres", "turbo_r", *depth_range(depth_m), is_logarithmic=True)

    @classmethod
    def signed(cls, title: str, values_mm: NDArray[np.floating], percentile: float) -> "Scale":
        sizes_mm = np.abs(values_mm[np.isfinite(values_mm)])
        most_mm = max(float(np.percentile(sizes_mm, percentile)) if sizes_mm.size else 0, 1)
        return cls(f"{title}, in millimetres. Red is nearer.", "RdBu", -most_mm, most_mm)

    def gallery(self, images: Images, *first: Picture) -> Gallery:
        """One row of pictures over a colour bar."""
        colormap = colormaps[self.colormap].with_extremes(bad="black")
        norm = (colors.LogNorm if self.is_logarithmic else colors.Normalize)(self.low, self.high)
        pictures = list(first)
        for caption, values in images.items():
            rgba = colormap(norm(np.ma.masked_invalid(values)), bytes=True)
            pictures.append(Picture.of_image(rgba[..., :3], caption))
        stops = [colors.to_hex(color) for color in colormap(np.linspace(0, 1, 17))]
        ticks = [f"{float(f'{tick:.3g}'):g}" for tick in norm.inverse(np.linspace(0, 1, 5))]
        return Gallery(pictures, len(pictures), ColorBar(self.title, stops, ticks))


def sections(example: Comparison) -> list[Section]:
    """The overview first."""
    nearest_m, ours_m = example.depths_m["nearest"], example.depths_m[OURS]
    depths_m = {METHODS[name]: example.depths_m[name] for name in _SHOWN}
    height, width = nearest_m.shape
    rays = rays_of(lens_of(example.pair), pixel_grid(width, height)).astype(np.float32)
    detail = busiest_box(metrics.outlines(nearest_m) > 0)
    marked = example.pair.rgb.copy()
    for box, color in [
        *((each.box, _PATCH_COLOR) for each in example.patches),
        (detail, _DETAIL_COLOR),
    ]:
        cv2.rectangle(marked, box[:2], box[2:], color, max(width // 320, 1))
    before_and_after = {"Before: nearest neighbour": nearest_m, "After: DCTNet": ours_m}
    shaded = [Picture.of_image(shading(rays, each), name) for name, each in depths_m.items()]
    overview: list[str | Gallery] = [
        f"Frame {example.loaded.frame.name}. Black is unknown. The green boxes are the flat "
        "surfaces that were scored, and the yellow box is enlarged further down.",
        Scale.of_depth(nearest_m).gallery(before_and_after, Picture.of_image(marked, "Colour")),
    ]
    lit = "Each surface is lit from the upper left, so noise and steps show as grain."
    return [
        Section("Before and after", overview),
        Section("Shaded surfaces", [lit, Gallery(shaded, 2)]),
        *_flat_surface(example, depths_m, rays),
        _edges(example.pair.rgb, depths_m, rays, detail),
        _difference(example),
    ]


def worst_frames(card: Scorecard) -> Section:
    blocks: list[str | Gallery] = []
    has_truth = False
    for answer in card.worst:
        pair, truth_m = card.register(*answer.loaded.inputs), answer.loaded.truth_m
        depths_m = {"Nearest": baselines.nearest(pair), "DCTNet": answer.depth_m}
        color = Picture.of_image(pair.rgb, f"Frame {answer.loaded.frame.name}")
        if has_truth := truth_m is not None:
            blocks.append(_errors(depths_m, truth_m, color))
        else:
            images = {
                f"{k}: {100 * is_known(v).mean():.1f} % answered": v for k, v in depths_m.items()
            }
            blocks.append(Scale.of_depth(depths_m["Nearest"]).gallery(images, color))
    return Section("The largest errors" if has_truth else "The least coverage", blocks)


def shading(rays: NDArray[np.floating], depth_m: Depth) -> Rgb:
    known_m = np.where(is_known(depth_m), depth_m, np.float32(np.nan))
    points = np.array([np.pad(rays[..., axis] * known_m, 1, mode="edge") for axis in range(3)])
    across = points[:, 1:-1, 2:] - points[:, 1:-1, :-2]
    lit = facing(across, points[:, 2:, 1:-1] - points[:, :-2, 1:-1], _LIGHT)
    grey = 255 * np.nan_to_num(_AMBIENT + (1 - _AMBIENT) * ((1 + lit) / 2) ** 2)
    return np.asarray(cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB))


def edge_picture(rgb: Rgb, depth_m: Depth) -> Rgb:
    """The colour image, with the edges of depth drawn on it in magenta."""
    picture, side = rgb.copy(), max(rgb.shape[1] // 400, 1)
    picture[cv2.dilate(metrics.outlines(depth_m), np.ones((side, side), np.uint8)) > 0] = (
        _EDGE_COLOR
    )
    return picture


def busiest_box(marks: NDArray[np.bool_]) -> Box:
    """The box, a quarter of the image each way, that holds the most marks."""
    height, width = (max(side // 4, 1) for side in marks.shape)
    boxes = (
        Box(left, top, left + width, top + height)
        for top in range(0, marks.shape[0] - height + 1, -(-height // 2))
        for left in range(0, marks.shape[1] - width + 1, -(-width // 2))
    )
    return max(boxes, key=lambda box: np.count_nonzero(marks[box.window]))


def _flat_surface(example: Comparison, depths_m: dict[str, Depth], rays: Depth) -> list[Section]:
    for patch in example.patches[:1]:
        window, reliefs_mm = patch.box.window, {}
        for name, depth_m in depths_m.items():
            if plane := patch.plane(depth_m):
                away = plane.normal * np.sign(plane.normal @ plane.centre_m)
                points_m = rays[window] * depth_m[window][..., None] - plane.centre_m
                reliefs_mm[f"{name}: {1e3 * plane.rms_m:.1f} mm RMS"] = 1e3 * points_m @ away
        scale = Scale.signed("Distance from the plane", next(iter(reliefs_mm.values())), 98)
        text = "One of the green boxes, enlarged. A perfectly flat result would be white."
        return [Section("A flat surface", [text, scale.gallery(reliefs_mm)])]
    return []


def _edges(rgb: Rgb, depths_m: dict[str, Depth], rays: Depth, box: Box) -> Section:
    zoomed_m = {name: depth_m[box.window] for name, depth_m in depths_m.items()}
    scale = Scale.of_depth(zoomed_m[METHODS["nearest"]])
    color, rays = rgb[box.window], rays[box.window]
    outlined = [Picture.of_image(edge_picture(color, v), k) for k, v in zoomed_m.items()]
    blocks: list[str | Gallery] = [
        "The yellow box, enlarged, with a range of colours of its own.",
        scale.gallery(zoomed_m),
        "The edges of depth, in magenta, should lie on the outlines of objects.",
        Gallery(outlined, len(outlined)),
        "The same points, seen from the side.",
        Gallery([_side_views(rays, zoomed_m, scale)], 1),
    ]
    return Section("Edges", blocks)


def _side_views(rays: Depth, depths_m: dict[str, Depth], scale: Scale) -> Picture:
    step = 1 + int((rays[..., 0].size / _MOST_CLOUD_POINTS) ** 0.5)
    slack_m = (scale.high - scale.low) / 10
    figure = Figure((3 * len(depths_m), 2.6))
    views = figure.subplots(1, len(depths_m), sharex=True, sharey=True)
    for axes, (name, whole_m) in zip(views, depths_m.items(), strict=True):
        depth_m = whole_m[::step, ::step].ravel()
        depth_m = np.where(
            abs(depth_m.clip(scale.low, scale.high) - depth_m) < slack_m, depth_m, np.nan
        )
        axes.plot(depth_m, -rays[::step, ::step, 1].ravel() * depth_m, "k.", ms=1.2, mew=0)
        axes.set(title=name, xlabel="Depth (m)")
    views[0].set_ylabel("Height (m)")
    return Picture.of_figure(figure, "Trails between two surfaces are flying points")


def _difference(example: Comparison) -> Section:
    nearest_m, ours_m = example.depths_m["nearest"], example.depths_m[OURS]
    change_mm = 1e3 * (ours_m - nearest_m)
    answered = np.dstack(
        [is_known(nearest_m), is_known(ours_m), is_known(nearest_m) & is_known(ours_m)]
    )
    caption = "Green was filled in, and red was withdrawn"
    coverage = Picture.of_image(answered.astype(np.uint8) * np.uint8(230), caption)
    scale = Scale.signed("DCTNet minus nearest neighbour", change_mm, 90)
    blocks = [scale.gallery({"The change in depth": change_mm}, coverage)]
    if (truth_m := example.loaded.truth_m) is not None and is_known(truth_m).any():
        blocks.append(_errors({METHODS[name]: example.depths_m[name] for name in _SHOWN}, truth_m))
    return Section("What changed", blocks)


def _errors(depths_m: dict[str, Depth], truth_m: Depth, *first: Picture) -> Gallery:
    """As they are scored: an unknown answer takes the nearest known one."""
    errors_mm = {}
    for name, depth_m in depths_m.items():
        filled_m = np.nan_to_num(fill_nearest(resample(depth_m, truth_m.shape)))
        caption = f"{name}: RMSE {metrics.score(depth_m, truth_m)['rmse_mm']:.1f} mm"
        errors_mm[caption] = np.where(is_known(truth_m), 1e3 * np.abs(filled_m - truth_m), np.nan)
    most_mm = 1e3 * _ERROR_SHARE * float(np.median(truth_m[is_known(truth_m)]))
    scale = Scale("Error, in millimetres. Black has no truth.", "viridis", 0, most_mm)
    return scale.gallery(errors_mm, *first)
