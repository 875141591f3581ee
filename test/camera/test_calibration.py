import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from camera.raycast import femto_bolt
from scipy.spatial.transform import Rotation

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError


@pytest.fixture
def path(tmp_path):
    femto_bolt().save(tmp_path / "calibration.json")
    return tmp_path / "calibration.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_round_trip(path, encoding):
    path.write_text(path.read_text().replace("\n", "\r\n"), encoding)
    assert Calibration.load(path) == femto_bolt()


def test_matrices_may_be_nested_and_numbers_spelled_otherwise(path):
    fields = json.loads(path.read_text())
    fields["R_depth_to_color"] = femto_bolt().R.tolist()
    fields["color"] = {"width": 640.0, "height": "480", "K": femto_bolt().color.K.tolist()}
    path.write_text(json.dumps(fields))
    assert Calibration.load(path) == femto_bolt()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.pop("color"), "'color' is missing"),
        (lambda f: f.update(format_version=2), "format_version is 2"),
        (lambda f: f.update(t_depth_to_color_m=[-32, -2, 4]), "not millimetres"),
        (lambda f: f.update(t_depth_to_color_m=[0, None, 0]), "finite"),
        (lambda f: f.update(R_depth_to_color=[0, 0, 0, 1]), "9 numbers"),
        (lambda f: f.update(R_depth_to_color=[0] * 9), "not a rotation"),
        (lambda f: f.update(R_depth_to_color=np.diag([1, 1, -1]).tolist()), "reflection"),
        (lambda f: f["depth"].update(d=f["depth"].pop("D")), "depth: unknown key 'd'"),
        (lambda f: f["depth"].update(K="1,0"), "K must be a list of numbers"),
        (lambda f: f["depth"].update(width=640.5), "whole numbers"),
        (lambda f: f["depth"].update(width=10**6), "past the limit"),
    ],
)
def test_a_bad_field_is_named(path, change, cause):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))
    with pytest.raises(InputError, match=f"calibration.json: .*{cause}"):
        Calibration.load(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[" * 10**5, "not valid JSON"),
        ("[]", "expected an object"),
        ('{"depth": 1, "depth": 2}', "given twice"),
        (" " * 2**21, "past the limit"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_file_is_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(InputError, match=cause):
        Calibration.load(path)


def test_a_file_of_version_1_opens_whole(tmp_path):
    """The first release wrote this file."""
    stored = Path(__file__).parents[1] / "fixtures/calibration-v1.json"
    depth = Camera(32, 24, [26, 0, 15.5, 0, 26.5, 11.5, 0, 0, 1], [-0.1, 0.02, 0, 0, 0, 0.01, 0, 0])
    color = Camera(64, 48, [56, 0, 31.5, 0, 56, 23.5, 0, 0, 1], [0.01, 0, 0, 0], "equidistant")
    tilt = [1, 0, 0, 0, 0.995004, -0.099833, 0, 0.099833, 0.995004]
    assert Calibration.load(stored) == Calibration(depth, color, tilt, [-0.032, 0.002, 0.004])


LENS = Camera(640, 480, [560, 0, 319.5, 0, 561, 239.5, 0, 0, 1], [-0.1, 1e-05, 0, 0, 0])
ROS_FILE = """\
image_width: 640
image_height: 480
camera_name: rgb
camera_matrix:
  rows: 3
  cols: 3
  data: [560.,   0.     , 319.5,
           0.     , 561., 239.5,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-05, 0, 0, 0]}
projection_matrix: {rows: 3, cols: 4, data: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]}
"""
PRINTED_INFO = """\
header: {frame_id: rgb}
height: 480
width: 640
distortion_model: plumb_bob
d: [-0.1, 1.0e-05, 0.0, 0.0, 0.0]
k: [560.0, 0.0, 319.5, 0.0, 561.0, 239.5, 0.0, 0.0, 1.0]
---
"""


@pytest.mark.parametrize("text", [ROS_FILE, PRINTED_INFO], ids=["file", "message"])
def test_ross_camera_serves_alone_or_as_one_of_two(tmp_path, text):
    (tmp_path / "rgb.yaml").write_text(text)
    assert Calibration.load(tmp_path / "rgb.yaml") == Calibration.registered(LENS)
    rig = {"R_depth_to_color": np.eye(3).tolist(), "t_depth_to_color_m": [0.1, 0, 0]}
    (tmp_path / "rig.yml").write_text(
        yaml.safe_dump({"depth": "rgb.yaml", "color": "rgb.yaml"} | rig)
    )
    assert Calibration.load(tmp_path / "rig.yml") == Calibration(LENS, LENS, np.eye(3), [0.1, 0, 0])


def write_chain(path, topics, widths, **changes):
    """Returns each camera's pose: from the world to that camera."""
    poses, chain = [np.eye(4) for _ in topics], {}
    for index, (pose, topic, width) in enumerate(zip(poses, topics, widths, strict=True)):
        pose[:3, :3] = Rotation.from_rotvec([0.1 * index, -0.05 * index**2, 0.02]).as_matrix()
        pose[:3, 3] = 0.03 * index, 0.01, -0.02 * index
        chain[f"cam{index}"] = {
            "camera_model": "pinhole",
            "intrinsics": [500 + index, 510, 300, 200],
            "distortion_model": "radtan",
            "distortion_coeffs": [-0.2, 0.1, 0.001, 0.002],
            "resolution": [width, 480],
            "rostopic": topic,
            **({"T_cn_cnm1": (pose @ np.linalg.inv(poses[index - 1])).tolist()} if index else {}),
            **changes,
        }
    path.write_text(yaml.safe_dump(chain))
    return poses


@pytest.mark.parametrize(
    ("topics", "widths", "depth", "color"),
    [
        (["/camera/color/image_raw", "/camera/ir/image_raw"], [640, 640], 1, 0),
        (["/tof/amplitude", "/cam1/image_raw"], [800, 640], 0, 1),
        (["/cam0/image_raw", "/cam1/image_raw"], [1280, 640], 1, 0),
        (["/d435/infra1/image", "/d435/infra2/image", "/d435/color/image"], [640] * 3, 0, 2),
    ],
)
def test_kalibrs_chain_takes_depths_points_to_colour(tmp_path, topics, widths, depth, color):
    poses = write_chain(tmp_path / "camchain.yaml", topics, widths)
    rig, point = Calibration.load(tmp_path / "camchain.yaml"), np.array([0.3, -0.2, 2, 1])
    np.testing.assert_allclose(
        rig.R @ (poses[depth] @ point)[:3] + rig.t, (poses[color] @ point)[:3]
    )
    intrinsics = [500 + color, 0, 300, 0, 510, 200, 0, 0, 1]
    assert rig.color == Camera(widths[color], 480, intrinsics, [-0.2, 0.1, 0.001, 0.002])


@pytest.mark.parametrize(
    ("widths", "changes", "cause"),
    [
        ([640, 640], {}, "which camera is which"),
        ([320, 640], {"camera_model": "omni"}, "omni-radtan"),
        ([320, 640], {"T_cn_cnm1": [1, 2]}, "needs 16 numbers"),
    ],
)
def test_a_chain_that_cannot_serve_is_refused(tmp_path, widths, changes, cause):
    write_chain(tmp_path / "camchain.yaml", ["/cam0", "/cam1"], widths, **changes)
    with pytest.raises(InputError, match=cause):
        Calibration.load(tmp_path / "camchain.yaml")


def test_a_tower_of_aliases_is_refused(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10)]
    (tmp_path / "c.yaml").write_text("\n".join(["a0: &a0 [1]", *levels, "K: *a9"]))
    with pytest.raises(InputError, match="aliases"):
        Calibration.load(tmp_path / "c.yaml")
