"""No command destroys a user's file."""

import shlex
from pathlib import Path

import pytest
from recordings import examples as recordings
from recordings.examples import dctnet, record

from dctnet_ros import Calibration
from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.cli.outputs import FIGURES, REPORT, Destination, check_outputs
from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.tools.report import Report, write_json

PAIR = "--rgb scene/rgb.png --depth scene/depth.png"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scene").mkdir()
    write_color("scene/rgb.png", recordings.color(32))
    write_depth("scene/depth.png", recordings.view(8))
    Calibration.registered(recordings.camera(32)).save("scene/calibration.json")
    Settings().save("robot.yaml")
    Path("one.mcap").hardlink_to(next(record(Path("bag"), 1).glob("*.mcap")))
    Path("soft.png").symlink_to("scene/depth.png")
    Path("hard.png").hardlink_to("scene/depth.png")
    Path("soft.json").symlink_to("one.mcap")
    for name in "notes.html", "demo.png":
        Path(name).write_text("mine")
    return lambda: {path: path.read_bytes() for path in Path().rglob("*.*")}


@pytest.mark.parametrize(
    "command",
    [
        "evaluate one.mcap --json one.mcap",
        "evaluate one.mcap --json soft.json",
        "evaluate bag --report bag/metadata.yaml",
        "evaluate scene --json scene/calibration.json",
        "evaluate scene --report hard.png",
        "evaluate scene --json notes.json",
        "evaluate scene --json new.txt --report ./scene/../new.txt",
        "evaluate scene --protocol paper --json scene/rgb.png",
        "replay bag --params robot.yaml --json robot.yaml",
        "tune bag --out bag/metadata.yaml",
        "tune scene --out scene/calibration.json",
        "tune scene --out robot.yaml --report robot.yaml",
        "tune scene --params robot.yaml --out new.yaml --json robot.yaml",
        f"inspect {PAIR} --out scene/depth.png",
        f"upsample {PAIR} --out soft.png",
        f"upsample {PAIR} --out hard.png",
        "upsample scene --out bag",
        "bench --json robot.yaml",
        "train --data scene --out hard.png",
        "build-engine --size 64x64 --out one.mcap",
        "demo --out .",
    ],
)
def test_a_users_file_is_refused_as_an_output_and_nothing_is_written(files, command):
    before = files()
    with pytest.raises(InputError, match=r"overwritten|two outputs"):
        dctnet(*shlex.split(command))
    assert files() == before


def test_our_own_earlier_results_are_replaced_even_in_an_input_folder(files):
    write_json(Path("scene/a.json"), {"verdict": []})
    Report("title", [], "good").write(Path("scene/a.html"))
    Path("empty.json").touch()
    kinds = {"scene/a.json": FIGURES, "scene/a.html": REPORT, "empty.json": FIGURES}
    check_outputs([Destination(Path(name), kind) for name, kind in kinds.items()], [Path("scene")])
    with pytest.raises(InputError, match="is a file of the input scene"):
        check_outputs([Destination(Path("hard.png"))], [Path("scene")])
