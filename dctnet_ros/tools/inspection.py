"""A picture of what the network does with one pair."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.network import Network
from dctnet_ros.model.signature import GraphInputs
from dctnet_ros.model.weights import load_network
from dctnet_ros.registration.holes import Depth
from dctnet_ros.runtime.backend import Size, as_feeds
from dctnet_ros.runtime.inference import frame_inputs
from dctnet_ros.runtime.torch_backend import eager_runner
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs

Maps = dict[str, NDArray[np.float32]]

COLUMNS = 4


def _inner_maps(network: Network, inputs: GraphInputs) -> Maps:
    """The attention's weights, and the strength of the shared and the private features."""
    maps: dict[str, Tensor] = {}

    def keep_features(_module: object, _inputs: object, branches: tuple[Tensor, Tensor]) -> None:
        for branch, features in zip(("Depth", "Colour"), branches, strict=True):
            for part, half in zip(("shared", "private"), features.chunk(2, 1), strict=True):
                maps[f"{branch}: {part} features"] = half

    network.get_submodule("scfe").register_forward_hook(keep_features)
    attention = network.get_submodule("gesa")
    attention.register_forward_hook(lambda *call: maps.update({"Edge attention": call[-1].abs()}))
    size = Size(*inputs.depth_m.shape[::-1]).padded(network.size_multiple)
    eager_runner(network, "cpu")(as_feeds(inputs, size))
    return {title: torch.mean(channels[0], 0).numpy() for title, channels in maps.items()}


def draw_insides(settings: Settings, frame: Inputs, truth_m: Depth | None, out: Path) -> None:
    upsample = settings.upsampler()
    prepared = upsample.prepare(*frame)
    depth_m, sensor_m = (
        upsample.refine(prepared, settings.lambda_gain).depth_m,
        prepared.pair.depth_m,
    )
    title, reference_m = ("Change", sensor_m) if truth_m is None else ("Error", truth_m)
    error_mm = 1e3 * np.abs(resample(depth_m, reference_m.shape) - reference_m)
    maps = {f"{title}, mm": np.where(is_known(reference_m), error_mm, np.nan)}
    network = load_network(resolve(settings.model))
    inputs = frame_inputs(
        network.contract(), prepared.pair, prepared.filled, settings.lambda_gain, dense=False
    )
    maps |= _inner_maps(network, inputs)

    range_m = depth_range(sensor_m)
    pictures = {
        "Colour": prepared.pair.rgb,
        "Sensor": colorize(sensor_m, range_m),
        "Output": colorize(depth_m, range_m),
    }
    rows = -(-(len(pictures) + len(maps)) // COLUMNS)
    aspect = depth_m.shape[0] / depth_m.shape[1]
    figure = Figure((4.5 * COLUMNS, rows * (4 * min(aspect, 2) + 0.5)), layout="constrained")
    for place, (title, image) in enumerate((pictures | maps).items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, place, title=title, xticks=[], yticks=[])
        if title in pictures:
            axes.imshow(image)
        else:
            brightest = np.percentile(np.nan_to_num(image), 99)
            figure.colorbar(axes.imshow(image, vmax=brightest), shrink=0.8)
    figure.savefig(out, dpi=100)
