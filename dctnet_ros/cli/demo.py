"""`dctnet demo`."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import FIGURES, REPORT, Destination, Kind, check_outputs


def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where its files go.")] = Path("out"),
    frames: Annotated[int, typer.Option(min=1, max=900, help="The bag's length, at 30 Hz.")] = 90,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
) -> None:
    """Record a real scene through a simulated ToF sensor, and replay it to the real node."""
    from dctnet_ros.camera.files import write_color
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.replay.demo import run_demo, side_by_side
    from dctnet_ros.tools.replay.report import write_results

    picture, report, figures = (out / f"demo.{suffix}" for suffix in ("png", "html", "json"))
    earlier_picture = Kind("an earlier demo's picture", lambda _: report.exists())
    kinds = {picture: earlier_picture, report: REPORT, figures: FIGURES}
    check_outputs([Destination(*each) for each in kinds.items()], [])
    outcome = run_demo(out, Settings.load(model=model, backend=backend), frames)
    typer.echo(f"{outcome}\n\nBag:     {outcome.source.path}")
    if example := outcome.accuracy.card.example:
        write_color(picture, side_by_side(example))
        typer.echo(f"Picture: {picture}")
    write_results(outcome, report, figures)
    typer.echo(f"Report:  {report}")
    if not outcome.passed:
        raise typer.Exit(1)
