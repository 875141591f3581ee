"""`dctnet replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import FIGURES, REPORT, Destination, check_outputs, report_path


def _limit(text: str) -> Any:
    return typer.Option(metavar="X", help=f"Exit with 1 if {text}.")


def replay(
    context: typer.Context,
    path: options.RecordingArgument,
    rate: Annotated[float, typer.Option(help="Times the recorded speed.")] = 1.0,
    loop: Annotated[int, typer.Option(metavar="N", help="Play the bag N times.")] = 1,
    max_p99_ms: Annotated[float | None, _limit("the 99th percentile of latency is above X")] = None,
    max_rmse_mm: Annotated[float | None, _limit("the error against the truth is above X")] = None,
    min_rate_hz: Annotated[float | None, _limit("the output's rate is below X")] = None,
    max_lost_pct: Annotated[float | None, _limit("more than X % of frames are lost")] = None,
    max_memory_mb: Annotated[float | None, _limit("the node's memory goes above X")] = None,
    calibration: options.CalibrationOption = None,
    camera: options.CameraOption = None,
    params: options.ParamsOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    lambda_gain: options.LambdaGainOption = None,
    rgb_topic: options.RgbTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    truth_topic: options.TruthTopicOption = None,
    depth_unit_m: options.DepthUnitOption = None,
    output_scale: options.OutputScaleOption = None,
    json: options.JsonOption = None,
    report: options.ReportOption = None,
) -> None:
    """Play a recording to the real node, apart from any robot, and measure what comes back."""
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.replay import run as live
    from dctnet_ros.tools.replay.outcome import Requirements
    from dctnet_ros.tools.replay.report import write_results

    settings = Settings.load(params, **options.settings_given(context))
    report = report_path("replay", report, json)
    inputs = [path, calibration, params, Path(settings.model)]
    check_outputs([Destination(report, REPORT), Destination(json, FIGURES)], inputs)
    limits = Requirements(max_p99_ms, max_rmse_mm, min_rate_hz, max_lost_pct, max_memory_mb)
    outcome = live.replay(
        path,
        settings,
        limits,
        rate=rate,
        loops=loop,
        truth_topic=truth_topic,
        calibration=calibration,
    )
    typer.echo(outcome)
    write_results(outcome, report, json)
    typer.echo(f"\nReport: {report}")
    if not outcome.passed:
        raise typer.Exit(1)
