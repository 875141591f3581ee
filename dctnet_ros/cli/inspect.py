"""`dctnet inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli.options import LambdaGainOption, ModelOption, ParamsOption
from dctnet_ros.cli.outputs import Destination, check_outputs
from dctnet_ros.model.catalog import require_torch


def inspect(
    rgb: Annotated[Path, typer.Option(metavar="FILE", help="The colour image.")],
    depth: Annotated[Path, typer.Option(metavar="FILE", help="The depth image.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write.")],
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="True depth. Without it, the map shows what changed."),
    ] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    model: ModelOption = None,
    lambda_gain: LambdaGainOption = None,
    params: ParamsOption = None,
) -> None:
    """Draw the edge attention, the shared and private features, and the error for one pair."""
    require_torch("inspecting a model")
    from dctnet_ros.camera.calibration import Calibration
    from dctnet_ros.camera.files import read_depth
    from dctnet_ros.recordings.folder_source import load_files
    from dctnet_ros.recordings.source import TruthRegistrar
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.inspection import draw_insides

    settings = Settings.load(params, model=model, lambda_gain=lambda_gain)
    check_outputs(
        [Destination(out)], [rgb, depth, truth, calibration, params, Path(settings.model)]
    )
    lenses = Calibration.load(calibration) if calibration else None
    inputs = load_files(rgb, depth, lenses, settings)
    truth_m = TruthRegistrar(settings)(inputs, read_depth(truth), None) if truth else None
    draw_insides(settings, inputs, truth_m, out)
    typer.echo(f"Picture: {out}")
