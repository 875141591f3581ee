from dataclasses import fields, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dctnet_ros.errors import InputError
from dctnet_ros.settings import COLOR_FRAMES, PRESETS, Settings, read_parameters

HEAD = "/**:\n  ros__parameters:\n"
ROBOT = """\
# Tuned on the rover.
/**:
    ros__parameters:
        use_sim_time: no   # shared
dctnet:
    ros__parameters:
        camera: 'realsense'
        lambda_gain: 1e0  # by eye
        depth_offset_px:
        - 0.0  # right
        - 0.0  # down

# The planner.
planner: {ros__parameters: {lambda_gain: 7, limit: .nan}}
"""


def bomb(form):
    levels = (f"a{i + 1}: &a{i + 1} {form.format(', '.join([f'*a{i}'] * 9))}" for i in range(9))
    return "\n".join(["a0: &a0 {x: {}}", *levels])


@pytest.fixture
def file_of(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "params.yaml"

    return write


def test_overrides_beat_the_file_and_that_beats_the_preset(file_of):
    path = file_of(HEAD + "    camera: realsense\n    output_scale: 0.5\n    model: clean\n")
    loaded = Settings.load(path, model="paper-x4", backend=None)
    assert (loaded.model, loaded.backend, loaded.output_scale) == ("paper-x4", "auto", 0.5)
    assert loaded.topics()["depth_info"] == "camera/camera/depth/camera_info"
    assert Settings.load(path, camera="kinect_v2").depth_rectified


def test_a_file_saved_without_a_preset_leaves_a_later_presets_topics_alone(tmp_path):
    Settings(depth_offset_px=(1.5, -2)).save(tmp_path / "tuned.yaml")
    loaded = Settings.load(tmp_path / "tuned.yaml", camera="oak_tof")
    assert loaded == replace(Settings.load(camera="oak_tof"), depth_offset_px=(1.5, -2.0))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    camera=st.sampled_from(["", *PRESETS]),
    changes=st.fixed_dictionaries(
        {},
        optional={
            "model": st.text(min_size=1),
            "lambda_gain": st.floats(0, 4),
            "depth_unit_m": st.floats(1e-6, 1),
            "depth_offset_px": st.tuples(st.floats(-64, 64), st.integers(-64, 64)),
            "extrinsics": st.just([0.03, 0, 0, 0, 0.6, 0, 0.8]),
            "rgb_topic": st.sampled_from(["rgb/image_raw", "/on", "~/no"]),
            "depth_info_topic": st.just(""),
            "rgb_rectified": st.booleans(),
        },
    ),
)
def test_what_is_saved_loads_the_same(tmp_path_factory, camera, changes):
    original = replace(Settings.load(camera=camera), **changes)
    path = tmp_path_factory.getbasetemp() / "round_trip.yaml"
    original.save(path)
    assert Settings.load(path) == original


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_saving_changes_only_the_values_that_differ(file_of, encoding, newline):
    path = file_of(ROBOT.replace("\n", newline), encoding)
    replace(Settings.load(path), lambda_gain=2, depth_offset_px=(1.5, -2), model="on").save(path)
    added = "        format_version: 1\n        model: 'on'\n"
    expected = ROBOT.replace("1e0", "2.0").replace("0.0  # right", "1.5  # right")
    expected = expected.replace("0.0  # down\n", "-2.0  # down\n" + added)
    assert path.read_bytes() == expected.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "# Nothing yet",
        "planner:\n  ros__parameters:\n    lambda_gain: 7 # its own",
        HEAD + "    use_sim_time: true\n",
        "dctnet: {ros__parameters: {}}\n" + HEAD + "    lambda_gain:\n",
        "front:\n  dctnet:\n    ros__parameters:\n      extrinsics:\n" + "      - 0.5\n" * 7,
    ],
)
def test_saving_finds_or_makes_the_nodes_section(file_of, text):
    path, tuned = file_of(text), Settings(lambda_gain=2, points_stride=4)
    tuned.save(path)
    assert Settings.load(path) == tuned
    if "dctnet" not in text:
        assert path.read_text().startswith(text)
    if "planner" in text:
        assert read_parameters(path, "/planner") == {"lambda_gain": 7}


@pytest.mark.parametrize(
    "text",
    [
        "image_width: 640\n",
        "\x89PNG\x00",
        HEAD + "    format_version: 2\n",
        "other: {ros__parameters: &shared {lambda_gain: 1}}\ndctnet: {ros__parameters: *shared}",
    ],
)
def test_a_file_that_saving_would_harm_is_left_alone(file_of, text):
    path = file_of(text)
    with pytest.raises(InputError):
        Settings(lambda_gain=2).save(path)
    assert path.read_bytes() == text.encode()


