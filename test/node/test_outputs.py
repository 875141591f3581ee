"""What the node publishes, and its live parameter."""

import numpy as np
import pytest
from node.peers import assert_right, frame
from node.scene import COLOR, REGISTERED, TOF, Lens, image, pixels_of, rays_of
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter

from dctnet_ros import Calibration, Label, Upsampler
from dctnet_ros.camera.lens import Camera

OUTPUTS = ("image", "image_raw", "camera_info", "labels", "confidence", "points", "rgb", "preview")
BARREL = Lens(160, 120, 120.0, D=(-0.25, 0.08, 0.002, -0.001, 0.0))


@pytest.fixture(scope="module")
def node(running_node):
    with running_node({"extrinsics": TOF.pose}, outputs=OUTPUTS) as setup:
        setup.stream(frame())
        yield setup


def call(node, service, name, **request):
    client = node.peer.create_client(service, f"{node.namespace}/dctnet/{name}")
    node.wait_for(client.service_is_ready)
    replies = []
    node.wait_for(
        lambda: any(reply.done() for reply in replies),
        lambda: replies.append(client.call_async(service.Request(**request))),
    )
    return next(reply for reply in replies if reply.done()).result()


def set_parameter(node, name, value):
    change = Parameter(name, value=value).to_parameter_msg()
    return call(node, SetParameters, "set_parameters", parameters=[change]).results[0]


def test_every_output_has_the_colour_images_header_and_size(node):
    messages = frame(tof=TOF)
    outputs = node.exchange(messages)
    assert_right(outputs)
    for message in outputs.values():
        assert message.header == messages["rgb"].header
        assert (message.width, message.height) == (COLOR.width, COLOR.height)
    assert outputs["camera_info"] == messages["rgb_info"]
    assert outputs["rgb"] == messages["rgb"]
    unknown = np.isnan(pixels_of(outputs["image"]))
    assert unknown.any()
    assert np.array_equal(~pixels_of(outputs["preview"]).any(axis=2), unknown)


def test_the_encodings_agree_and_keep_rep_117_and_118(node):
    depth_m = REGISTERED.view()[1]
    depth_m[:10, :10], depth_m[:10, 20:30], depth_m[:10, 40:50] = -np.inf, np.inf, np.nan
    depth_m[50:, :10] = 70.0
    outputs = node.exchange(frame(depth=image(depth_m, "32FC1")))
    metres, millimetres, labels = (pixels_of(outputs[n]) for n in ("image", "image_raw", "labels"))
    assert [outputs[n].encoding for n in ("image", "image_raw")] == ["32FC1", "16UC1"]
    spots = [8, 8, 8, 112, 60], [8, 50, 90, 8, 80]
    np.testing.assert_allclose(metres[spots], [-np.inf, np.inf, np.nan, 70.0, 1.0], rtol=0.01)
    assert list(labels[spots]) == [Label.TOO_CLOSE, Label.NO_RETURN, 0, 1, 1]
    fits = np.isfinite(metres) & (metres < 65.535)
    assert not millimetres[~fits].any()
    np.testing.assert_allclose(millimetres[fits], metres[fits] * 1000, atol=0.51)


def test_the_cloud_lies_on_undistorted_rays(node):
    outputs = node.exchange(frame(BARREL, TOF))
    cloud = outputs["points"]
    layout = {field.name: ("<f4", field.offset) for field in cloud.fields}
    points = np.frombuffer(cloud.data, layout).reshape(cloud.height, cloud.width)
    assert (cloud.point_step, cloud.row_step) == (points.itemsize, points[0].nbytes)
    expected = rays_of(BARREL.info()) * pixels_of(outputs["image"])[..., None]
    np.testing.assert_allclose(np.dstack([points[axis] for axis in "xyz"]), expected, atol=1e-3)
    assert points["rgb"][60, 80].tobytes()[:3] == bytes([40, 60, 200])


