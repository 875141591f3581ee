import cv2
import numpy as np
import pytest

from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.tools.evaluate import baselines
from dctnet_ros.tools.evaluate.metrics import MeanScores, score

ALL = [*baselines.BASELINES.values(), baselines.joint_bilateral]


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 8])
def test_bilinear_equals_opencvs(factor):
    depth = np.random.default_rng(0).uniform(1, 3, (9, 12)).astype(np.float32)
    pair = Registrar()(np.zeros((9 * factor, 12 * factor, 3), np.uint8), depth, None)
    expected = cv2.resize(depth, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)
    np.testing.assert_allclose(baselines.bilinear(pair), expected, atol=1e-5)


@pytest.mark.parametrize("baseline", ALL)
@pytest.mark.parametrize("width", [100, 80, 37, 13, 6])
def test_a_wall_with_holes_stays_a_wall_under_any_texture(baseline, width):
    rng = np.random.default_rng(1)
    depth = np.full((width, width), 2, np.float32)
    depth[1, 1:3] = np.nan, np.inf
    result = baseline(Registrar()(rng.integers(0, 256, (100, 100, 3), np.uint8), depth, None))
    assert result.dtype == np.float32
    assert np.isnan(result).any() == (baseline is baselines.nearest)
    np.testing.assert_allclose(result[~np.isnan(result)], 2, rtol=2e-3)


@pytest.mark.parametrize("baseline", ALL)
def test_no_measurement_gives_no_depth(baseline):
    pair = Registrar()(np.zeros((16, 16, 3), np.uint8), np.zeros((4, 4), np.float32), None)
    assert np.isnan(baseline(pair)).all()


def test_the_baselines_reach_their_reference_figures(data):
    means = {name: MeanScores() for name in baselines.BASELINES}
    for scene in (data / "tof_x4").iterdir():
        pair = Registrar()(read_color(scene / "rgb.png"), read_depth(scene / "depth.png"), None)
        for name, baseline in baselines.BASELINES.items():
            means[name].add(score(baseline(pair), read_depth(scene / "truth.png")))
    nearest, smoother = means["nearest"].result(), means["smoother"].result()
    keys = "rmse_mm", "mae_mm", "floating_pct", "coverage_pct"
    assert [nearest[key] for key in keys] == pytest.approx([60.3, 14.4, 0.85, 94.3], abs=0.05)
    assert [smoother[key] for key in keys] == pytest.approx([41.7, 10.2, 2.29, 100], abs=0.15)
