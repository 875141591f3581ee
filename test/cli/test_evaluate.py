import gc
import json
import tracemalloc

import numpy as np
import pytest
from recordings import examples as recordings
from recordings.examples import MS, START_NS, cut_images, dctnet, record, rewrite

from dctnet_ros import Upsampler
from dctnet_ros.camera.files import read_color, read_depth, write_color, write_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import open_source
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.settings import Settings
from dctnet_ros.tools.evaluate import run
from dctnet_ros.tools.evaluate.metrics import MeanScores, score
from dctnet_ros.tools.evaluate.scorecard import TRUTH_FREE_KEYS


@pytest.fixture
def evaluate(tmp_path):
    def figures_of(*arguments):
        dctnet("evaluate", *arguments, "--json", tmp_path / "figures.json")
        return json.loads((tmp_path / "figures.json").read_text())

    return figures_of


@pytest.fixture
def scenes(tmp_path):
    for index in range(2):
        scene = tmp_path / "scenes" / f"<b>{index}"
        scene.mkdir(parents=True)
        write_color(scene / "rgb.png", recordings.color(128, index))
        write_depth(scene / "depth.png", recordings.view(32, index=index))
        write_depth(scene / "truth.png", recordings.view(128, index=index))
    return tmp_path / "scenes"


@pytest.mark.parametrize("dense", [False, True])
def test_a_folders_figures_are_those_of_the_python_api(evaluate, scenes, tmp_path, dense):
    Settings(lambda_gain=2.5).save(tmp_path / "params.yaml")
    figures = evaluate(scenes, "--params", tmp_path / "params.yaml", *["--dense"] * dense)
    upsample = Upsampler(dense=dense)
    expected = MeanScores(
        score(
            upsample(read_color(s / "rgb.png"), read_depth(s / "depth.png"), None, 2.5).depth_m,
            read_depth(s / "truth.png"),
        )
        for s in scenes.iterdir()
    ).result()
    assert figures.items() >= expected.items() <= figures["comparison"]["dctnet"].items()
    assert list(figures["comparison"]) == [
        "dctnet",
        *["dctnet_dense"] * (not dense),
        "nearest",
        "bilinear",
        "smoother",
        "bilateral",
    ]
    page = (tmp_path / "figures.html").read_text(encoding="utf-8")
    assert "Frame &lt;b&gt;1" in page
    assert page.index('id="verdict"') < page.index("<img")


