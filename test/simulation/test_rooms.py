import numpy as np
import pytest
from camera.raycast import ball, box, cast
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial.transform import Rotation

from dctnet_ros.simulation.rooms import draw_room
from dctnet_ros.simulation.solids import Eye, Form, Part, Solids

SIZE, FOCAL_PX = 48, 40
AHEAD = Eye(np.array([0.0, 0, -3]), np.eye(3), FOCAL_PX, SIZE)


def rays_of(eye):
    rows, columns = (np.indices((SIZE, SIZE)) - (SIZE - 1) / 2) / FOCAL_PX
    return np.dstack([columns, rows, np.ones_like(rows)]) @ eye.axes.T


@pytest.mark.parametrize("seed", range(5))
def test_a_turned_world_looks_as_an_independent_ray_caster_sees_it(seed):
    rng = np.random.default_rng(seed)
    eye = AHEAD._replace(axes=Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix())
    centres, half_size = rng.uniform(-1, 1, (2, 3)), rng.uniform(0.2, 0.8, 3)
    scene = [
        box(centres[0] - half_size, centres[0] + half_size),
        ball(centres[1], 0.6),
        box((-9, 1, -9), (9, 3, 9)),  # It reaches behind the eye.
    ]
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3)).as_matrix()
    parts = [
        Part(Form.BOX, turn @ centres[0], turn * half_size),
        Part(Form.ELLIPSOID, turn @ centres[1], turn * 0.6),
        Part(Form.BOX, turn @ (0, 2, 0), turn * (9, 1, 9)),
    ]
    hits = Solids(parts).seen_by(eye._replace(position=turn @ eye.position, axes=turn @ eye.axes))
    expected = np.nan_to_num(cast(scene, eye.position, rays_of(eye)), nan=np.inf)
    np.testing.assert_allclose(hits.depth, expected, rtol=1e-5)


def test_a_post_is_round_across_and_straight_along():
    solids = Solids([Part(Form.CYLINDER, np.zeros(3), np.array([[1, 0, 0], [0, 0, 5], [0, 1, 0]]))])
    hits = solids.seen_by(AHEAD)
    seen = np.isfinite(hits.depth)
    points = (AHEAD.position + rays_of(AHEAD) * hits.depth.clip(0, 9)[..., None]).astype(np.float32)
    assert (seen.sum(1) == 28).all()  # 2 × 40 × tan(asin(1/3)) is 28.3.
    np.testing.assert_allclose(np.linalg.norm(points[seen][:, ::2], axis=1), 1, rtol=1e-5)
    normals = solids.normals(hits, points, bevel=0.01)
    np.testing.assert_allclose(normals[seen], points[seen] * (1, 0, 1), atol=1e-4)


def test_a_rooms_colour_changes_most_where_its_depth_does():
    """Truth that was half a pixel out would teach the network to misplace every edge."""
    changes = np.zeros(3)
    for seed in range(12):
        rgb, truth_m = draw_room(np.random.default_rng(seed), 96)
        assert (rgb.shape, rgb.dtype, truth_m.dtype) == ((96, 96, 3), np.uint8, np.float32)
        assert ((truth_m > 0) & (truth_m < 30)).all()
        for colour, depth_m in ((rgb, truth_m), (rgb.transpose(1, 0, 2), truth_m.T)):
            steps = np.abs(np.diff(colour.astype(float), axis=1)).sum(2)
            ratio = maximum_filter(depth_m, (1, 2)) / minimum_filter(depth_m, (1, 2))
            changes += [np.roll(steps, by, 1)[ratio[:, 1:] > 1.05].sum() for by in (-1, 0, 1)]
    assert changes[1] > 1.5 * changes[0]
    assert changes[0] == pytest.approx(changes[2], rel=0.15)
