"""The benchmark's figures as tables, and against the project's targets."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from dctnet_ros.tools.report import Table

Figures = dict[str, Any]


class Target(NamedTuple):
    measure: str
    read: Callable[[Figures], float | None]
    relation: str
    limit: float


def _at(*path: str) -> Callable[[Figures], Any]:
    def read(figures: Any) -> Any:
        for key in path:
            figures = figures[key]
        return figures

    return read


def _ratio(
    above: Callable[[Figures], float], below: Callable[[Figures], float]
) -> Callable[[Figures], float]:
    return lambda figures: above(figures) / below(figures)


def _growth(size: str) -> Target:
    ratio = _ratio(
        _at("pipeline", size, "ns_per_pixel"), _at("pipeline", "640x480", "ns_per_pixel")
    )
    return Target(f"Time per pixel, {size} over 640x480", ratio, "≤", 1.5)


_PAPER_MS = _at("paper", "ms")
_NETWORK_MS = _at("pipeline", "1280x720", "stage_ms", "infer")
_ON_CPU = (
    Target(
        "Whole call at 640x480, times paper-x4's speed",
        _ratio(_PAPER_MS, _at("pipeline", "640x480", "ms")),
        "≥",
        100,
    ),
    Target("Node's memory at 1280x720 (MB)", _at("node", "1280x720", "memory_mb"), "≤", 400),
)
_ON_GPU = (
    Target("Network at 1280x720, with copies (ms)", _NETWORK_MS, "≤", 2),
    Target("The same, times paper-x4's speed", _ratio(_PAPER_MS, _NETWORK_MS), "≥", 20),
)
_ANYWHERE = (
    Target("Node at 640x480, 30 Hz in: rate out (Hz)", _at("node", "640x480", "rate_hz"), "≥", 29),
    Target("The same: p99 latency (ms)", _at("node", "640x480", "latency_ms", "p99"), "≤", 50),
    Target("Start to first frame (s)", _at("node", "640x480", "first_frame_s"), "≤", 3),
    Target("Node's own CPU at 1280x720 (ms)", _at("node", "1280x720", "overhead_ms"), "≤", 20),
    Target(
        "Registration, times cv2.registerDepth's speed",
        _ratio(_at("registration", "opencv_ms"), _at("registration", "ms")),
        "≥",
        4,
    ),
    _growth("1920x1080"),
    _growth("3840x2160"),
    Target("upsample BAG over the pipeline's time", _at("offline", "upsample", "ratio"), "≤", 1.3),
    Target("evaluate BAG over the pipeline's time", _at("offline", "evaluate", "ratio"), "≤", 1.3),
)


def against_targets(figures: Figures) -> Iterator[Figures]:
    """One row for each target whose figures were measured."""
    for measure, read, relation, limit in (
        *(_ON_GPU if figures["on_gpu"] else _ON_CPU),
        *_ANYWHERE,
    ):
        with suppress(KeyError):
            value = read(figures)
            met = value is not None and (value <= limit if relation == "≤" else value >= limit)
            yield {
                "measure": measure,
                "value": value,
                "target": f"{relation} {limit:g}",
                "met": met,
            }


def as_text(figures: Figures) -> str:
    machine, paper = figures["machine"], figures.get("paper")
    lines = [
        f"{figures['backend']}: {figures['reason']}",
        "{cores} cores of {cpu}".format(**machine),
    ]
    if figures["matrix_gflops"]:
        lines.append(f"Large matrix products: {figures['matrix_gflops']:.0f} GFLOP/s")
    if paper:
        lines.append("paper-x4 in {runtime} at {size}: {ms:.1f} ms".format(**paper))
    lines += [f"Skipped {part}: {reason}" for part, reason in figures["skipped"].items()]
    targets = [
        [row["measure"], row["value"], row["target"], "met" if row["met"] else "MISSED"]
        for row in figures["targets"]
    ]
    tables = _by_size(figures), Table(["Measure", "", "Target", ""], targets)
    return "\n\n".join(["\n".join(lines), *map(str, tables)])


def _by_size(figures: Figures) -> Table:
    filters = figures.get("filters", {})
    columns = [
        {**each, **each["stage_ms"], **filters.get(size, {})}
        for size, each in figures["pipeline"].items()
    ]
    titles = {
        "ms": "Whole call (ms)",
        "register": "  register",
        "infer": "  network",
        "guard": "  guard",
        "smoother_ms": "Fast global smoother (ms)",
        "joint_bilateral_ms": "Joint bilateral filter (ms)",
        "precision": "Precision",
        "gmac": "GMAC",
        "matrix_share_pct": "Share of matrix throughput (%)",
        "copied_mb": "Inputs and output (MB)",
        "tensors_mb": "Intermediate tensors (MB)",
    }
    rows = [[title, *(column.get(key) for column in columns)] for key, title in titles.items()]
    return Table(["", *figures["pipeline"]], rows)
