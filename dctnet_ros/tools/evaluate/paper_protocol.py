"""The paper's benchmark: restore true depth from its bicubic reduction, and report the RMSE."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from dctnet_ros.errors import InputError
from dctnet_ros.model.catalog import GRAPH_SUFFIX, SHIPPED_MODELS, resolve
from dctnet_ros.upsampler import Upsampler

MAX_SCALE = 16
GREY_LEVELS_AS_M = (1.0, 3.0)
"""Our models take metres, so the input's range of grey levels is laid over this one."""

_SUFFIXES = {".png", ".jpg", ".npy"}

Depth = NDArray[np.float32]


class Kind(NamedTuple):
    """How one of the test sets stores depth, and how it is scored."""

    unit: str
    stored_per_value: float
    units_per_value: float
    border_px: int


GREY = Kind("grey levels", 1, 1, 0)  # Middlebury and Lu
MILLIMETRES = Kind("cm", 1000, 100, 0)  # RGB-D-D
METRES = Kind("cm", 1, 100, 6)  # NYU v2


@dataclass(frozen=True)
class Sample:
    """Depth is in metres, or in grey levels."""

    kind: Kind
    rgb: NDArray[np.uint8]
    truth: Depth
    reduced: Depth


def evaluate_paper_protocol(
    folder: Path,
    scale: int,
    model: str | Path = "default",
    backend: str = "auto",
    lambda_gain: float = 1.0,
) -> dict[str, Any]:
    """The figures for a folder with RGB/ and Depth/. A DepthLR/ replaces the reduction."""
    if not 1 <= scale <= MAX_SCALE:
        raise InputError(f"the scale must be from 1 to {MAX_SCALE}, not {scale}")
    pairs = _paired_files(folder)
    restore = _restorer(resolve(model), backend, lambda_gain)
    errors, bicubic_errors = {}, []
    for files in tqdm(pairs, unit="image", leave=False, disable=None):
        sample = _read_sample(scale, *files)
        errors[files[1].name] = _rmse(restore(sample), sample)
        bicubic_errors.append(_rmse(_bicubic(sample.reduced, sample.truth.shape), sample))
    return {
        "protocol": "paper",
        "model": str(model),
        "scale": scale,
        "unit": sample.kind.unit,
        "rmse": fmean(errors.values()),
        "bicubic_rmse": fmean(bicubic_errors),
        "per_image": errors,
    }


def _paired_files(folder: Path) -> list[tuple[Path, ...]]:
    """Files pair by sorted order: their names don't match in every set."""
    names = ["RGB", "Depth", *(["DepthLR"] if (folder / "DepthLR").is_dir() else [])]
    columns = [
        sorted(file for file in (folder / name).glob("[!.]*") if file.suffix.lower() in _SUFFIXES)
        for name in names
    ]
    if not columns[0] or len({len(files) for files in columns}) > 1:
        found = ", ".join(
            f"{len(files)} in {name}/" for name, files in zip(names, columns, strict=True)
        )
        raise InputError(f"{folder} is not one of the paper's test sets: its images are {found}")
    return list(zip(*columns, strict=True))


def _read_sample(scale: int, rgb_file: Path, truth_file: Path, *sensor_file: Path) -> Sample:
    rgb = np.array(Image.open(rgb_file).convert("RGB"))
    kind, truth = _read_depth(truth_file)
    if truth.shape != rgb.shape[:2] or min(truth.shape) < 2 * MAX_SCALE:
        raise InputError(
            f"{truth_file} must have the size of {rgb_file}, and {2 * MAX_SCALE} pixels a side"
        )
    rows, columns = (side // scale for side in truth.shape)
    crop = np.s_[: rows * scale, : columns * scale]
    reduced = (
        _read_depth(*sensor_file)[1] if sensor_file else _bicubic(truth[crop], (rows, columns))
    )
    return Sample(kind, rgb[crop], truth[crop], reduced)


def _read_depth(file: Path) -> tuple[Kind, Depth]:
    if file.suffix == ".npy":
        kind, stored = METRES, np.load(file)
    else:
        stored = np.asarray(Image.open(file))
        kind = GREY if stored.dtype == np.uint8 else MILLIMETRES
    return kind, stored.astype(np.float32) / np.float32(kind.stored_per_value)


def _bicubic(depth: Depth, shape: tuple[int, ...]) -> Depth:
    """Pillow's, which is antialiased. OpenCV's cubic is another filter."""
    return np.array(Image.fromarray(depth).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _rmse(restored: Depth, sample: Sample) -> float:
    border, (height, width) = sample.kind.border_px, sample.truth.shape
    error = (restored - sample.truth)[border : height - border, border : width - border]
    return sample.kind.units_per_value * float(np.sqrt(np.mean(np.square(error, dtype=np.float64))))


def _restorer(weights: Path, backend: str, lambda_gain: float) -> Callable[[Sample], Depth]:
    if weights.suffix != GRAPH_SUFFIX and weights not in map(resolve, SHIPPED_MODELS):
        from dctnet_ros.model.paper import PaperDctnet
        from dctnet_ros.model.weights import load_network

        network = load_network(weights)
        if isinstance(network, PaperDctnet):
            return lambda sample: _as_published(network, sample, lambda_gain)
    upsample = Upsampler(weights, backend, dense=True)
    return lambda sample: _from_the_input_alone(upsample, sample, lambda_gain)


def _as_published(network: Any, sample: Sample, lambda_gain: float) -> Depth:
    """Normalised by the truth's range, which a robot doesn't have."""
    import torch

    low, span = sample.truth.min(), _span(sample.truth)
    depth = torch.from_numpy(_bicubic((sample.reduced - low) / span, sample.truth.shape))
    rgb = torch.from_numpy(sample.rgb).permute(2, 0, 1) / 255
    network.to(memory_format=torch.channels_last)  # Faster on a CPU.
    restored = network.upsample_normalised(depth[None, None], rgb[None], lambda_gain)
    return np.asarray(restored[0, 0].clamp(0, 1).numpy() * span + low)


def _from_the_input_alone(upsample: Upsampler, sample: Sample, lambda_gain: float) -> Depth:
    if sample.kind is not GREY:
        return upsample(sample.rgb, sample.reduced, lambda_gain=lambda_gain).depth_m
    nearest_m, farthest_m = GREY_LEVELS_AS_M
    low, levels_per_m = sample.reduced.min(), _span(sample.reduced) / (farthest_m - nearest_m)
    reduced_m = ((sample.reduced - low) / levels_per_m + nearest_m).astype(np.float32)
    restored_m = upsample(sample.rgb, reduced_m, lambda_gain=lambda_gain).depth_m
    return np.asarray(np.clip((restored_m - nearest_m) * levels_per_m + low, 0, 255))


def _span(depth: Depth) -> float:
    return float(np.ptp(depth)) or 1.0
