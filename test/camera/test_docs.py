import re
from pathlib import Path

import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import read_depth, write_color, write_depth
from dctnet_ros.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_api_examples_run_on_the_documented_calibration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("calibration.json").write_text(examples("calibration.md", "json")[0])
    write_color("rgb.png", np.zeros((480, 640, 3), np.uint8))
    write_depth("depth.png", np.full((240, 320), 2, np.float32))
    Settings(output_scale=0.25).save("tuned.yaml")
    exec("\n".join(examples("api.md", "python")), {})
    assert np.allclose(read_depth("depth_hr.png"), 2, atol=0.02)
    assert Calibration.load("rig.json") == Calibration.load("calibration.json")
