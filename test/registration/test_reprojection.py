"""Registration from another viewpoint, against ray casting and OpenCV's projection."""

import cv2
import numpy as np
import pytest
from camera.raycast import (
    BOX_BEFORE_WALL,
    ROOM,
    box,
    femto_bolt,
    lens,
    opencv_pixels,
    opencv_rays,
    plane,
    rig,
    seen_by_sensor,
    sensed_depth,
    true_depth,
    wall,
)

from dctnet_ros import parallel
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import read_depth
from dctnet_ros.registration import holes, reprojection
from dctnet_ros.registration.registrar import Registrar

SENSOR, COLOR = lens(320, 240, 260), lens(640, 480, 560, (0.1, -0.2, 1e-3, 1e-3, 0.05))
FISHEYE = lens(480, 360, 260, (-0.01, 0.04, -0.04, 0.007), "equidistant")
SIDE_BY_SIDE = rig(SENSOR, COLOR)


def register(depth_m, calibration, **options):
    rgb = np.zeros((calibration.color.height, calibration.color.width, 3), np.uint8)
    return Registrar(**options)(rgb, depth_m, calibration)


def shrunk(mask, pixels):
    return cv2.erode(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def check_against_ray_casting(scene, calibration, most_wrong_pct, **options):
    pair = register(sensed_depth(scene, calibration), calibration, **options)
    truth_m, known = true_depth(scene, pair.camera), np.isfinite(pair.depth_m)
    as_published = Calibration(calibration.depth, pair.camera, calibration.R, calibration.t)
    in_view, lit = seen_by_sensor(scene, as_published, truth_m)
    wrong_pct = 100 * np.mean((np.abs(pair.depth_m - truth_m) > 0.01 * truth_m)[known])
    print(f"{wrong_pct:.3f} % wrong by more than 1 %, {100 * known[lit].mean():.2f} % covered")
    slack_px = int(np.ceil(1.5 * pair.magnification))
    assert wrong_pct < most_wrong_pct
    assert known[shrunk(lit, slack_px)].mean() > 0.998
    assert not known[shrunk(~lit, slack_px)].any()
    assert not pair.in_view[shrunk(~in_view, slack_px)].any()
    assert pair.in_view[known].all()
    assert known[pair.window].sum() == known.sum()


@pytest.mark.parametrize("scene", [BOX_BEFORE_WALL, ROOM], ids=["box", "room"])
def test_azure_kinect(data, scene):
    calibration = Calibration.load(data / "cameras/azure_kinect/calibration.json")
    check_against_ray_casting(scene, calibration, 0.4)


@pytest.mark.parametrize("scene", [BOX_BEFORE_WALL, ROOM], ids=["box", "room"])
def test_femto_bolt(scene):
    check_against_ray_casting(scene, femto_bolt(), 0.4)


@pytest.mark.parametrize(
    "calibration",
    [
        rig(SENSOR, COLOR, (0.01, 0.06, -0.03), (0.05, -0.1, 0.02)),
        rig(SENSOR, COLOR, turn=(0, 0, np.pi / 2)),
        rig(SENSOR, COLOR, turn=(0, 0, 2.4)),
        rig(SENSOR, COLOR, t=(0, 0, 0)),
        rig(SENSOR, FISHEYE),
        rig(FISHEYE, COLOR),
    ],
    ids=["stacked", "on its side", "askew", "one centre", "fisheye colour", "fisheye depth"],
)
def test_other_rigs(calibration):
    check_against_ray_casting(ROOM, calibration, 1.2)


@pytest.mark.parametrize("output_scale", [0.3, 1])
@pytest.mark.parametrize("rectify_output", [False, True])
def test_the_outputs_camera_is_true_for_it(output_scale, rectify_output):
    options = {"output_scale": output_scale, "rectify_output": rectify_output}
    check_against_ray_casting(ROOM, SIDE_BY_SIDE, 1.0, **options)


def test_the_window_holds_a_narrow_sensors_view_and_little_more():
    calibration = rig(lens(80, 60, 200), COLOR)
    walls = [sensed_depth([wall(z_m)], calibration) for z_m in (0.5, 50)]
    near, far = (register(depth_m, calibration) for depth_m in walls)
    assert near.window == far.window
    seen = np.isfinite(near.depth_m) | np.isfinite(far.depth_m)
    assert seen[near.window].sum() == seen.sum()
    assert seen[near.window].mean() > 0.7


@pytest.mark.parametrize("z_m", [0.3, 3])
def test_a_noisy_slanted_wall_has_no_cracks(z_m):
    depth_m = sensed_depth([plane((0.5, 0.2, 1), z_m)], SIDE_BY_SIDE)
    depth_m *= np.random.default_rng(0).normal(1, 0.004, depth_m.shape)
    assert np.isfinite(register(depth_m, SIDE_BY_SIDE).depth_m[40:-40, 60:480]).all()


@pytest.mark.parametrize("t", [(-0.05, 0, 0), (0.05, 0, 0), (0, 0.05, 0)])
def test_the_wall_never_shows_through_a_box_or_its_dropouts(t):
    calibration = rig(SENSOR, COLOR, t)
    depth_m = sensed_depth(BOX_BEFORE_WALL, calibration)
    depth_m[shrunk(depth_m < 2, 2) & (np.random.default_rng(0).random(depth_m.shape) < 0.6)] = 0
    placed_m = register(depth_m, calibration).depth_m
    assert set(np.round(placed_m[np.isfinite(placed_m)], 2)) == {1, 3}
    assert not (placed_m[shrunk(true_depth(BOX_BEFORE_WALL, COLOR) < 2, 2)] > 2).any()


@pytest.mark.parametrize("roll", [0, np.pi / 2, np.pi])
@pytest.mark.parametrize("output_scale", [1, 0.3])
def test_the_number_of_cores_changes_nothing(monkeypatch, roll, output_scale):
    calibration = rig(SENSOR, COLOR, turn=(0, 0, roll))
    depth_m = sensed_depth(ROOM, calibration)
    depth_m[np.random.default_rng(0).random(depth_m.shape) < 0.3] = 0
    depth_m[:90] = 0
    for module in holes, reprojection:
        monkeypatch.setattr(module, "PIXELS_A_BAND", 1)
    results = []
    for cores in (1, 2, 7):
        monkeypatch.setattr(parallel, "thread_count", lambda cores=cores: cores)
        pair = register(depth_m, calibration, output_scale=output_scale)
        filled = holes.fill_holes(pair.depth_m)
        results.append(np.dstack([pair.depth_m, pair.in_view, *filled[:3]]))
    np.testing.assert_array_equal(results[1], results[0])
    np.testing.assert_array_equal(results[2], results[0])


def test_points_past_the_colour_lens_do_not_fold_back():
    calibration = rig(lens(200, 200, 40), lens(160, 120, 160, (-0.3, 0, 0, 0, 0)))
    depth_m = np.where(np.hypot(*opencv_rays(calibration.depth).T[:2]) > 1.2, 1, 3).astype("f4")
    assert np.allclose(register(depth_m, calibration).depth_m, 3)


@pytest.mark.parametrize("output_scale", [1, 0.4, 0.13])
@pytest.mark.parametrize("background_m", [3, np.nan])
def test_poles_one_sensor_pixel_wide_survive(output_scale, background_m):
    depth_m = np.full((240, 320), background_m, np.float32)
    depth_m[:, 60:260:23] = 1.5
    near = register(depth_m, SIDE_BY_SIDE, output_scale=output_scale).depth_m < 2
    poles_by_row = (np.diff(near.astype(int)) == 1).sum(axis=1)
    assert (poles_by_row == 9).all()


def test_infinite_samples_land_where_their_surfaces_would():
    near = [box((-0.05, -0.05, 0.45), (0.05, 0.05, 0.451))]
    depth_m = sensed_depth([wall(2)], SIDE_BY_SIDE)
    depth_m[sensed_depth(near, SIDE_BY_SIDE) > 0] = -np.inf
    depth_m[:40] = np.inf
    placed_m = register(depth_m, SIDE_BY_SIDE).depth_m
    assert (placed_m[shrunk(true_depth(near, COLOR) > 0, 8)] == -np.inf).all()
    assert (placed_m[:60, 100:500] == np.inf).all()


def test_an_offset_moves_depth_and_not_the_camera():
    depth_m = sensed_depth(BOX_BEFORE_WALL, SIDE_BY_SIDE)
    plain = register(depth_m, SIDE_BY_SIDE, output_scale=0.5)
    moved = register(depth_m, SIDE_BY_SIDE, output_scale=0.5, depth_offset_px=(6, -4))
    assert moved.camera == plain.camera
    assert np.mean((moved.depth_m[:-2, 3:] < 2) != (plain.depth_m[2:, :-3] < 2)) < 1e-4


@pytest.mark.parametrize("camera", ["azure_kinect", "realsense_d435"])
def test_real_samples_land_where_opencv_projects_them(data, camera):
    calibration = Calibration.load(data / "cameras" / camera / "calibration.json")
    depth_m = read_depth(data / "cameras" / camera / "depth.png")
    placed_m = register(depth_m, calibration).depth_m
    points = (opencv_rays(calibration.depth) * depth_m[..., None])[np.isfinite(depth_m)][::7]
    points = points @ calibration.R.T + calibration.t
    pixels = np.rint(opencv_pixels(calibration.color, points)).astype(int)
    inside = ((pixels >= 0) & (pixels < placed_m.shape[::-1])).all(axis=1)
    ratio = placed_m[pixels[inside, 1], pixels[inside, 0]] / points[inside, 2]
    print(np.mean(np.abs(ratio - 1) < 0.01), np.mean(ratio > 1.01), np.isnan(ratio).mean())
    assert np.mean(np.abs(ratio - 1) < 0.01) > 0.93  # The rest are hidden from the colour camera.
    assert np.mean(ratio > 1.01) < 0.001


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_rig_and_any_floats_give_depth_in_front_of_the_camera(seed):
    rng = np.random.default_rng(seed)
    depth, color = (
        lens(*rng.integers(1, 40, 2), 10 ** rng.uniform(0, 3), rng.normal(size=8) * (seed % 3))
        for _ in range(2)
    )
    calibration = rig(depth, color, rng.uniform(-1, 1, 3) ** 5, rng.normal(size=3) ** 3 / 4)
    shape = depth.height, depth.width
    any_bits = rng.integers(0, 2**32, shape, np.uint32).view(np.float32)
    specials = rng.choice(np.float32([np.inf, -np.inf, 0, 1e-3, 1e-44, 3e38, 1, 2]), shape)
    placed_m = register(np.where(rng.random(shape) < 0.3, any_bits, specials), calibration).depth_m
    assert not (placed_m[np.isfinite(placed_m)] <= 0).any()
