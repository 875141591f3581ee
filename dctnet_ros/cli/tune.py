"""`dctnet tune`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import (
    FIGURES,
    PARAMETERS,
    REPORT,
    Destination,
    check_outputs,
    report_path,
)


def tune(
    context: typer.Context,
    path: options.RecordingArgument,
    out: Annotated[
        Path, typer.Option(metavar="YAML", help="The parameter file to write, or to update.")
    ],
    calibration: options.CalibrationOption = None,
    camera: options.CameraOption = None,
    params: options.ParamsOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    lambda_gain: options.LambdaGainOption = None,
    output_scale: options.OutputScaleOption = None,
    depth_unit_m: options.DepthUnitOption = None,
    rgb_topic: options.RgbTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    truth_topic: options.TruthTopicOption = None,
    json: options.JsonOption = None,
    report: options.ReportOption = None,
) -> None:
    """Find a camera's alignment and its best λ gain, with or without ground truth."""
    from dctnet_ros.node.large_images import reuse_freed_memory
    from dctnet_ros.recordings import open_source
    from dctnet_ros.settings import Settings
    from dctnet_ros.settings.files import ParameterFile, read_parameters
    from dctnet_ros.tools.report import write_json
    from dctnet_ros.tools.tune.page import tuning_report
    from dctnet_ros.tools.tune.run import tune as run

    page_path = report_path("tune", report, json)
    results = [Destination(page_path, REPORT), Destination(json, FIGURES)]
    check_outputs([*results, Destination(out, PARAMETERS)], [path, calibration])
    # What the file to be updated already sets stays, unless --params or an option sets it too.
    parameters = ParameterFile(out).parameters() | (read_parameters(params) if params else {})
    given = options.settings_given(context)
    given.pop("backend", None)
    for_robot = Settings.from_parameters(parameters | given)
    # --backend is for this run alone: the robot may have another.
    settings = replace(for_robot, backend=backend or for_robot.backend)
    reuse_freed_memory()
    with open_source(path, settings, truth_topic, calibration) as source:
        tuning = run(source)
    typer.echo("\n".join(tuning.verdict()))
    page = tuning_report(tuning)
    out.parent.mkdir(parents=True, exist_ok=True)
    replace(tuning.settings, backend=for_robot.backend).save(out)
    page.write(page_path)
    if json:
        write_json(json, tuning.figures())
    typer.echo(f"Parameters: {out}\nReport: {page_path}")
    if tuning.alignment.finding == "too_large":
        raise typer.Exit(1)