def test_a_file_from_release_0_1_opens_whole():
    assert Settings.load(Path(__file__).with_name("version_1.yaml")) == replace(
        Settings.load(camera="realsense"),
        model="clean",
        backend="onnxruntime",
        lambda_gain=2.25,
        output_scale=0.5,
        rectify_output=True,
        depth_offset_px=(1.5, -0.75),
        depth_unit_m=1e-4,
        extrinsics=(0.015, 0, 0, 0, 0.6, 0, 0.8),
        sync_tolerance_s=1e-5,
        rgb_transport="compressed",
        depth_transport="compressedDepth",
        depth_info_topic="/tof/info",
        depth_rectified=True,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_write_them(file_of, encoding):
    lines = ["lambda_gain: 2", "depth_unit_m: 1e-4", "extrinsics: []", "use_sim_time: true"]
    text = "# λ\n" + HEAD + "".join(f"    {line}\n" for line in lines)
    loaded = Settings.load(file_of(text.replace("\n", "\r\n"), encoding))
    assert loaded == Settings(lambda_gain=2.0, depth_unit_m=0.0001)
    assert isinstance(loaded.lambda_gain, float)


@pytest.mark.parametrize(
    ("section", "node"),
    [
        ("dctnet", "/dctnet"),
        ("dctnet", "/front/dctnet"),
        ("/**/dctnet", "/dctnet"),
        ("/*/dctnet", "/front/dctnet"),
        ("/front/dctnet", "/dctnet"),
    ],
)
def test_the_nodes_section_is_found(file_of, section, node):
    text = f"{section}: {{ros__parameters: {{sync: a}}}}\nother: {{ros__parameters: {{sync: b}}}}"
    assert read_parameters(file_of(text), node) == {"sync": "a"}


def test_one_file_serves_two_cameras_and_neither_is_guessed(file_of):
    path = file_of(
        "/**: {ros__parameters: {output_scale: 0.5}}\n"
        "front: {dctnet: {ros__parameters: {lambda_gain: 1}}}\n"
        "rear: {dctnet: {ros__parameters: {lambda_gain: 3}}}\n"
    )
    assert read_parameters(path, "/rear/dctnet") == {"output_scale": 0.5, "lambda_gain": 3}
    with pytest.raises(InputError, match="/front/dctnet, /rear/dctnet"):
        Settings.load(path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (HEAD + "    lamda_gain: 2", "did you mean 'lambda_gain'"),
        (HEAD + "    Output-Scale: 0.5", "did you mean 'output_scale'"),
        (HEAD + "    lambda_gain: 1,5", "lambda_gain must be a number from 0 to 4, not '1,5'"),
        (HEAD + "    lambda_gain: .nan", "lambda_gain must be"),
        (HEAD + "    lambda_gain: true", "lambda_gain must be"),
        (HEAD + "    lambda_gain:", "lambda_gain must be"),
        (HEAD + "    backend: trt", "one of auto, tensorrt"),
        (HEAD + "    camera: ../kinect", "one of azure_kinect"),
        (HEAD + "    rgb_topic: /my camera", "a ROS topic name"),
        (HEAD + "    extrinsics: [32, 2, -4, 0, 0, 0, 1]", "each within"),
        (HEAD + "    extrinsics: [0, 0, 0, 0, 0, 0, 0]", "quaternion of length 1"),
        (HEAD + "    format_version: 2", "this release reads 1"),
        (HEAD + "  lambda_gain: 2", "must be indented"),
        (HEAD + "\tlambda_gain: 2", "not valid YAML"),
        ("lambda_gain: 2", "has no `ros__parameters:`"),
        ("", "has no `ros__parameters:`"),
        ("a: &a {b: *a}", "not valid YAML"),
        (HEAD + "    points_stride: 1.5", "a whole number from 1"),
        (HEAD + "    min_range_m: 2\n    max_range_m: 1", "less than max_range_m"),
        (bomb("[{}]"), "aliases expanded"),
        (bomb("{{<<: [{}]}}"), "aliases expanded"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(file_of, text, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        Settings.load(file_of(text))
    assert "\n" not in str(refusal.value)


def test_every_parameter_and_preset_is_documented():
    docs = Path(__file__).parents[2] / "docs"
    node, cameras = ((docs / name).read_text("utf-8") for name in ("node.md", "cameras.md"))
    assert [spec.name for spec in fields(Settings) if f"`{spec.name}`" not in node] == []
    assert [name for name in PRESETS if f"`{name}`" not in cameras] == []
    assert tuple(COLOR_FRAMES) == PRESETS
