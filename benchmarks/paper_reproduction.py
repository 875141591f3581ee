"""Runs the authors' checkpoints under the paper's protocol, beside the RMSE of their own code.

    python benchmarks/paper_reproduction.py "$DCTNET_TEST_DATA/paper" OUT.json

The folder holds the test sets, weights/ and expected_rmse.json. Exits with 1 on a mismatch.
"""

import json
import sys
from pathlib import Path

from dctnet_ros.model.catalog import PAPER_CHECKPOINTS
from dctnet_ros.tools.evaluate.paper_protocol import evaluate_paper_protocol
from dctnet_ros.tools.report import write_json

TOLERANCE = 0.001
REAL_SCENE_RMSE_CM = {"paper-x4": 7.768, "paper-real": 6.120}


def main(folder: Path, out: Path) -> bool:
    runs = [
        (test_set, f"paper-{scale}", int(scale[1:]), figures["mean"])
        for test_set, scales in json.loads((folder / "expected_rmse.json").read_text()).items()
        for scale, figures in scales.items()
    ]
    runs += [("RGBDD_Test_Realscene", model, 4, rmse) for model, rmse in REAL_SCENE_RMSE_CM.items()]
    rows = []
    for test_set, model, scale, expected in runs:
        weights = folder / "weights" / PAPER_CHECKPOINTS[model].file_name
        figures = evaluate_paper_protocol(folder / test_set, scale, weights)
        rows.append(
            {
                "test_set": test_set,
                "images": len(figures["per_image"]),
                "model": model,
                "unit": figures["unit"],
                "rmse": round(figures["rmse"], 5),
                "expected_rmse": expected,
            }
        )
        print(rows[-1])
    write_json(out, {"rows": rows})
    return all(abs(row["rmse"] - row["expected_rmse"]) <= TOLERANCE for row in rows)


if __name__ == "__main__":
    sys.exit(0 if main(*map(Path, sys.argv[1:])) else 1)
