"""Checks the figures that need no truth against the truth, on scenes that have it.

    python benchmarks/verdict.py FOLDER... [--model M] [--json FILE]

Each figure ranks the methods of `dctnet evaluate`, and two blurs. Its counterpart, measured
against the truth, ranks them too, and Spearman's correlation says how well the two agree.
"""

from pathlib import Path

import cv2
import numpy as np
import typer
from scipy.stats import spearmanr

from dctnet_ros.camera.arrays import resample
from dctnet_ros.recordings import open_source
from dctnet_ros.settings import Settings
from dctnet_ros.tools.evaluate import metrics
from dctnet_ros.tools.evaluate.figures import clear_gains, clear_harms
from dctnet_ros.tools.evaluate.flatness import Patch, lens_of, rays_of
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores
from dctnet_ros.tools.evaluate.scorecard import Comparison, Refined, Scorecard, truth_free_scores
from dctnet_ros.tools.report import Table, write_json

BLURS_SENSOR_PX = {"blur": 1, "heavy blur": 4}
COUNTERPARTS = {
    "plane_rms_mm": "true_relief_mm",
    "normal_error_deg": "true_normal_deg",
    "flying_pct": "floating_pct",
}


def surface_errors(now: Comparison, patch: Patch, depth_m: np.ndarray) -> Scores:
    """In a flat box: the spread of the error against the truth, and the angle to its plane."""
    truth_m, window = resample(now.loaded.truth_m, depth_m.shape), patch.box.window
    if not (plane := patch.plane(truth_m)):
        return {}
    rays = rays_of(lens_of(now.pair), np.dstack(np.mgrid[window][::-1]))
    points = rays * depth_m[window][..., None]
    normals = np.cross(points[1:-1, 2:] - points[1:-1, :-2], points[2:, 1:-1] - points[:-2, 1:-1])
    cosines = np.abs(normals @ plane.normal) / np.linalg.norm(normals, axis=2)
    return {
        "true_relief_mm": 1e3
        * float(np.nanstd((depth_m - truth_m)[window] * (rays @ plane.normal))),
        "true_normal_deg": float(np.degrees(np.arccos(min(np.nanmedian(cosines), 1)))),
    }


def score_folder(folder: Path, settings: Settings) -> dict[str, Scores]:
    upsample, dense = settings.upsampler(), settings.upsampler(dense=True)
    means: dict[str, MeanScores] = {}
    with open_source(folder, settings) as source:
        for loaded, prepared in source.prepare(upsample, source.load(source.frames(True))):
            card, pair = Scorecard(settings, 1), prepared.pair
            depth_m, dense_m = (each.refine(prepared).depth_m for each in (upsample, dense))
            card.add(Refined(loaded, depth_m, pair, dense_m))
            now = card.example
            for name, width in BLURS_SENSOR_PX.items():
                sigma_px = width * pair.magnification
                now.depths_m[name] = cv2.GaussianBlur(now.depths_m["bilinear"], (0, 0), sigma_px)
            for name, scores in truth_free_scores(now, None, [(pair, now.depths_m)]).items():
                mean = means.setdefault(name, MeanScores())
                mean.add(scores | metrics.score(now.depths_m[name], loaded.truth_m))
                for patch in now.patches:
                    mean.add(surface_errors(now, patch, now.depths_m[name]))
    return {name: mean.result() for name, mean in means.items()}


def main(folders: list[Path], model: str | None = None, json: Path | None = None) -> None:
    results = {}
    for folder in folders:
        methods = score_folder(folder, Settings.load(model=model))
        columns = {key: [scores[key] for scores in methods.values()] for key in methods["nearest"]}
        correlations = {
            key: round(float(spearmanr(columns[key], columns[true]).statistic), 2)
            for key, true in COUNTERPARTS.items()
        }
        winners = [
            name
            for name, scores in methods.items()
            if clear_gains(scores, methods["nearest"])
            and not clear_harms(scores, methods["nearest"])
        ]
        keys = [*(key for both in COUNTERPARTS.items() for key in both), "erased_pct", "mae_mm"]
        rows = [[name, *map(scores.get, keys)] for name, scores in methods.items()]
        print(Table([folder.name, *keys], rows))
        print(f"Rank correlations: {correlations}\nBetter than nearest, without truth: {winners}\n")
        results[folder.name] = {
            "correlations": correlations,
            "winners": winners,
            "methods": methods,
        }
    if json:
        write_json(json, results)


if __name__ == "__main__":
    typer.run(main)
