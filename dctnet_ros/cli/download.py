"""`dctnet download`: the paper's checkpoints and test sets."""

from typing import Annotated

import typer


def download(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="paper-x4, paper-x8, paper-x16, paper-real, Middlebury, Lu, NYUDepthv2_Test, "
            "RGBDD or RGBDD_Test_Realscene. All of them if none is given.",
        ),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="URL", help="A mirror of the authors' GitHub repository.")
    ] = None,
) -> None:
    """Fetch the DCTNet authors' checkpoints and test sets into the cache. They state no licence."""
    from dctnet_ros.tools.download import NAMES, REPOSITORY, download_all

    for name, path in download_all(names or NAMES, source or REPOSITORY):
        typer.echo(f"{name}: {path}")
