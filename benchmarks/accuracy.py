"""Measures a model against sensor defects, bad colour and the cases that a planner cares about.

    python benchmarks/accuracy.py [--scenes FOLDER] [--model M] [--json FILE]

FOLDER holds <name>/rgb.png and <name>/truth.png. Without it, the scenes are procedural ones that
no training run sees. Errors are MAE over the MAE of repeating the nearest measurement.
"""

import copy
import json
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer

from dctnet_ros import Upsampler
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.registration.holes import fill_nearest
from dctnet_ros.simulation.fields import Image
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.tools.evaluate import baselines, metrics

Scene = tuple[Image, Image]
Figures = dict[str, float]

GAINS = (0, 0.5, 1, 1.5, 2, 3, 4)
MAGNIFICATIONS = (1, 1.2, 2, 2.7, 4, 7.5, 12, 16)
POINT_SAMPLES = Sensor(footprint=0, noise=0.004, edge_dropout=0, patch_dropout=0, speckle_dropout=0)
DEFECTS = {
    "grown": replace(POINT_SAMPLES, grown=1),
    "blurred": replace(POINT_SAMPLES, blur=1),
    "ragged": replace(POINT_SAMPLES, ragged=0.6),
    "correlated noise": replace(POINT_SAMPLES, correlated_noise=0.01),
}
COLOURS: dict[str, Callable[[Image], Image]] = {
    "good": lambda rgb: rgb,
    "dark": lambda rgb: _noisy(rgb * 0.03),
    "blown out": lambda rgb: _noisy(rgb * 6.0),
    "2 px out of line": lambda rgb: np.roll(rgb, 8, 1),
    "3 px out of line": lambda rgb: np.roll(rgb, (8, 9), (0, 1)),
}


def _noisy(rgb: Image) -> Image:
    return np.random.default_rng(0).normal(rgb, 2).clip(0, 255).astype(np.uint8)


def load_scenes(folder: Path | None) -> list[Scene]:
    if folder is None:
        return [draw_scene(np.random.default_rng([3, seed]), 384) for seed in range(8)]
    cases = sorted(path.parent for path in folder.glob("*/truth.png"))
    return [(read_color(case / "rgb.png"), read_depth(case / "truth.png")) for case in cases]


def against_nearest(
    upsample: Upsampler,
    scenes: list[Scene],
    sensor: Sensor,
    gain: float = 1,
    colour: str = "good",
    distance: float = 1,
) -> float:
    ours = nearest = 0.0
    for seed, (rgb, truth_m) in enumerate(scenes):
        truth_m = truth_m * np.float32(distance)
        depth_m = sensor.measure(fill_nearest(truth_m), np.random.default_rng(seed))
        prepared = upsample.prepare(COLOURS[colour](rgb), depth_m)
        ours += metrics.score(upsample.refine(prepared, gain).depth_m, truth_m)["mae_mm"]
        nearest += metrics.score(baselines.nearest(prepared.pair), truth_m)["mae_mm"]
    return ours / nearest


def flicker_mm(upsample: Upsampler, scenes: list[Scene]) -> Figures:
    """The mean change between two frames of a still scene, with fresh noise and holes."""
    changes = metrics.MeanScores()
    for seed, (rgb, truth_m) in enumerate(scenes):
        rng, frames = np.random.default_rng(seed), []
        for _ in range(2):
            colour = rng.normal(rgb, 2).clip(0, 255).astype(np.uint8)
            prepared = upsample.prepare(colour, Sensor().measure(fill_nearest(truth_m), rng))
            ours_m = fill_nearest(upsample.refine(prepared).depth_m)
            frames.append({"dctnet": ours_m, "smoother": baselines.smoother(prepared.pair)})
        changes.add({k: 1e3 * float(np.abs(v - frames[1][k]).mean()) for k, v in frames[0].items()})
    return changes.result()


