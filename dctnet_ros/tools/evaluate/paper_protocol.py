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
from dctnet_ros.registration.holes import Depth
from dctnet_ros.upsampler import Upsampler

MAX_SCALE = 16
GREY_LEVELS_AS_M = (1.0, 3.0)
"""Our models take metres, so the input's range of grey levels is laid over this one."""

_SUFFIXES = {".png", ".jpg", ".npy"}


class Storage(NamedTuple):
    """How one of the test sets stores depth, and how it is scored."""

    unit: str
    stored_per_value: float
    units_per_value: float
    border_px: int


GREY = Storage("grey levels", 1, 1, 0)  # Middlebury and Lu
MILLIMETRES = Storage("cm", 1000, 100, 0)  # RGB-D-D
METRES = Storage("cm", 1, 100, 6)  # NYU v2


@dataclass(frozen=True)
class Case:
    """Depth is in metres, or in grey levels."""

    kind: Storage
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
        case = _read_case(scale, *files)
        errors[files[1].name] = _rmse(restore(case), case)
        bicubic_errors.append(_rmse(_bicubic(case.reduced, case.truth.shape), case))
    return {
        "protocol": "paper",
        "model": str(model),
        "scale": scale,
        "unit": case.kind.unit,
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


def _read_case(scale: int, rgb_file: Path, truth_file: Path, *sensor_file: Path) -> Case:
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
    return Case(kind, rgb[crop], truth[crop], reduced)


def _read_depth(file: Path) -> tuple[Storage, Depth]:
    if file.suffix == ".npy":
        kind, stored = METRES, np.load(file)
    else:
        stored = np.asarray(Image.open(file))
        kind = GREY if stored.dtype == np.uint8 else MILLIMETRES
    return kind, stored.astype(np.float32) / np.float32(kind.stored_per_value)


def _bicubic(depth: Depth, shape: tuple[int, ...]) -> Depth:
    """Pillow's, which is antialiased. OpenCV's cubic is another filter."""
    return np.array(Image.fromarray(depth).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _rmse(restored: Depth, case: Case) -> float:
    border, (height, width) = case.kind.border_px, case.truth.shape
    error = (restored - case.truth)[border : height - border, border : width - border]
    return case.kind.units_per_value * float(np.sqrt(np.mean(np.square(error, dtype=np.float64))))


def _restorer(weights: Path, backend: str, lambda_gain: float) -> Callable[[Case], Depth]:
    if weights.suffix != GRAPH_SUFFIX and weights not in map(resolve, SHIPPED_MODELS):
        from dctnet_ros.model.paper import PaperDctnet
        from dctnet_ros.model.weights import load_network

        network = load_network(weights)
        if isinstance(network, PaperDctnet):
            return lambda case: _as_published(network, case, lambda_gain)
    upsample = Upsampler(weights, backend, dense=True)
    return lambda case: _from_the_input_alone(upsample, case, lambda_gain)


def _as_published(network: Any, case: Case, lambda_gain: float) -> Depth:
    """Normalised by the truth's range, which a robot doesn't have."""
    import torch

    low, span = case.truth.min(), _span(case.truth)
    depth = torch.from_numpy(_bicubic((case.reduced - low) / span, case.truth.shape))
    rgb = torch.from_numpy(case.rgb).permute(2, 0, 1) / 255
    network.to(memory_format=torch.channels_last)  # Faster on a CPU.
    restored = network.upsample_normalised(depth[None, None], rgb[None], lambda_gain)
    return np.asarray(restored[0, 0].clamp(0, 1).numpy() * span + low)


def _from_the_input_alone(upsample: Upsampler, case: Case, lambda_gain: float) -> Depth:
    if case.kind is not GREY:
        return upsample(case.rgb, case.reduced, lambda_gain=lambda_gain).depth_m
    nearest_m, farthest_m = GREY_LEVELS_AS_M
    low, levels_per_m = case.reduced.min(), _span(case.reduced) / (farthest_m - nearest_m)
    reduced_m = ((case.reduced - low) / levels_per_m + nearest_m).astype(np.float32)
    restored_m = upsample(case.rgb, reduced_m, lambda_gain=lambda_gain).depth_m
    return np.asarray(np.clip((restored_m - nearest_m) * levels_per_m + low, 0, 255))


def _span(depth: Depth) -> float:
    return float(np.ptp(depth)) or 1.0
