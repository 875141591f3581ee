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
    from dctnet_ros.recordings import BagSource, open_source
    from dctnet_ros.settings import Settings
    from dctnet_ros.tools.upsampling import upsample_bag, upsample_folder, upsample_pair

    settings = Settings.load(params, **options.settings_given(context))
    if rgb and depth and not (path or also):
        check_outputs([Destination(out)], [rgb, depth, calibration, params, Path(settings.model)])
        typer.echo(f"{out}: {upsample_pair(settings, rgb, depth, calibration, dense, out)}")
        return
    if not path or rgb or depth:
        raise InputError("give either BAG or FOLDER [--also], or --rgb and --depth")
    reuse_freed_memory()
    with open_source(path, settings, calibration=calibration) as source:
        if not isinstance(source, BagSource):
            frames = upsample_folder(source, out, also or [], depth_format, dense)
        elif dense:
            raise InputError("--dense is for images: a bag holds what the node would publish")
        else:
            frames = upsample_bag(source, out, also or [], namespace)
    typer.echo("\n".join([f"{out}: {frames} frames upsampled.", *source.losses()]))
    for warning in source.warnings():
        typer.echo(warning, err=True)
