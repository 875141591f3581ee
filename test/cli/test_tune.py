import json
import shutil

import numpy as np
import pytest
from recordings.examples import MS, START_NS, dctnet, record

from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.recordings.camera_bag import write_image
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor

OFFSET_PX = (7, -5)


@pytest.fixture
def tune(tmp_path):
    def run(*arguments):
        out, figures = tmp_path / "new" / "tuned.yaml", tmp_path / "tuned.json"
        dctnet("tune", *arguments, "--out", out, "--json", figures)
        return Settings.load(out), json.loads(figures.read_text())

    return run


@pytest.fixture(scope="module")
def frames():
    """Colour, depth that needs OFFSET_PX, the truth, and the truth as far out as the depth."""
    rng = np.random.default_rng(0)
    scenes = [draw_scene(rng, 256) for _ in range(4)]
    moved = [np.roll(truth_m, (-OFFSET_PX[1], -OFFSET_PX[0]), (0, 1)) for _, truth_m in scenes]
    return [
        (rgb, Sensor().measure(moved_m, rng), truth_m, moved_m)
        for (rgb, truth_m), moved_m in zip(scenes, moved, strict=True)
    ]


def write_folder(folder, frames, truth_is_aligned):
    for index, (rgb, depth_m, truth_m, moved_m) in enumerate(frames):
        scene = folder / str(index)
        scene.mkdir(parents=True)
        write_color(scene / "rgb.png", rgb)
        write_depth(scene / "depth.png", depth_m)
        write_depth(scene / "truth.png", truth_m if truth_is_aligned else moved_m)
    return folder


def test_with_truth_the_file_gives_the_error_that_tune_reports(tune, frames, tmp_path):
    folder = write_folder(tmp_path / "<b>scenes", frames, truth_is_aligned=True)
    settings, figures = tune(folder)
    assert settings.depth_offset_px == pytest.approx(OFFSET_PX, abs=1)
    assert [point["lambda_gain"] for point in figures["lambda_curve"]] == [0, 0.5, 1, 1.5, 2, 3, 4]
    assert figures["after"]["rmse_mm"] < 0.8 * figures["before"]["rmse_mm"]
    scores = tmp_path / "scores.json"
    dctnet("evaluate", folder, "--params", tmp_path / "new/tuned.yaml", "--json", scores)
    assert json.loads(scores.read_text())["rmse_mm"] == pytest.approx(figures["after"]["rmse_mm"])
    page = (tmp_path / "tuned.html").read_text()
    assert "Scores by λ gain" in page
    assert "&lt;b&gt;scenes" in page


def test_an_offset_that_the_truth_contradicts_is_left_out(tune, frames, tmp_path):
    settings, figures = tune(write_folder(tmp_path / "scenes", frames, truth_is_aligned=False))
    assert settings.depth_offset_px == (0, 0)
    assert "raises the error" in figures["verdict"][0]


def test_a_bag_without_truth_updates_the_robots_file_and_keeps_its_back_end(tune, frames, tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        for index, (rgb, depth_m, *_) in enumerate(frames):
            stamp_ns = START_NS + index * 100 * MS
            write_image(writer, "/cam/color/image_raw", stamp_ns, "color", rgb)
            write_image(writer, "/cam/depth/image_raw", stamp_ns, "color", depth_m)
    robot = tmp_path / "new/tuned.yaml"
    robot.parent.mkdir()
    others = "# Ours.\nplanner:\n  ros__parameters:\n    speed: 2  # m/s\n"
    robot.write_text(others + "dctnet:\n  ros__parameters:\n    output_scale: 0.5\n")
    settings, figures = tune(tmp_path / "bag", "--backend", "onnxruntime")
    assert robot.read_text().startswith(others)
    assert settings.depth_offset_px == pytest.approx(OFFSET_PX, abs=1)
    assert (settings.output_scale, settings.backend) == (0.5, "auto")
    assert settings.rgb_topic == "/cam/color/image_raw"
    assert figures["before"] is figures["after"] is None
    assert all("flying_pct" in point for point in figures["lambda_curve"])
    assert f"Gain {settings.lambda_gain:g} (in the file)" in (tmp_path / "tuned.html").read_text()


def test_a_bag_that_never_pairs_writes_nothing(tune, tmp_path):
    with pytest.raises(InputError, match="pair"):
        tune(record(tmp_path / "bag", offset_ns=5000 * MS))
    assert not (tmp_path / "new").exists()


def without_truth(source, folder):
    return shutil.copytree(source, folder, ignore=shutil.ignore_patterns("truth.png"))


def test_a_real_tof_is_aligned_with_its_truth_hidden(tune, data, tmp_path):
    tune(without_truth(data / "tof_real", tmp_path / "hidden"))
    scores = tmp_path / "scores.json"
    dctnet("evaluate", data / "tof_real", "--params", tmp_path / "new/tuned.yaml", "--json", scores)
    assert json.loads(scores.read_text())["rmse_mm"] < 61.2  # The paper's model for this sensor.


def test_an_aligned_sensor_is_left_alone(tune, data, tmp_path):
    settings, figures = tune(without_truth(data / "tof_x4", tmp_path / "hidden"))
    assert settings.depth_offset_px == (0, 0)
    assert figures["alignment"]["finding"] == "aligned"
