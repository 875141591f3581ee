"""Measures everything in one run, so that ratios compare like with like."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dctnet_ros.model.catalog import resolve
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.tools.bench.cost import frame_cost
from dctnet_ros.tools.bench.machine import describe_machine, matrix_gflops
from dctnet_ros.tools.bench.pipeline import time_filters, time_pipeline
from dctnet_ros.tools.bench.registration import time_registration
from dctnet_ros.tools.bench.summary import Figures, against_targets
from dctnet_ros.upsampler import Upsampler

Part = Callable[[Upsampler], Figures]
"""One optional measurement. It raises ImportError where this machine lacks what it needs."""

logger = logging.getLogger(__name__)


def run_benchmark(
    model: str, backend: str, sizes: Sequence[Size], seconds: float, parts: Mapping[str, Part]
) -> Figures:
    machine, upsample = describe_machine(), Upsampler(model, backend)
    graph, gflops = Graph.load(resolve(model)), matrix_gflops(upsample.backend, seconds / 2)
    figures: dict[str, Any] = {
        "machine": machine,
        "model": model,
        "backend": upsample.backend.name,
        "reason": upsample.backend.reason,
        "on_gpu": upsample.backend.on_gpu,
        "matrix_gflops": gflops,
        "pipeline": {},
        "skipped": {},
    }
    for size in sizes:
        logger.info("Measuring the pipeline at %s", size)
        row = time_pipeline(upsample, size, seconds)
        row |= frame_cost(graph, size, upsample.backend.precision)
        reached_gflops = 2e3 * row["gmac"] / row["stage_ms"]["infer"]
        row["matrix_share_pct"] = gflops and 100 * reached_gflops / gflops
        figures["pipeline"][str(size)] = row
    for name, measure in parts.items():
        logger.info("Measuring: %s", name)
        try:
            figures[name] = measure(upsample)
        except ImportError as error:
            figures["skipped"][name] = str(error)
    return figures | {"targets": list(against_targets(figures))}


def peer_parts(sizes: Sequence[Size], seconds: float, pair: Path | None) -> dict[str, Part]:
    def paper(upsample: Upsampler) -> Figures:
        from dctnet_ros.tools.bench.paper import time_paper

        return time_paper(upsample.backend.on_gpu, seconds)

    def filters(upsample: Upsampler) -> Figures:
        return {str(size): time_filters(upsample, size, seconds / 4) for size in sizes}

    return {
        "paper": paper,
        "filters": filters,
        "registration": lambda _: time_registration(pair, seconds / 2),
    }
