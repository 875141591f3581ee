"""Options that several commands share. Where one is left out, its value is None."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dctnet_ros.errors import InputError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS, SHIPPED_MODELS

if TYPE_CHECKING:
    from dctnet_ros.runtime.backend import Size

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME|FILE",
        help=f"{', '.join([*SHIPPED_MODELS, *PAPER_CHECKPOINTS])}, an .onnx graph, or weights.",
    ),
]
BackendOption = Annotated[
    str | None,
    typer.Option("--backend", metavar="NAME", help="auto, tensorrt, onnxruntime or torch."),
]
CameraOption = Annotated[
    str | None,
    typer.Option("--camera", metavar="PRESET", help="A camera preset, such as azure_kinect."),
]
ParamsOption = Annotated[
    Path | None,
    typer.Option("--params", metavar="YAML", help="A ROS parameter file, as `dctnet tune` writes."),
]
LambdaGainOption = Annotated[
    float | None,
    typer.Option("--lambda-gain", help="How far depth follows colour: 0 to 4, and 1 as trained."),
]
JsonOption = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the figures as JSON.")
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Write the HTML report here.")
]
OutputScaleOption = Annotated[
    float | None, typer.Option("--output-scale", help="The output's size over the colour image's.")
]
CalibrationOption = Annotated[
    Path | None,
    typer.Option(
        "--calibration", metavar="JSON|YAML", help="For image files: ours, ROS's or Kalibr's."
    ),
]
RecordingArgument = Annotated[
    Path, typer.Argument(metavar="BAG|FOLDER", help="A bag, or a folder of images.")
]
DenseOption = Annotated[
    bool,
    typer.Option("--dense", help="Turn the guard off and answer every pixel: not for planning."),
]
DepthUnitOption = Annotated[
    float | None,
    typer.Option("--depth-unit-m", help="Metres per count of integer depth: 0.001 unless set."),
]
RgbTopicOption = Annotated[
    str | None,
    typer.Option("--rgb-topic", metavar="TOPIC", help="The colour images. Found if left out."),
]
DepthTopicOption = Annotated[
    str | None,
    typer.Option("--depth-topic", metavar="TOPIC", help="The depth images. Found if left out."),
]
TruthTopicOption = Annotated[
    str | None,
    typer.Option(
        "--truth-topic", metavar="TOPIC", help="True depth: depth_truth/image_raw unless set."
    ),
]


def settings_given(context: typer.Context) -> dict[str, Any]:
    """The options of the running command that were given, and that set the node's parameters."""
    from dctnet_ros.settings import Settings

    names = Settings().parameters()
    return {
        key: value for key, value in context.params.items() if key in names and value is not None
    }


def parse_size(text: str) -> "Size":
    from dctnet_ros.camera.arrays import check_size
    from dctnet_ros.runtime.backend import Size

    match = re.fullmatch(r"(\d{1,9})[x×](\d{1,9})", text.lower())
    if not match:
        raise InputError(f"--size must be WIDTHxHEIGHT, such as 1280x720, not {text!r}")
    size = Size(*map(int, match.groups()))
    check_size(*size, "--size")
    return size
