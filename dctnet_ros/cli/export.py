"""`dctnet export`: the graph that lets weights run without PyTorch."""

from typing import Annotated

import typer

from dctnet_ros.errors import InputError
from dctnet_ros.model.catalog import GRAPH_SUFFIX, SHIPPED_MODELS, require_torch, resolve


def export(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME|FILE]...", help="By default, every shipped model."),
    ] = None,
) -> None:
    """Write a model's ONNX graph beside its weights, so that it runs without PyTorch."""
    require_torch("exporting")
    from dctnet_ros.model.export import write_graph
    from dctnet_ros.runtime.graph import Graph

    for weights in map(resolve, models or SHIPPED_MODELS):
        if weights.suffix == GRAPH_SUFFIX:
            raise InputError(f"{weights} is a graph already: give its weights")
        if (earlier := weights.with_suffix(GRAPH_SUFFIX)).exists():
            Graph.load(earlier)  # Refuses to replace a file that is not one of our graphs.
        typer.echo(write_graph(weights))