def test_a_bad_scene_is_named_not_averaged_away(evaluate, scenes):
    (scenes / "<b>1/truth.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"scene <b>1: .*truth\.png"):
        evaluate(scenes)


def test_an_unregistered_bag_is_scored_in_the_colours_view(evaluate, tmp_path):
    bag = record(tmp_path / "bag", 30, truth={})
    sampled, whole = evaluate(bag), evaluate(bag, "--compare-every", 1)
    assert (sampled["frames"], sampled["compared_frames"], whole["compared_frames"]) == (30, 20, 30)
    assert sampled["rmse_mm"] == whole["rmse_mm"] == whole["comparison"]["dctnet"]["rmse_mm"]
    assert whole["comparison"]["nearest"]["mae_mm"] < 25
    assert whole["mae_mm"] < 50
    assert "20 of the 30 frames" in sampled["verdict"][-1]
    assert whole["coverage_pct"] > 95


def test_without_truth_only_what_can_be_known_is_given(evaluate, tmp_path):
    figures = evaluate(record(tmp_path / "bag", width=64))
    assert figures["rmse_mm"] is figures["mae_mm"] is figures["floating_pct"] is None
    assert "nearest-neighbour alignment" in figures["verdict"][0]
    for scores in figures["comparison"].values():
        assert None not in [scores[key] for key in (*TRUTH_FREE_KEYS, "coverage_pct")]
    assert figures["comparison"]["nearest"]["measurement_agreement_pct"] == 100


@pytest.mark.parametrize("frame", ["color", "tof"])
def test_withholding_gives_an_rmse_and_claims_nothing(evaluate, tmp_path, frame):
    bag = record(tmp_path / "bag", width=64, frame=frame)
    half, eighth = (evaluate(bag, "--withhold", factor) for factor in (2, 8))
    assert 0 < half["comparison"]["nearest"]["rmse_mm"] < eighth["comparison"]["nearest"]["rmse_mm"]
    assert half["comparison"]["nearest"]["mae_mm"] < 30
    assert half["rmse_mm"] == half["comparison"]["dctnet"]["rmse_mm"] > 0
    assert "regression checks only" in half["verdict"][0]
    page = (tmp_path / "figures.html").read_text(encoding="utf-8")
    assert not any(claim in page for claim in ("accurate", "beats", 'class="best"'))


def test_damaged_images_are_counted_and_the_rest_scored(evaluate, tmp_path):
    bag = record(tmp_path / "whole", truth={})
    figures = evaluate(rewrite(bag, tmp_path / "bag", cut_images("/depth/image_raw", [0, 3])))
    assert figures["frames"] == 4
    assert figures["skipped"] == {"a message on /depth/image_raw is damaged": 2}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"tf": None}, "no static transform links 'tof' to 'color'"),
        ({"info": False}, "no camera_info on /depth/camera_info"),
        ({"offset_ns": 5000 * MS}, "depth is 5000 ms"),
        ({"truth": {"frame": "lidar"}}, "no camera_info on /depth_truth/camera_info"),
    ],
)
def test_a_bag_that_gives_no_frame_is_refused_for_its_cause(evaluate, tmp_path, fault, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(record(tmp_path / "bag", **fault))


def test_empty_stamps_are_named(evaluate, tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        recordings.write_color(writer, START_NS)
        recordings.write_depth(writer, 0, frame="color")
    with pytest.raises(InputError, match="depth stamps are empty"):
        evaluate(tmp_path / "bag")


def test_memory_does_not_grow_with_the_bag(tmp_path):
    """Without the aligner, whose fixed store of keyframes takes some seconds to fill."""
    settings, params = Settings(auto_align=False), tmp_path / "params.yaml"
    settings.save(params)

    def run_both(bag):
        with open_source(bag, settings) as source:
            run.evaluate(source, settings.upsampler(), compare_every=30)
        dctnet("upsample", bag, "--params", params, "--out", bag.with_suffix(".out"))

    def peak_bytes(frames):
        bag = record(tmp_path / str(frames), frames, truth={})
        gc.collect()
        tracemalloc.start()
        run_both(bag)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    run_both(record(tmp_path / "warm", truth={}))  # Compiling under tracemalloc takes minutes.
    color_bytes = recordings.color(128).nbytes
    assert peak_bytes(110) - peak_bytes(40) < 50 * color_bytes


def test_a_real_sequence(evaluate, data):
    options = "--depth-unit-m", 0.0002, "--output-scale", 0.5, "--compare-every", 15
    figures = evaluate(data / "video", *options)
    assert figures["frames"] == 30
    assert 85 < figures["coverage_pct"] < 95
    assert 0 < figures["flicker_mm"] < 30
    assert figures["normal_error_deg"] < figures["comparison"]["nearest"]["normal_error_deg"]


def test_the_papers_protocol_gives_its_own_key(evaluate, scenes, tmp_path):
    for folder, name in (("RGB", "rgb.png"), ("Depth", "truth.png")):
        (tmp_path / "set" / folder).mkdir(parents=True)
        (scenes / "<b>0" / name).rename(tmp_path / "set" / folder / name)
    fine, coarse = (evaluate(tmp_path / "set", "--protocol", "paper", "--scale", n) for n in (2, 8))
    assert np.isfinite(fine["rmse"])
    assert 0 < fine["bicubic_rmse"] < coarse["bicubic_rmse"]
    with pytest.raises(InputError, match="--scale belongs to --protocol paper"):
        evaluate(scenes, "--scale", 4)
