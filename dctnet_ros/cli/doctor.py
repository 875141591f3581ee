"""`dctnet doctor`."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from dctnet_ros.cli import options


def doctor(
    recording: Annotated[
        Path | None, typer.Argument(metavar="[BAG|FOLDER]", help="Without one, the live ROS graph.")
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="How long to listen.")] = 3,
    camera: options.CameraOption = None,
    params: options.ParamsOption = None,
    rgb_topic: options.RgbTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    depth_unit_m: options.DepthUnitOption = None,
    calibration: options.CalibrationOption = None,
) -> None:
    """Find a camera's topics, check them, and print the launch line or the fix."""
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.doctor.diagnosis import diagnose
    from dctnet_ros.tools.doctor.findings import has_fault
    from dctnet_ros.tools.ros_graph import require_ros

    logging.getLogger("dctnet_ros.recordings.discovery").disabled = True  # The findings name them.
    topics = {"rgb_topic": rgb_topic, "depth_topic": depth_topic}
    settings = Settings.load(params, camera=camera, depth_unit_m=depth_unit_m, **topics)
    if recording:
        diagnosis = diagnose(recording, settings, params, calibration=calibration)
    else:
        require_ros()
        from dctnet_ros.tools.doctor.survey import survey

        with TemporaryDirectory(prefix="dctnet-doctor-") as scratch:
            heard = Path(scratch, "heard")
            diagnosis = diagnose(heard, settings, params, survey(settings, seconds, heard))
    typer.echo(diagnosis)
    if has_fault(diagnosis.findings):
        raise typer.Exit(1)
