"""Messages in each form that drivers send give the arrays and calibration of the plain ones."""

import gzip
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from node.scene import COLOR, TOF, Lens, assert_shows_scene, image, millimetres, zstd_image

from dctnet_ros.camera.arrays import to_metres
from dctnet_ros.camera.codecs import decode_color, decode_depth
from dctnet_ros.camera.compression import zstd
from dctnet_ros.errors import InputError
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Rig

POSED = Settings(extrinsics=TOF.pose)


def decoded(settings, depth, depth_info=None, rig=None):
    rig = rig or Rig(settings)
    rig.add_info("rgb", COLOR.info())
    if depth_info:
        rig.add_info("depth", depth_info)
    return rig.pair(COLOR.color(), depth).decode()


def assert_registers(inputs):
    assert_shows_scene(Registrar()(*inputs).depth_m, COLOR.info())


def test_65535_is_not_a_distance():
    counts = np.uint16([[65534, 65535]])
    for depth_m in (to_metres(counts), decode_depth(image(counts, "16UC1"))):
        np.testing.assert_allclose(depth_m, [[65.534, np.nan]])
    assert to_metres(np.float32([[65535]])) == 65535


def test_extrinsics_and_the_depth_lens_hold_though_both_images_name_one_frame():
    tof = Lens(160, 120, 90.0, position_m=TOF.position_m)
    assert_registers(decoded(POSED, tof.depth(), tof.info()))
    for info in (COLOR.info(), TOF.info()):  # As a driver that aligns depth may send it.
        assert not decoded(POSED, COLOR.depth(), info).calibration.t.any()


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_the_zstd_transport(compress):
    rgb, depth_m = COLOR.view()
    packed = zstd_image(image(rgb[..., ::-1], "bgr8"), compress)
    assert np.array_equal(decode_color(packed), rgb)
    big_endian = image(millimetres(depth_m).astype(">u2"), "16UC1", is_bigendian=1)
    np.testing.assert_allclose(decode_depth(zstd_image(big_endian, compress)), depth_m, rtol=1e-3)
    data = packed.data.tobytes()
    huge = struct.pack("<II", 60000, 60000) + data[8:]
    for bad in (data[:10], data[:40], data[:25] + bytes(200), huge):
        with pytest.raises(InputError):
            decode_color(SimpleNamespace(format="zstd", data=bad))


@pytest.mark.parametrize("D", [(0.0,) * 5, (-0.12, 0.02, 0.001, -0.002, 0.0)])
@pytest.mark.parametrize("with_info", [False, True])
def test_an_organised_cloud_is_depth_with_or_without_camera_info(D, with_info):
    tof, rig = Lens(80, 72, 70.0, TOF.frame, D, position_m=TOF.position_m), Rig(POSED)
    inputs = decoded(POSED, tof.cloud(), tof.info() if with_info else None, rig)
    np.testing.assert_allclose(inputs.calibration.depth.K, tof.K, atol=0.01)
    assert_registers(inputs)
    # Another frame must not change the calibration, which would end the stream's history.
    assert decoded(POSED, tof.cloud(np.eye(3) * 1.1), rig=rig).calibration == inputs.calibration


def test_a_cloud_in_body_axes():
    to_body = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    body_in_color = Settings(extrinsics=(*TOF.position_m, 0.5, -0.5, 0.5, 0.5))
    assert_registers(decoded(body_in_color, TOF.cloud(to_body)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"height": 1, "width": 80 * 72}, "not organised"),
        ({"height": 80, "width": 72}, "not those of a camera"),
        ({"height": 73}, "truncated"),
        ({"point_step": 8}, "overrun"),
        ({"fields": []}, "x, y and z"),
    ],
)
def test_a_cloud_that_is_no_depth_image_is_refused(changes, cause):
    cloud = TOF.cloud()
    for name, value in changes.items():
        setattr(cloud, name, value)
    with pytest.raises(InputError, match=cause):
        decoded(POSED, cloud)
