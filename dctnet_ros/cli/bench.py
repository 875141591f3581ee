"""`dctnet bench`: speed on this machine, beside peers and against the targets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import FIGURES, Destination, check_outputs

if TYPE_CHECKING:
    from dctnet_ros.upsampler import Upsampler


def bench(
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="Repeat for several. 640x480 to 3840x2160 unless set."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=60, help="How long to time each row.")] = 3,
    peers: Annotated[bool, typer.Option(help="Time paper-x4 and OpenCV too.")] = True,
    bags: Annotated[bool, typer.Option(help="Time the live node and the bag commands too.")] = True,
    pair: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            help="Time registration on its color.jpg, depth.png and calibration.json.",
        ),
    ] = None,
    json: options.JsonOption = None,
) -> None:
    """Measure speed on this machine. Rows that need a missing library are skipped, and named."""
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.bench.pipeline import SIZES
    from dctnet_ros.tools.bench.run import peer_parts, run_benchmark
    from dctnet_ros.tools.bench.summary import as_text
    from dctnet_ros.tools.report import write_json

    settings = Settings.load(model=model, backend=backend)
    check_outputs([Destination(json, FIGURES)], [Path(settings.model)])
    sizes = [options.parse_size(text) for text in size] if size else SIZES

    def node(upsample: "Upsampler") -> dict[str, Any]:
        from dctnet_ros.tools.bench.bags import time_node

        return time_node(settings, upsample, seconds)

    def offline(upsample: "Upsampler") -> dict[str, Any]:
        from dctnet_ros.tools.bench.bags import time_offline

        return time_offline(settings, upsample, seconds)

    parts = peer_parts(sizes, seconds, pair) if peers else {}
    if bags:
        parts |= {"node": node, "offline": offline}
    figures = run_benchmark(settings.model, settings.backend, sizes, seconds, parts)
    if json:
        write_json(json, figures)
    typer.echo(as_text(figures))
