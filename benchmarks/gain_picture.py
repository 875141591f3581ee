"""Draws the λ curves of `accuracy.py`'s results, above one scene at several gains.

python benchmarks/gain_picture.py RESULTS.json OUT.png
"""

import json
from pathlib import Path

import numpy as np
import typer
from accuracy import DEFECTS, GAINS
from matplotlib.figure import Figure

from dctnet_ros import Upsampler
from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.simulation.scenes import draw_scene

SHOWN_GAINS = (0, 1, 2)


def main(results: Path, out: Path) -> None:
    figure = Figure((12, 6.4), layout="constrained")
    curves, scene = figure.subfigures(2, height_ratios=(3, 2))
    rows = json.loads(results.read_text())
    titles = {"colour ": "A good sensor, by colour", "sensor ": "Good colour, by sensor defect"}
    for axes, (prefix, title) in zip(curves.subplots(1, 2), titles.items(), strict=True):
        for name, errors in rows.items():
            if name.startswith(prefix):
                axes.plot(GAINS, list(errors.values()), "o-", label=name.removeprefix(prefix))
        axes.axhline(1, color="grey", linestyle=":")
        axes.set(title=title, xlabel="lambda_gain", ylabel="MAE over nearest's")
        axes.legend()

    rng = np.random.default_rng([3, 6])
    rgb, truth_m = draw_scene(rng, 192)
    upsample, range_m = Upsampler(), depth_range(truth_m)
    prepared = upsample.prepare(rgb, DEFECTS["grown"].measure(truth_m, rng))
    depths_m = {"Truth": truth_m, "Sensor, edges grown": prepared.pair.depth_m}
    depths_m |= {f"Gain {gain}": upsample.refine(prepared, gain).depth_m for gain in SHOWN_GAINS}
    pictures = {"Colour": rgb} | {name: colorize(each, range_m) for name, each in depths_m.items()}
    for axes, (name, picture) in zip(scene.subplots(1, 6), pictures.items(), strict=True):
        axes.imshow(picture)
        axes.set(title=name, xticks=[], yticks=[])
    figure.savefig(out, dpi=80)


if __name__ == "__main__":
    typer.run(main)
