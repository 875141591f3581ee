"""`dctnet upsample`."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.cli.outputs import Destination, check_outputs
from dctnet_ros.errors import InputError


def upsample(
    context: typer.Context,
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="For one pair, a .png, .tiff, .npy or .ply; else a new folder."
        ),
    ],
    path: Annotated[
        Path | None, typer.Argument(metavar="[BAG|FOLDER]", help="A bag, or a folder of images.")
    ] = None,
    rgb: Annotated[Path | None, typer.Option(metavar="FILE", help="One colour image.")] = None,
    depth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its depth: 16-bit, or float metres.")
    ] = None,
    calibration: options.CalibrationOption = None,
    dense: options.DenseOption = False,
    camera: options.CameraOption = None,
    params: options.ParamsOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    lambda_gain: options.LambdaGainOption = None,
    output_scale: options.OutputScaleOption = None,
    depth_unit_m: options.DepthUnitOption = None,
    rgb_topic: options.RgbTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add confidence, points, preview or rgb. Repeatable."),
    ] = None,
    namespace: Annotated[str, typer.Option(help="Where in the bag depth_hr/ goes.")] = "/",
    depth_format: Annotated[
        str, typer.Option(metavar="png|tiff|npy", help="Of the depth images written for a folder.")
    ] = "png",
) -> None:
    """Upsample one pair or a folder of images, or add the node's output to a copy of a bag."""
    from dctnet_ros.node.large_images import reuse_freed_memory
    from dctnet_ros.recordings import BagSource, FolderSource, open_source
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.upsampling import (
        FILE_SUFFIXES,
        upsample_bag,
        upsample_folder,
        upsample_pair,
    )

    settings = Settings.load(params, **options.settings_given(context))

    def one_pair(rgb: Path, depth: Path, lenses: Path | None) -> None:
        check_outputs([Destination(out)], [rgb, depth, path, lenses, params, Path(settings.model)])
        typer.echo(f"{out}: {upsample_pair(settings, rgb, depth, lenses, dense, out)}")

    if rgb and depth and not (path or also):
        one_pair(rgb, depth, calibration)
        return
    if not path or rgb or depth:
        raise InputError("give either BAG or FOLDER [--also], or --rgb and --depth")
    reuse_freed_memory()
    with open_source(path, settings, calibration=calibration) as source:
        if out.suffix.lower() in FILE_SUFFIXES:
            if also or not (isinstance(source, FolderSource) and len(source.files) == 1):
                raise InputError(f"{out} names one file, but this makes several: name a new folder")
            scene = source.files[0]
            one_pair(scene.rgb, scene.depth, scene.calibration)
            return
        if not isinstance(source, BagSource):
            frames = upsample_folder(source, out, also or [], depth_format, dense)
        elif dense or depth_format != "png":
            option = "--dense" if dense else "--depth-format"
            raise InputError(f"{option} is for images: a bag holds what the node would publish")
        else:
            frames = upsample_bag(source, out, also or [], namespace)
    count = "1 frame" if frames == 1 else f"{frames} frames"
    typer.echo("\n".join([f"{out}: {count} upsampled.", *source.losses()]))
    for warning in source.warnings():
        typer.echo(warning, err=True)
