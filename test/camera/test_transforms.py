from types import SimpleNamespace as Fields

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from dctnet_ros.camera.transforms import StaticTransforms, from_pose, to_pose
from dctnet_ros.errors import InputError

STILL = (0, 0, 0, 0, 0, 0, 1)


def tree(*links):
    transforms = StaticTransforms()
    for parent, child, (x, y, z, qx, qy, qz, qw) in links:
        pose = Fields(translation=Fields(x=x, y=y, z=z), rotation=Fields(x=qx, y=qy, z=qz, w=qw))
        transforms.add(Fields(header=Fields(frame_id=parent), child_frame_id=child, transform=pose))
    return transforms


def test_poses_agree_with_scipy_both_ways():
    for quaternion in [*np.eye(4), *Rotation.random(50, 0).as_quat()]:
        R, t = from_pose([1, 2, 3, *quaternion])
        assert_allclose(R, Rotation.from_quat(quaternion).as_matrix(), atol=1e-12)
        assert_allclose(to_pose(R, t)[:3], [1, 2, 3])
        assert abs(np.dot(to_pose(R, t)[3:], quaternion)) == pytest.approx(1)


def test_lookup_goes_up_one_branch_and_down_another():
    turns, moves = Rotation.random(3, 1), np.random.default_rng(1).normal(size=(3, 3))
    links = [("/base", "link"), ("link", "/depth"), ("base", "rgb")]
    poses = np.hstack([moves, turns.as_quat()])
    transforms = tree(*((*link, pose) for link, pose in zip(links, poses, strict=True)))
    point = np.array([0.1, 0.2, 0.3])
    in_base = turns[0].apply(turns[1].apply(point) + moves[1]) + moves[0]
    R, t = transforms.lookup("/rgb", "depth")
    assert_allclose(R @ point + t, turns[2].inv().apply(in_base - moves[2]))


def test_the_latest_transform_holds():
    transforms = tree(("rgb", "depth", STILL), ("rgb", "depth", (0.05, 0, 0, 0, 0, 0, 1)))
    assert transforms.lookup("rgb", "depth")[1].tolist() == [0.05, 0, 0]


def test_a_gap_names_the_frames_even_in_a_tree_that_loops():
    with pytest.raises(InputError, match=r"links 'a' to 'rgb' \(frames in TF: a, b\)"):
        tree(("a", "b", STILL), ("b", "a", STILL)).lookup("rgb", "a")


def test_a_bad_transform_fails_only_the_lookups_through_it():
    transforms = tree(("base", "wheel", (0,) * 7), ("base", "rgb", STILL))
    assert_allclose(transforms.lookup("rgb", "base")[0], np.eye(3))
    with pytest.raises(InputError, match=r"'wheel'.*length 1"):
        transforms.lookup("rgb", "wheel")
