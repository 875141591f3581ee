"""`dctnet bench`: speed on this machine, beside the peers'."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import FIGURES, Destination, check_outputs


def bench(
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="Repeat for several. 640x480 to 3840x2160 unless set."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=60, help="How long to time each row.")] = 3,
    peers: Annotated[bool, typer.Option(help="Time paper-x4 and OpenCV too.")] = True,
    bags: Annotated[bool, typer.Option(help="Time the real node on a bag too.")] = True,
    pair: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            help="Time a recording's first pair beside OpenCV, not simulated ones. Repeatable.",
        ),
    ] = None,
    json: options.JsonOption = None,
) -> None:
    """Measure speed on this machine. Rows that need a missing library are skipped, and named."""
    from dctnet_ros.node.large_images import reuse_freed_memory
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.bench.pipeline import SIZES
    from dctnet_ros.tools.bench.run import Bench
    from dctnet_ros.tools.report import write_json

    settings = Settings.load(model=model, backend=backend)
    check_outputs([Destination(json, FIGURES)], [Path(settings.model)])
    sizes = [options.parse_size(text) for text in size] if size else SIZES
    reuse_freed_memory()  # As the node does. The peers gain from it too.
    measure = Bench(settings, seconds)
    measure.by_size(sizes, peers)
    if peers:
        measure.beside_opencv(pair or [])
        measure.beside_paper()
    if bags:
        measure.node(peers, pair or [])
    if json:
        write_json(json, measure.figures)
    typer.echo(measure)
