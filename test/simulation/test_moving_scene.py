import numpy as np
from camera.raycast import ball, box, cast, lens, opencv_rays, rig
from scipy.spatial.transform import Rotation

from dctnet_ros.simulation.moving_scene import MovingScene, Solid, Sway
from dctnet_ros.simulation.sensor import Sensor


def test_both_cameras_see_what_an_independent_ray_caster_does_at_their_own_instants():
    calibration = rig(lens(64, 48, 50, (-0.1, 0.02)), lens(80, 60, 70), turn=(0.02, -0.03, 0.01))
    solids = [
        Solid((0, 0, 4), (2, 1, 0.5)),
        Solid((0, 0, 2), (0.3, 0.3, 0.3), velocity_m_s=(1, 0, 0), is_round=True),
    ]
    exact = Sensor(magnification=1, noise=0, edge_dropout=0, patch_dropout=0, speckle_dropout=0)
    path = Sway(60)
    shot = MovingScene(calibration, solids, path, exact).shot(0.3, np.random.default_rng(0), 0.1)
    for depth_m, time_s, camera, R, t in (
        (shot.truth_m, 0.3, calibration.color, np.eye(3), np.zeros(3)),
        (shot.depth_m, 0.2, calibration.depth, calibration.R, calibration.t),
    ):
        turn, position = Rotation.from_rotvec(path(time_s)[:3]).as_matrix(), path(time_s)[3:]
        scene = [box((-2, -1, 3.5), (2, 1, 4.5)), ball(np.array([time_s, 0, 2]), 0.3)]
        expected_m = cast(scene, position + turn @ t, opencv_rays(camera) @ (turn @ R).T)
        assert np.isclose(depth_m, expected_m, atol=1e-3, equal_nan=True).mean() > 0.999
