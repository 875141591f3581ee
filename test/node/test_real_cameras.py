"""Real recordings through the real node. CI runs these on the oldest versions that are allowed."""

import numpy as np
import pytest
from guard.scenes import erased
from node.peers import PERIOD_NS
from node.scene import Lens, image, pixels_of
from scipy.spatial.transform import Rotation

from dctnet_ros import Calibration
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.registration.registrar import Registrar


def info_of(camera, frame):
    lens = Lens(camera.width, camera.height, 1.0, frame, tuple(camera.D.tolist()), camera.model)
    p = np.pad(camera.K, ((0, 0), (0, 1)))
    return lens.info(k=camera.K.ravel().tolist(), p=p.ravel().tolist())


@pytest.mark.parametrize("recording", ["sequences/kinect_fast", "cameras/azure_kinect"])
def test_nothing_is_erased(start_node, data, recording):
    folder = data / recording
    rig = Calibration.load(folder / "calibration.json")
    colours = sorted([*folder.glob("rgb/*"), *folder.glob("color.*")])
    depths = sorted([*folder.glob("depth/*"), *folder.glob("depth.png")])
    pose = [*rig.t.tolist(), *Rotation.from_matrix(rig.R.copy()).as_quat().tolist()]
    # With equal stamps and no self-alignment, the calibration alone says where a sample belongs.
    setup = start_node({"extrinsics": pose, "auto_align": False})
    infos = {"rgb_info": info_of(rig.color, "color"), "depth_info": info_of(rig.depth, "depth")}
    registrar, stamp = Registrar(), None
    for colour, depth in zip(colours, depths, strict=True):
        rgb, depth_m = read_color(colour), read_depth(depth)
        frame = infos | {
            "rgb": image(rgb, "rgb8", "color"),
            "depth": image(depth_m, "32FC1", "depth"),
        }
        if stamp is None:
            setup.stream(frame)
            stamp = 10**13
        stamp += PERIOD_NS
        found_m = pixels_of(setup.exchange(frame, stamp)["image"])
        pair = registrar(rgb, depth_m, rig)
        assert np.isfinite(found_m[pair.depth_m > 0]).mean() > 0.97
        assert erased(found_m, pair) == 0, depth.name
