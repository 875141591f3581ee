"""`dctnet evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import FIGURES, REPORT, Destination, check_outputs, report_path
from dctnet_ros.errors import InputError

PAPER_SCALE = 4


def evaluate(
    context: typer.Context,
    path: options.RecordingArgument,
    calibration: options.CalibrationOption = None,
    camera: options.CameraOption = None,
    params: options.ParamsOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    lambda_gain: options.LambdaGainOption = None,
    output_scale: options.OutputScaleOption = None,
    depth_unit_m: options.DepthUnitOption = None,
    dense: options.DenseOption = False,
    rgb_topic: options.RgbTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    truth_topic: options.TruthTopicOption = None,
    withhold: Annotated[
        int | None,
        typer.Option(
            min=2,
            max=16,
            metavar="N",
            help="Reduce the depth N times and score against the original: for regressions only.",
        ),
    ] = None,
    compare_every: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Run the baselines on two frames in every N of a sequence; 1 is all.",
        ),
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="paper", help="Follow the DCTNet paper's benchmark.")
    ] = None,
    scale: Annotated[
        int | None, typer.Option(metavar="N", help="The paper's magnification: 4 unless set.")
    ] = None,
    json: options.JsonOption = None,
    report: options.ReportOption = None,
) -> None:
    """Say whether DCTNet helps on a recording, with or without truth, beside the usual filters."""
    from dctnet_ros.node.large_images import reuse_freed_memory
    from dctnet_ros.recordings import open_source
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.evaluate.run import evaluate as run
    from dctnet_ros.tools.report import write_json

    settings = Settings.load(params, **options.settings_given(context))
    page = None if protocol else report_path("evaluate", report, json)
    inputs = [path, calibration, params, Path(settings.model)]
    check_outputs([Destination(page, REPORT), Destination(json, FIGURES)], inputs)
    if protocol not in (None, "paper"):
        raise InputError(f"--protocol must be paper, or left out, not {protocol!r}")
    if page is None:
        from dctnet_ros.tools.evaluate.paper_protocol import evaluate_paper_protocol

        if withhold or report or output_scale:
            raise InputError("--protocol paper takes no --withhold, --report or --output-scale")
        factor = PAPER_SCALE if scale is None else scale
        figures = evaluate_paper_protocol(
            path, factor, settings.model, settings.backend, settings.lambda_gain
        )
        typer.echo("RMSE {rmse:.5f} {unit}; bicubic {bicubic_rmse:.5f}".format_map(figures))
        if json:
            write_json(json, figures)
        return

    if scale is not None:
        raise InputError("--scale belongs to --protocol paper; see --withhold")
    reuse_freed_memory()
    with open_source(path, settings, truth_topic, calibration) as source:
        evaluation = run(source, source.settings.upsampler(dense), withhold, compare_every)
    typer.echo(
        "\n\n".join([*map(str, evaluation.summary.tables()), "\n".join(evaluation.verdict())])
    )
    if json:
        write_json(json, evaluation.figures())
    evaluation.report().write(page)
    typer.echo(f"\nReport: {page}")
