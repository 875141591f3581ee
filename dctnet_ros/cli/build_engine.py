"""`dctnet build-engine`: a TensorRT engine ahead of time."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli.options import ModelOption, parse_size
from dctnet_ros.cli.outputs import Destination, check_outputs
from dctnet_ros.errors import BackendError


def build_engine(
    size: Annotated[
        str, typer.Option(metavar="WxH", help="Of the output: the colour size × output_scale.")
    ],
    model: ModelOption = None,
    magnification: Annotated[
        float, typer.Option(min=0, help="Output pixels across one sensor pixel, if above 4.")
    ] = 1.0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the engine here, for trtexec.")
    ] = None,
    workspace_mb: Annotated[
        int | None, typer.Option(min=1, help="Limit the scratch memory of the engine's layers.")
    ] = None,
) -> None:
    """Build and check a TensorRT engine in the cache, so that the node starts at once."""
    from dctnet_ros.model.catalog import resolve

    frame = parse_size(size)
    weights = resolve(model or "default")
    check_outputs([Destination(out)], [weights])
    try:
        from dctnet_ros.runtime.engine_ahead import build_ahead
    except ImportError as error:
        raise BackendError(f"tensorrt can't run: {error}") from error

    cached = build_ahead(weights, frame, magnification, workspace_mb)
    engine = cached.read()
    if engine is None:
        raise BackendError(f"can't write {cached.path}: set DCTNET_CACHE to a writable folder")
    if out:
        out.write_bytes(engine)
    typer.echo(out or cached.path)
