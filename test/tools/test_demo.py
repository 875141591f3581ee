import json
import os

from tools.commands import dctnet

from dctnet_ros.camera.files import read_color
from dctnet_ros.tools.replay.demo import BAG_NAME


def test_the_demo_beats_nearest_without_pytorch_and_replaces_its_last_run(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    (tmp_path / "out" / BAG_NAME).mkdir(parents=True)
    (tmp_path / "out" / BAG_NAME / "metadata.yaml").touch()
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    run = dctnet("demo", "--frames", 6, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
    assert run.returncode == 0, run.stderr

    figures = json.loads((tmp_path / "out/demo.json").read_text())
    ours, nearest = figures["comparison"]["dctnet"], figures["comparison"]["nearest"]
    assert figures["frames_in"] == 6
    assert ours["mae_mm"] < 0.8 * nearest["mae_mm"] and ours["rmse_mm"] < nearest["rmse_mm"]
    assert f"{ours['mae_mm']:.2f}" in run.stdout and "Nearest" in run.stdout
    assert (tmp_path / run.stdout.split()[-1]).read_text().startswith("<!doctype html>")
    assert read_color(tmp_path / "out/demo.png").shape[1] >= 3 * 640