def _stripes(height: int, width: int) -> Image:
    rows, columns = np.indices((height, width))
    return np.repeat(((rows // 14 + columns // 9) % 2 * 215 + 20).astype(np.uint8)[..., None], 3, 2)


def floor_kept_pct(upsample: Upsampler, magnification: int, focal_px: float = 520) -> float:
    """Of a floor at 2–6 m, seen from 0.2 m above it, the share that is answered within 5 %."""
    below_horizon = (np.arange(480, dtype=np.float32) - 239.5).clip(1e-3)
    truth_m = np.tile(np.minimum(focal_px * 0.2 / below_horizon, 8)[:, None], (1, 640))
    sensor = replace(POINT_SAMPLES, magnification=magnification, footprint=1, return_falloff=0)
    depth_m = sensor.measure(truth_m, np.random.default_rng(0))
    answer_m = upsample(_noisy(np.full((480, 640, 3), 120)), depth_m).depth_m
    floor = (truth_m >= 2) & (truth_m <= 6)
    return 100 * float((np.abs(answer_m / truth_m - 1) < 0.05)[floor].mean())


def thin_obstacle_kept_pct(upsample: Upsampler, magnification: int, gain: float) -> float:
    """A pole one sensor pixel wide that colour doesn't show: the worst of several cases."""
    rng, shares = np.random.default_rng(0), []
    rows = np.arange(40)
    for rgb in (
        _noisy(np.full((40 * magnification,) * 2 + (3,), 120)),
        _stripes(*(40 * magnification,) * 2),
    ):
        for pole_m in (1.0, 2.0, 2.7):
            for columns in (np.full(40, 20), np.full(40, 13), 10 + rows // 2):
                depth_m = np.full((40, 40), 3, np.float32)
                depth_m[rows, columns] = pole_m
                depth_m *= rng.normal(1, 0.004, depth_m.shape).astype(np.float32)
                on_pole = (
                    np.abs(upsample(rgb, depth_m, lambda_gain=gain).depth_m / pole_m - 1) < 0.03
                )
                shares.append(on_pole.any(1).mean())
    return 100 * float(min(shares))


def wall_relief(upsample: Upsampler, gain: float) -> float:
    """On a flat, strongly patterned wall, the output's deviation over the input's."""
    depth_m = np.random.default_rng(0).normal(2, 0.008, (120, 160)).astype(np.float32)
    return float(np.nanstd(upsample(_stripes(480, 640), depth_m, lambda_gain=gain).depth_m) / 0.008)


def plane_error_deg(upsample: Upsampler, magnification: float, focal_px: float = 520) -> float:
    """The median error of the normals on a perfect, slanted plane."""
    normal = np.array([0.6, 0.5, 1.0])

    def rays(height: int, width: int) -> Image:
        rows, columns = np.indices((height, width)) + 0.5
        across, down = (columns / width - 0.5) * 640, (rows / height - 0.5) * 480
        return np.dstack([across / focal_px, down / focal_px, np.ones_like(down)])

    depth_m = 2 / (rays(round(480 / magnification), round(640 / magnification)) @ normal)
    answer_m = upsample(_noisy(np.full((480, 640, 3), 120)), depth_m.astype(np.float32)).depth_m
    points = rays(480, 640) * answer_m[..., None]
    found = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
    cosine = np.abs(found @ normal) / np.linalg.norm(found, axis=2) / np.linalg.norm(normal)
    return float(np.degrees(np.arccos(np.nanmedian(cosine).clip(0, 1))))


def confidence(upsample: Upsampler, scenes: list[Scene]) -> Figures:
    """How well confidence finds the answers that are over 2 % wrong, in per cent."""
    claimed, is_right = [], []
    for seed, (rgb, truth_m) in enumerate(scenes):
        result = upsample(rgb, Sensor().measure(fill_nearest(truth_m), np.random.default_rng(seed)))
        error = np.abs(result.depth_m / truth_m - 1)
        claimed.append(result.confidence[np.isfinite(error)])
        is_right.append(error[np.isfinite(error)] <= 0.02)
    stated, right = np.concatenate(claimed), np.concatenate(is_right)
    least = np.argsort(stated)[: len(stated) // 20]
    figures = {"wrong answers in the least confident 5 %": (~right[least]).sum() / (~right).sum()}
    for low, high in pairwise((0, 0.5, 0.8, 0.95, 1)):
        if (band := (stated > low) & (stated <= high)).any():
            figures[f"{low}–{high}: stated"] = stated[band].mean()
            figures[f"{low}–{high}: right"] = right[band].mean()
    return {name: 100 * float(share) for name, share in figures.items()}


def halved_frames(upsample: Upsampler) -> dict[str, Figures]:
    """On procedural scenes that are large enough for a CPU to halve them."""
    scenes = [draw_scene(np.random.default_rng([4, seed]), 800) for seed in range(4)]
    in_full = copy.copy(upsample)
    in_full.full_detail = True
    sensors = {"point samples": POINT_SAMPLES, "mixed pixels": Sensor(), "grown": DEFECTS["grown"]}
    return {
        f"large frames, {way}": {
            f"{name} ×{m}": against_nearest(method, scenes, replace(sensor, magnification=m))
            for name, sensor in sensors.items()
            for m in (1.2, 1.8)
        }
        for way, method in (("halved", upsample), ("full detail", in_full))
    }


def measure(upsample: Upsampler, scenes: list[Scene]) -> dict[str, Figures]:
    def by_gain(sensor: Sensor, colour: str = "good") -> Figures:
        return {f"gain {g}": against_nearest(upsample, scenes, sensor, g, colour) for g in GAINS}

    return {
        "magnification": {
            f"×{m}": against_nearest(upsample, scenes, replace(POINT_SAMPLES, magnification=m))
            for m in MAGNIFICATIONS
        },
        "plane normals deg": {f"×{m}": plane_error_deg(upsample, m) for m in MAGNIFICATIONS},
        **halved_frames(upsample),
        "confidence %": confidence(upsample, scenes),
        **{f"sensor {name}": by_gain(sensor) for name, sensor in DEFECTS.items()},
        **{f"colour {name}": by_gain(Sensor(), name) for name in COLOURS},
        "distance": {
            f"×{d}": against_nearest(upsample, scenes, Sensor(), distance=d) for d in (0.05, 1, 15)
        },
        "flicker mm": flicker_mm(upsample, scenes),
        "floor kept %": {f"×{m}": floor_kept_pct(upsample, m) for m in (1, 2, 4, 8)},
        "thin obstacle kept %": {
            f"×{m} gain {g}": thin_obstacle_kept_pct(upsample, m, g)
            for m in (1, 2, 4, 8)
            for g in (1, 4)
        },
        "wall relief": {f"gain {g}": wall_relief(upsample, g) for g in (1, 4)},
    }


def main(
    scenes: Path | None = None,
    model: str = "default",
    json_file: Path | None = typer.Option(None, "--json"),  # noqa: B008
) -> None:
    results = measure(Upsampler(model), load_scenes(scenes))
    results = {row: {k: round(v, 3) for k, v in cells.items()} for row, cells in results.items()}
    for row, cells in results.items():
        print(f"{row:26}", "  ".join(f"{name}: {value}" for name, value in cells.items()))
    if json_file:
        json_file.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    typer.run(main)
