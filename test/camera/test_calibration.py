import json

import numpy as np
import pytest
from camera.raycast import femto_bolt

from dctnet_ros.camera.calibration import Calibration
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
