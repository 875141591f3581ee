"""`dctnet upsample`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dctnet_ros.cli import options
from dctnet_ros.errors import InputError

if TYPE_CHECKING:
    from dctnet_ros.settings import Settings


def upsample(
    out: Annotated[
        Path, typer.Option(metavar="FILE|BAG", help="A 16-bit PNG in millimetres, or a new bag.")
    ],
    bag: Annotated[Path | None, typer.Argument(metavar="[BAG]", help="A recording.")] = None,
    rgb: Annotated[Path | None, typer.Option(metavar="FILE", help="One colour image.")] = None,
    depth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its depth: 16-bit, or float metres.")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="JSON", help="Needed unless the two images show the same view."),
    ] = None,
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
        typer.Option(metavar="points|preview|rgb", help="Add this topic to the bag. Repeatable."),
    ] = None,
    namespace: Annotated[str, typer.Option(help="Where in the bag depth_hr/ goes.")] = "/",
) -> None:
    """Upsample one pair of images, or add the node's output to a copy of a bag."""
    from dctnet_ros.settings import Settings

    settings = Settings.load(
        params,
        camera=camera,
        model=model,
        backend=backend,
        lambda_gain=lambda_gain,
        output_scale=output_scale,
        depth_unit_m=depth_unit_m,
        rgb_topic=rgb_topic,
        depth_topic=depth_topic,
    )
    if rgb and depth and not (bag or also):
        _upsample_pair(settings, rgb, depth, calibration, dense, out)
    elif bag and not (rgb or depth or calibration or dense):
        _upsample_bag(settings, bag, also or [], namespace, out)
    else:
        raise InputError("give either BAG [--also], or --rgb and --depth [--calibration] [--dense]")


def _upsample_pair(
    settings: "Settings", rgb: Path, depth: Path, calibration: Path | None, dense: bool, out: Path
) -> None:
    from dctnet_ros.camera.files import write_depth
    from dctnet_ros.recordings.folder_source import load_files
    from dctnet_ros.tools.evaluate.metrics import coverage

    inputs = load_files(rgb, depth, calibration, settings)
    if out.exists() and any(out.samefile(path) for path in (rgb, depth)):
        raise InputError(f"{out} is one of the inputs: choose another --out")
    depth_m = settings.upsampler(dense)(*inputs, settings.lambda_gain).depth_m
    out.parent.mkdir(parents=True, exist_ok=True)
    write_depth(out, depth_m)
    known_pct = coverage(depth_m)["coverage_pct"]
    typer.echo(f"{out}: {depth_m.shape[1]}x{depth_m.shape[0]}, {known_pct:.1f} % known")


def _upsample_bag(
    settings: "Settings", path: Path, also: list[str], namespace: str, out: Path
) -> None:
    from dctnet_ros.node.large_images import reuse_freed_memory
    from dctnet_ros.recordings import BagSource
    from dctnet_ros.recordings.bags import Bag
    from dctnet_ros.tools.upsampling import upsample_bag

    reuse_freed_memory()
    with Bag(path) as bag:
        source = BagSource(bag, settings)
        frames = upsample_bag(source, out, also, namespace)
    typer.echo("\n".join([f"{out}: {frames} frames upsampled.", *source.losses()]))
