"""Measures what following the camera's motion gains: the stamps' gap, fusion and self-alignment.

    python benchmarks/motion.py [--model M] [--json FILE]

Two scenes with exact truth go through a simulated 160×120 sensor beside a 640×480 camera.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import typer

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.camera.lens import Camera
from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import MotorcycleScene, demo_rig
from dctnet_ros.simulation.moving_scene import MovingScene, Shot, Sway, furnished_room, unit_z_rays
from dctnet_ros.tools.evaluate.metrics import score
from dctnet_ros.tools.report import Table, write_json

RATE_HZ = 30
FRAMES, SCORED = 20, 10
ALIGNING_FRAMES = 4 * RATE_HZ
GAP_S = 0.014
ERROR_DEG = 0.45, -0.45, 0.4

COLOR = Camera(640, 480, (525, 0, 319.5, 0, 525, 239.5, 0, 0, 1))
ROOM_RIG = Calibration(COLOR.scaled(160, 120), COLOR, np.eye(3), (-0.032, 0, 0))
MOTORCYCLE_RIG = demo_rig((640, 480), (160, 120))

Scene = MovingScene | MotorcycleScene


def room(deg_s: float) -> MovingScene:
    return MovingScene(ROOM_RIG, furnished_room(np.random.default_rng(0)), Sway(deg_s, 15))


def film(scene: Scene, frames: int, depth_age_s: float = 0.0) -> list[Shot]:
    rng = np.random.default_rng(0)
    return [scene.shot(index / RATE_HZ, rng, depth_age_s) for index in range(frames)]


def last_results(
    upsample: Upsampler, shots: list[Shot], rig: Calibration, gap_s: float | None
) -> list[np.ndarray]:
    """The depth of the last frames. A `gap_s` of None gives no stamps, so each stands alone."""
    upsample.reset()
    depths_m = []
    for index, shot in enumerate(shots):
        stamps_s = None if gap_s is None else (index / RATE_HZ, index / RATE_HZ - gap_s)
        prepared = upsample.prepare(shot.rgb, shot.depth_m, rig, stamps_s)
        if index >= len(shots) - (FRAMES if stamps_s else SCORED):  # Answers have a history too.
            depths_m.append(upsample.refine(prepared).depth_m)
    return depths_m[-SCORED:]


def errors_mm(
    upsample: Upsampler, scene_at: Callable[[float], Scene], rig: Calibration, rates: list[int]
) -> dict[str, float]:
    def mae_mm(shots: list[Shot], gap_s: float | None, rig: Calibration = rig) -> float:
        pairs = zip(last_results(upsample, shots, rig, gap_s), shots[-SCORED:], strict=True)
        return round(float(np.mean([score(z, shot.truth_m)["mae_mm"] for z, shot in pairs])), 1)

    figures = {}
    for deg_s in rates:
        for name, gap_s in ("no gap", 0.0), ("14 ms gap", GAP_S):
            shots = film(scene_at(deg_s), FRAMES, gap_s)
            figures[f"{deg_s} deg/s, {name}, alone"] = mae_mm(shots, None)
            figures[f"{deg_s} deg/s, {name}, stream"] = mae_mm(shots, gap_s)
    shots = film(scene_at(rates[0]), ALIGNING_FRAMES)
    R = rotation_matrix(-np.radians(ERROR_DEG)) @ rig.R
    wrong = Calibration(rig.depth, rig.color, R, rig.t)
    figures["after 4 s, right calibration, stream"] = mae_mm(shots, 0.0)
    figures["after 4 s, 0.75 deg out, alone"] = mae_mm(shots[-SCORED:], None, wrong)
    figures["after 4 s, 0.75 deg out, stream"] = mae_mm(shots, 0.0, wrong)
    return figures


def flicker_mm(upsample: Upsampler) -> dict[str, float]:
    """The median change between frames at each point of the room, as the camera turns in place."""
    path = dataclasses.replace(Sway(), shift_m=0)
    shots = film(MovingScene(ROOM_RIG, furnished_room(np.random.default_rng(0)), path), FRAMES)
    sensor_m = [upsample.prepare(*shot[:2], ROOM_RIG).pair.depth_m for shot in shots[-SCORED:]]
    methods = {"sensor": sensor_m, "stream": last_results(upsample, shots, ROOM_RIG, 0.0)}
    changes_m: dict[str, list[np.ndarray]] = {name: [] for name in methods}
    for index in range(-SCORED + 1, 0):
        before, now = (
            rotation_matrix(path((FRAMES + i) / RATE_HZ)[:3]) for i in (index - 1, index)
        )
        rays = unit_z_rays(COLOR) @ (before.T @ now).T
        places = COLOR.project(rays).astype(np.float32)
        for name, depths_m in methods.items():
            earlier_m = cv2.remap(
                depths_m[index - 1], places, None, cv2.INTER_NEAREST, None, 0, np.nan
            )
            changes_m[name].append(np.abs(depths_m[index] - earlier_m / rays[..., 2]))
    return {name: round(1e3 * float(np.nanmedian(each)), 1) for name, each in changes_m.items()}


def main(model: str | None = None, json: Path | None = None) -> None:
    settings = Settings.load(model=model)
    upsample = settings.upsampler()
    results = {
        "room, MAE in mm": errors_mm(upsample, room, ROOM_RIG, [25, 90]),
        "motorcycle, MAE in mm": errors_mm(
            upsample, lambda deg_s: MotorcycleScene(MOTORCYCLE_RIG, deg_s), MOTORCYCLE_RIG, [25]
        ),
        "room, flicker in mm": flicker_mm(upsample),
    }
    for title, figures in results.items():
        print(Table([title, ""], list(figures.items())), end="\n\n")
    if json:
        write_json(json, results)


if __name__ == "__main__":
    typer.run(main)
