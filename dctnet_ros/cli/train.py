"""`dctnet train`."""

from pathlib import Path
from typing import Annotated

import typer

from dctnet_ros.cli.options import ParamsOption
from dctnet_ros.cli.outputs import WEIGHTS, Destination, check_outputs
from dctnet_ros.model.catalog import GRAPH_SUFFIX, require_torch
from dctnet_ros.training.recipe import Architecture, Curriculum, ModelSize, Recipe


def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The weights, as NAME.safetensors.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Pairs with truth, in place of procedural scenes."),
    ] = None,
    init: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The model to fine-tune.")
    ] = None,
    architecture: Annotated[
        Architecture, typer.Option(help="The network to train, where there is no --init.")
    ] = Recipe.architecture,
    size: Annotated[
        ModelSize, typer.Option(help="The real-time network's size, where there is no --init.")
    ] = Recipe.size,
    curriculum: Annotated[
        Curriculum, typer.Option(help="How procedural scenes are measured.")
    ] = Recipe.curriculum,
    steps: int = Recipe.steps,
    batch: int = Recipe.batch,
    crop: Annotated[int, typer.Option(help="A sample's side in pixels.")] = Recipe.crop_px,
    learning_rate: float = Recipe.learning_rate,
    seed: int = Recipe.seed,
    params: ParamsOption = None,
) -> None:
    """Train or fine-tune a model. Repeat the command to resume."""
    folder = str(data) if data else None
    recipe = Recipe(
        architecture, curriculum, folder, init, steps, batch, crop, learning_rate, seed, size
    )

    check_outputs([Destination(out, WEIGHTS)], [data, params, Path(init) if init else None])
    require_torch("training")
    from dctnet_ros.training.batches import simulated
    from dctnet_ros.training.run import initial_network
    from dctnet_ros.training.run import train as run

    if data:
        from dctnet_ros.settings import Settings
        from dctnet_ros.training.pairs import folder_sources

        contract = initial_network(recipe).contract()
        sources = folder_sources(data, Settings.load(params), contract, crop)
    else:
        sources = simulated(recipe), simulated(recipe)
    errors = run(recipe, *sources, out)
    typer.echo("Validation error over nearest's: MAE {mae:.3f}, RMSE {rmse:.3f}".format_map(errors))
    typer.echo(f"Weights: {out}")
    typer.echo(f"Graph, which runs without PyTorch: {out.with_suffix(GRAPH_SUFFIX)}")
