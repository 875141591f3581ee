"""`dctnet build-engine`: a TensorRT engine ahead of time."""

import re
from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli.options import ModelOption
from dctnet_ros.errors import BackendError, InputError
from dctnet_ros.runtime.backend import Size


def build_engine(
    size: Annotated[
        str, typer.Option(metavar="WxH", help="Of the output: the colour size × output_scale.")
    ],
    model: ModelOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the engine here, for trtexec.")
    ] = None,
    workspace_mb: Annotated[
        int | None, typer.Option(min=1, help="Limit the scratch memory of the engine's layers.")
    ] = None,
) -> None:
    """Build and check a TensorRT engine in the cache, so that the node starts at once."""
    from dctnet_ros.camera.arrays import check_size
    from dctnet_ros.model.catalog import resolve

    match = re.fullmatch(r"([1-9]\d*)[x×]([1-9]\d*)", size.lower())
    if not match:
        raise InputError(f"--size must be WIDTHxHEIGHT, such as 1280x720, not {size!r}")
    frame = Size(*map(int, match.groups()))
    check_size(*frame, "--size")
    weights = resolve(model or "default")
    try:
        from dctnet_ros.runtime.engine_ahead import build_ahead
    except ImportError as error:
        raise BackendError(f"tensorrt can't run: {error}") from error

    cached = build_ahead(weights, frame, workspace_mb)
    engine = cached.read()
    if engine is None:
        raise BackendError(f"can't write {cached.path}: set DCTNET_CACHE to a writable folder")
    if out:
        out.write_bytes(engine)
    typer.echo(out or cached.path)
