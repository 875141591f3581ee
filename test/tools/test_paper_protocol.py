"""Against the RMSE that the authors' own code gives for each image."""

import json

import numpy as np
import pytest
from PIL import Image

from dctnet_ros.errors import InputError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS
from dctnet_ros.tools.evaluate.paper_protocol import evaluate_paper_protocol


def one_image_of(test_set, index, folder):
    for part in test_set.iterdir():
        file = sorted(part.iterdir())[index]
        (folder / part.name).mkdir()
        (folder / part.name / file.name).symlink_to(file)
    return folder


def checkpoint(data, model):
    return data / "paper/weights" / PAPER_CHECKPOINTS[model].file_name


def expected(data, name, scale):
    return json.loads((data / "paper/expected_rmse.json").read_text())[name][f"x{scale}"]


@pytest.mark.parametrize(
    ("name", "scale", "unit"),
    [("Middlebury", 16, "grey levels"), ("RGBDD", 4, "cm"), ("NYUDepthv2_Test", 8, "cm")],
)
def test_the_published_model_reproduces(data, tmp_path, name, scale, unit):
    folder = one_image_of(data / "paper" / name, 0, tmp_path)
    figures = evaluate_paper_protocol(folder, scale, checkpoint(data, f"paper-x{scale}"))
    (image,) = figures["per_image"]
    assert figures["rmse"] == pytest.approx(
        expected(data, name, scale)["per_image"][image], abs=1e-3
    )
    assert figures["unit"] == unit


@pytest.mark.parametrize(("name", "scale"), [("Lu", 4), ("NYUDepthv2_Test", 16)])
def test_the_clean_model_beats_bicubic(data, name, scale):
    figures = evaluate_paper_protocol(data / "paper" / name, scale, "clean")
    reference = expected(data, name, scale)["bicubic_mean"]
    assert figures["bicubic_rmse"] == pytest.approx(reference, abs=1e-3)
    assert figures["rmse"] < reference


def write_set(folder, **images):
    for name, image in images.items():
        (folder / name).mkdir(parents=True)
        Image.fromarray(image).save(folder / name / "0.png")
    return folder


def test_our_models_never_see_the_truth(tmp_path):
    """The truth is 30 cm off the sensor's flat wall. Its range would give that away."""
    rgb, sensor_mm = np.zeros((64, 64, 3), np.uint8), np.full((24, 24), 2000, np.uint16)
    write_set(tmp_path, RGB=rgb, DepthLR=sensor_mm, Depth=np.full((64, 64), 2300, np.uint16))
    assert evaluate_paper_protocol(tmp_path, 4)["rmse"] == pytest.approx(30, abs=0.5)


def test_a_grey_level_of_zero_is_a_value(tmp_path):
    ramp = np.tile(np.arange(-32, 32).clip(0).astype(np.uint8) * 4, (64, 1))
    write_set(tmp_path, RGB=np.zeros((64, 64, 3), np.uint8), Depth=ramp)
    assert evaluate_paper_protocol(tmp_path, 4)["rmse"] < 4


def test_another_folder_is_refused(tmp_path):
    rgb = np.zeros((64, 64, 3), np.uint8)
    with pytest.raises(InputError, match="1 in RGB/, 0 in Depth/"):
        evaluate_paper_protocol(write_set(tmp_path / "a", RGB=rgb), 4)
    with pytest.raises(InputError, match="must have the size of"):
        evaluate_paper_protocol(write_set(tmp_path / "b", RGB=rgb, Depth=rgb[:48, :, 0]), 4)
