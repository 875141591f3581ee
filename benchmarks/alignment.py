"""Does self-alignment correct what is wrong, and leave alone what is right?

    python benchmarks/alignment.py RECORDING[=METRES_PER_COUNT]... [--json FILE]

Simulated rooms are filmed for 4 s each, with right calibrations and with ones turned at random.

Into each RECORDING's depth, every whole shift of 2 to 4 px is put. It counts as recovered if the
correction differs from that of the untouched recording by the shift, within 1 px on each axis.
Offline is the estimate of `dctnet tune`. Live is what an `Upsampler` applies at the end of one
pass, however short that is.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import typer

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.camera.lens import Camera
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.recordings import open_source
from dctnet_ros.registration.alignment import Offset, measure_alignment
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.fields import shifted
from dctnet_ros.simulation.moving_scene import MovingScene, Sway, furnished_room, unit_z_rays
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.tools.evaluate.flatness import assumed_lens
from dctnet_ros.tools.report import Table, write_json

SHIFTS_PX = [shift for shift in product(range(-4, 5), repeat=2) if 2 <= np.hypot(*shift) <= 4]

ROOMS, TURNS_A_ROOM = 4, 3
RATE_HZ, FILM_S = 30, 4
COLOR = Camera(320, 240, (262, 0, 159.5, 0, 262, 119.5, 0, 0, 1))
RIG = Calibration(COLOR.scaled(160, 120), COLOR, np.eye(3), (-0.032, 0, 0))
SENSOR = Sensor(magnification=2)

Frames = list[tuple]


def play(upsample: Upsampler, frames: Frames) -> list[StreamReport]:
    upsample.reset()
    return [upsample.prepare(*frame).stream for frame in frames]


def rotation_deg(report: StreamReport) -> np.ndarray:
    return np.array([float(report.figures[f"rotation_{axis}_deg"]) for axis in "xyz"])


def film(scene: MovingScene, rng: np.random.Generator) -> Frames:
    times_s = np.arange(FILM_S * RATE_HZ) / RATE_HZ
    return [(*scene.shot(time_s, rng)[:2], RIG, (time_s, time_s)) for time_s in times_s]


def right_films(rng: np.random.Generator) -> dict[str, Frames]:
    room, bare = furnished_room(rng), furnished_room(rng, texture=0, things=0)
    moving = film(MovingScene(RIG, room, Sway(), SENSOR), rng)
    is_bright = np.sin(np.arange(COLOR.width) * rng.uniform(0.1, 0.8)) > 0
    stripes = np.tile(np.uint8(50 + 150 * is_bright)[:, None], (COLOR.height, 1, 3))
    return {
        "moving": moving,
        "still": film(MovingScene(RIG, room, Sway(peak_deg_s=0), SENSOR), rng),
        "blank": film(MovingScene(RIG, bare, Sway(), SENSOR), rng),
        "striped": [(stripes, *rest) for _, *rest in moving],
        "dark": film(MovingScene(RIG, room, Sway(), SENSOR, light=0.02), rng),
    }


def turned(frames: Frames, size_deg: float, rng: np.random.Generator) -> tuple[Frames, np.ndarray]:
    """With a calibration that needs a further turn about a random axis; and that turn."""
    axis = rng.normal(size=3)
    turn_deg = size_deg * axis / np.linalg.norm(axis)
    rig = Calibration(RIG.depth, RIG.color, rotation_matrix(-np.radians(turn_deg)), RIG.t)
    return [(rgb, depth_m, rig, stamps_s) for rgb, depth_m, _, stamps_s in frames], turn_deg


def simulated(upsample: Upsampler) -> dict[str, float]:
    rng, left_alone, left_deg, named = np.random.default_rng(0), Counter[str](), [], 0
    for _ in range(ROOMS):
        films = right_films(rng)
        for name, frames in films.items():
            left_alone[f"{name}, left alone"] += not any(
                rotation_deg(each).any() or each.clock_offset_s or each.problems
                for each in play(upsample, frames)
            )
        for _ in range(TURNS_A_ROOM):
            frames, turn_deg = turned(films["moving"], 0.75, rng)
            left_deg.append(np.linalg.norm(rotation_deg(play(upsample, frames)[-1]) - turn_deg))
            last = play(upsample, turned(films["moving"], 6, rng)[0])[-1]
            named += bool(last.problems) and not rotation_deg(last).any()
    return {
        "rooms": ROOMS,
        **left_alone,
        "turns of each size": len(left_deg),
        "0.75 deg, median left": round(np.median(left_deg), 2),
        "0.75 deg, most left": round(max(left_deg), 2),
        "6 deg, named": named,
    }


def load(recording: Path, settings: Settings) -> Frames:
    with open_source(recording, settings) as source:
        frames = [(*each.inputs, each.frame.stamps_s) for each in source.load(source.frames())]
    usual = Calibration.registered(assumed_lens(*frames[0][0].shape[1::-1]))
    return [(rgb, depth_m, rig or usual, stamps_s) for rgb, depth_m, rig, stamps_s in frames]


def offline_px(frames: Frames) -> Offset:
    return measure_alignment(frames).offset_px


def live_px(upsample: Upsampler, frames: Frames) -> Offset:
    """How far the last frame's rotation moves the image, on average."""
    turn = rotation_matrix(np.radians(rotation_deg(play(upsample, frames)[-1])))
    camera = frames[0][2].color
    rays = unit_z_rays(camera)[::8, ::8]
    return tuple((camera.project(rays @ turn.T) - camera.project(rays)).mean(axis=(0, 1)))


def recovered(estimate_px: Callable[[Frames], Offset], frames: Frames) -> dict[str, float]:
    own_px, misses_px = estimate_px(frames), []
    for shift_px in SHIFTS_PX:
        moved = [(rgb, shifted(z, shift_px, cv2.INTER_NEAREST), *rest) for rgb, z, *rest in frames]
        misses_px.append(np.abs(np.subtract(own_px, estimate_px(moved)) - shift_px).max())
    return {
        "own_right_px": round(own_px[0], 2),
        "own_down_px": round(own_px[1], 2),
        "shifts": len(SHIFTS_PX),
        "within_1_px": sum(int(miss_px <= 1) for miss_px in misses_px),
        "median_miss_px": round(np.median(misses_px), 2),
        "worst_miss_px": round(max(misses_px), 2),
    }


def main(recordings: list[str], json: Path | None = None) -> None:
    upsample = Upsampler(temporal=False)
    estimators = {"offline": offline_px, "live": partial(live_px, upsample)}
    results = {"simulated": simulated(upsample)}
    print(Table(["simulated", ""], list(results["simulated"].items())), end="\n\n", flush=True)
    for recording in recordings:
        path, _, unit_m = recording.partition("=")
        frames = load(Path(path), Settings.load(depth_unit_m=float(unit_m) if unit_m else None))
        figures = {name: recovered(each, frames) for name, each in estimators.items()}
        rows = [[name, *each.values()] for name, each in figures.items()]
        print(Table([Path(path).name, *figures["live"]], rows), end="\n\n", flush=True)
        results[Path(path).name] = figures
    if json:
        write_json(json, results)


if __name__ == "__main__":
    typer.run(main)