@pytest.mark.parametrize("rectify", [False, True])
def test_camera_info_is_true_for_scaled_and_rectified_output(start_node, rectify):
    parameters = {"output_scale": 0.75, "rectify_output": rectify, "extrinsics": TOF.pose}
    node = start_node(parameters, outputs=("image", "camera_info", "rgb"))
    outputs = node.stream(frame(BARREL.scaled(2), TOF.scaled(2)))
    assert outputs["image"].width == 240
    assert any(outputs["camera_info"].d) != rectify
    assert_right(outputs, edge_m=0.015)
    red = pixels_of(outputs["rgb"])[..., 0] > 135
    assert (red != (pixels_of(outputs["image"]) < 2)).mean() < 0.015


def test_confidence_and_the_settings_that_change_while_running(node):
    whole = node.exchange(frame(tof=TOF))
    known = np.isfinite(pixels_of(whole["image"]))
    confidence = pixels_of(whole["confidence"])
    assert whole["confidence"].encoding == "mono8"
    assert not confidence[~known].any() and np.median(confidence[known]) > 200

    changes = {"max_range_m": 2, "points_stride": 3, "extrinsics": [0.0, 0.2, *TOF.pose[2:]]}
    try:
        for name, value in changes.items():
            assert set_parameter(node, name, value).successful
        assert "less than max_range_m" in set_parameter(node, "min_range_m", 2.5).reason
        outputs = node.exchange(frame(tof=TOF))
    finally:
        for name, value in {"max_range_m": 0, "points_stride": 1, "extrinsics": TOF.pose}.items():
            set_parameter(node, name, value)
    depth_m, cloud = pixels_of(outputs["image"]), outputs["points"]
    assert np.nanmax(depth_m) < 1.1
    rows = [np.nonzero(pixels_of(each["image"]) < 2)[0].mean() for each in (whole, outputs)]
    assert rows[1] - rows[0] == pytest.approx(0.2 * COLOR.focal_px, abs=2)
    z_m = np.frombuffer(cloud.data, "<f4").reshape(cloud.height, cloud.width, 4)[..., 2]
    np.testing.assert_array_equal(z_m, depth_m[::3, ::3])


def test_lambda_gain_changes_live_and_matches_the_python_api(node):
    rgb, depth_m = COLOR.view()[0], REGISTERED.view()[1]
    depth_m *= np.random.default_rng(0).normal(1, 0.01, depth_m.shape).astype(np.float32)
    calibration = Calibration.registered(Camera(COLOR.width, COLOR.height, COLOR.K))
    upsample = Upsampler()
    seen = []
    for name in ("temporal", "auto_align"):
        assert set_parameter(node, name, False).successful
    for gain in (0, 3.5, 1.0):
        assert set_parameter(node, "lambda_gain", gain).successful
        seen.append(pixels_of(node.exchange(frame(depth=image(depth_m, "32FC1")))["image"]))
        np.testing.assert_allclose(seen[-1], upsample(rgb, depth_m, calibration, gain).depth_m)
    assert not np.array_equal(seen[0], seen[1], equal_nan=True)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("lambda_gain", 4.5, "out of range"),
        ("lambda_gain", float("nan"), "out of range"),
        ("lambda_gain", -1, "from 0 to 4"),
        ("lambda_gain", "high", "from 0 to 4"),
        ("lambda_gain", None, "from 0 to 4"),
        ("output_scale", 0.5, "read-only"),
        ("depth_is_range", True, "read-only"),
        ("points_stride", 1.5, "a whole number"),
    ],
)
def test_a_bad_change_is_refused_with_the_reason(node, name, value, reason):
    result = set_parameter(node, name, value)
    assert not result.successful
    assert reason in result.reason
    assert_right(node.exchange(frame()))


def test_lambda_gain_has_a_range_for_rqt(node):
    reply = call(node, DescribeParameters, "describe_parameters", names=["lambda_gain"])
    (limits,) = reply.descriptors[0].floating_point_range
    assert (limits.from_value, limits.to_value) == (0.0, 4.0)


def test_diagnostics_give_rates_stages_and_the_back_end(node):
    node.stream(frame())
    status = node.status_with("ok", lambda: node.driver.send(**frame()))
    values = {value.key: value.value for value in status.values}
    assert status.level == status.OK
    assert values["backend"] in ("onnxruntime", "tensorrt", "torch")
    for key in ("rate_hz/output", "latency_ms/register", "latency_ms/infer", "total_ms/publish"):
        assert float(values[key]) > 0
