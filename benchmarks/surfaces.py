"""How flat are flat surfaces on real cameras: as measured, after librealsense, and after DCTNet?

    pip install pyrealsense2
    python benchmarks/surfaces.py PLANES [--model M] [--json FILE]

PLANES is a JSON list of objects with the keys of `Surface`. Every pixel of a box is scored, as
seen through a lens without distortion.
"""

from itertools import islice
from json import loads
from pathlib import Path
from typing import NamedTuple

import pyrealsense2 as rs
import typer
from sdk_filters import Depth, through_librealsense

from dctnet_ros import Calibration
from dctnet_ros.recordings import open_source
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.tools.evaluate.baselines import nearest
from dctnet_ros.tools.evaluate.flatness import Box, Patch, assumed_lens
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores, coverage
from dctnet_ros.tools.report import Table, write_json


class Surface(NamedTuple):
    name: str
    data: str
    """The recording, relative to the list's folder."""
    box: list[int]
    """Left, top, right and bottom, in the colour image."""
    frame: int = 0
    """It is scored after the frames before it have been played."""
    gain: float = 1.0
    focal: float | None = None
    """The colour camera's, in pixels, where the recording has no calibration."""
    unit_m: float = 0.001


def score(surface: Surface, folder: Path, model: str | None) -> dict[str, Scores]:
    settings = Settings.load(model=model, depth_unit_m=surface.unit_m)
    with open_source(folder / surface.data, settings) as source:
        frames = list(source.load(islice(source.frames(), surface.frame + 1)))
    rgb, measured_m, rig = frames[surface.frame].inputs
    rig = rig or Calibration.registered(assumed_lens(rgb.shape[1], rgb.shape[0], surface.focal))

    upsample = settings.upsampler()
    for each in frames:
        ours = upsample(*each.inputs[:2], rig, surface.gain, each.frame.stamps_s)
    # The SDK filters on the sensor's own grid, and then aligns. Its filters ignore the stamps.
    raw = [Depth(0.0, each.inputs.depth_m) for each in frames]
    sensor = rig.depth.fitted(*measured_m.shape[::-1])
    *_, filtered = through_librealsense(raw, sensor, in_disparity=True)
    register = Registrar()
    depths_m = {
        "sensor": nearest(register(rgb, measured_m, rig)),
        "librealsense": nearest(register(rgb, filtered.metres, rig)),
        "dctnet": ours.depth_m,
    }
    box = Box(*surface.box)
    patch = Patch(box, ours.camera.pinhole(), most_points=ours.depth_m.size)
    return {
        name: MeanScores([patch.score(each) | coverage(each[box.window])]).result()
        for name, each in depths_m.items()
    }


def main(planes: Path, model: str | None = None, json: Path | None = None) -> None:
    surfaces = [Surface(**each) for each in loads(planes.read_text(encoding="utf-8"))]
    results = {each.name: score(each, planes.parent, model) for each in surfaces}
    keys = "plane_rms_mm", "normal_error_deg", "coverage_pct"
    rows = [
        [f"{name}: {method}", *map(scores.get, keys)]
        for name, methods in results.items()
        for method, scores in methods.items()
    ]
    print(Table(["", *keys], rows))
    if json:
        versions = {"model": model or "default", "librealsense": rs.__version__}
        write_json(json, {**versions, "surfaces": results})


if __name__ == "__main__":
    typer.run(main)
