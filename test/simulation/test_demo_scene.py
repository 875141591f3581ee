import cv2
import numpy as np
import pytest

from dctnet_ros.simulation.demo_scene import MotorcycleScene, demo_rig


def disagreement(rig, shot, R, t):
    """The share of samples that OpenCV's projection puts on truth more than 3 % away."""
    measured = np.argwhere(np.isfinite(shot.depth_m))
    rows, columns = np.random.default_rng(0).choice(measured, 5000).T
    pixels = np.stack([columns, rows], axis=1).astype(np.float64)
    rays = cv2.undistortPoints(pixels[:, None], rig.depth.K, rig.depth.D)[:, 0]
    points = np.column_stack([rays, np.ones(len(rays))]) * shot.depth_m[rows, columns, None]
    points = points @ R.T + t
    seen_at = cv2.projectPoints(points, np.zeros(3), np.zeros(3), rig.color.K, None)[0]
    seen_at = seen_at.astype(np.float32)
    truth_m = cv2.remap(shot.truth_m, seen_at, None, cv2.INTER_NEAREST, borderValue=np.nan)[:, 0]
    error = np.abs(points[:, 2] / truth_m - 1)
    return np.mean(error[np.isfinite(error)] > 0.03)


@pytest.mark.parametrize("sizes", [((640, 480), (160, 120)), ((1280, 720), (640, 576))])
def test_depth_meets_the_truth_through_the_calibration_and_not_without(sizes):
    rig = demo_rig(*sizes)
    shot = MotorcycleScene(rig).shot(0.6, np.random.default_rng(0))
    assert shot.depth_m.shape[::-1] == sizes[1] and shot.rgb.shape[1::-1] == sizes[0]
    calibrated = disagreement(rig, shot, rig.R, rig.t)
    assert calibrated < 0.06
    assert disagreement(rig, shot, rig.R, np.zeros(3)) > 3 * calibrated
    assert disagreement(rig, shot, np.eye(3), rig.t) > 3 * calibrated


def test_the_camera_moves_and_stays_inside_the_photograph():
    scene, rng = MotorcycleScene(demo_rig((160, 120), (40, 30))), np.random.default_rng(0)
    shots = [scene.shot(time_s, rng) for time_s in (0.16, 0.33, 0.49, 0.98)]
    for shot in shots:
        known = np.isfinite(shot.truth_m)
        assert min(side.mean() for side in (*known[[0, -1]], *known.T[[0, -1]])) > 0.6
    assert np.abs(shots[1].rgb.astype(int) - shots[3].rgb).mean() > 20
