"""A replay as an HTML report, and as JSON."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dctnet_ros.tools.bench.timing import describe_machine
from dctnet_ros.tools.replay.measurement import Measurement
from dctnet_ros.tools.replay.outcome import Outcome
from dctnet_ros.tools.report import Cell, Gallery, Picture, Report, Section, Table, write_json

_LOG_LINES = 20
_PLOT_INCHES = (5.5, 3.0)


def write_results(outcome: Outcome, report_path: Path, json_path: Path | None) -> None:
    if json_path:
        write_json(json_path, outcome.figures())
    _report(outcome).write(report_path)


def _report(outcome: Outcome) -> Report:
    source, measurement = outcome.source, outcome.measurement
    accuracy = outcome.accuracy.sections()
    speed: list[str | Table | Gallery] = [outcome.table()]
    if measurement.latencies:
        speed.insert(0, Gallery(_plots(measurement, outcome.limits.max_p99_ms), columns=2))
    sections = [
        *accuracy[:1],
        Section("Latency, rate and load", speed),
        *accuracy[1:],
        Section("The end of the node's log", measurement.node_log[-_LOG_LINES:]),
    ]
    machine = describe_machine()
    facts: dict[str, Cell] = {
        **source.facts(),
        "Played": f"{outcome.loops}× at {outcome.rate:g} times the recorded speed",
        "Back end": measurement.backend,
        "Machine": f"{machine['cores']} cores of {machine['cpu']}",
    }
    title = f"The DCTNet node on {source.path.resolve().name}"
    tone = outcome.accuracy.tone if outcome.passed else "bad"
    if tone == "good" and measurement.lost:
        tone = "neutral"
    return Report(title, outcome.verdict(), tone, sections, facts)


def _plots(measurement: Measurement, limit_ms: float | None) -> list[Picture]:
    start_s = measurement.usage[0].at_s
    arrival_s, latency_ms = np.array(measurement.latencies).T
    sampled_s, _, memory_mb = np.array(measurement.usage).T
    figures = [Figure(figsize=_PLOT_INCHES) for _ in range(4)]
    series, spread, stages, memory = (figure.add_subplot() for figure in figures)

    series.plot(arrival_s - start_s, latency_ms, ".", markersize=4)
    series.set(xlabel="Time (s)", ylabel="Latency (ms)")
    spread.hist(latency_ms, bins=40)
    spread.axvline(float(np.percentile(latency_ms, 99)), color="black", label="p99")
    if limit_ms is not None:
        spread.axvline(limit_ms, color="tab:red", linestyle="--", label="Limit")
    spread.set(xlabel="Latency (ms)", ylabel="Frames")
    spread.legend()

    stage_ms = dict(measurement.stage_ms)
    stage_ms["DDS and pairing"] = max(latency_ms.mean() - sum(stage_ms.values()), 0)
    stages.bar_label(stages.barh(list(stage_ms), list(stage_ms.values())), fmt=" %.1f")
    stages.invert_yaxis()
    stages.margins(x=0.15)
    stages.set(xlabel="Mean time (ms)")
    memory.plot(sampled_s - start_s, memory_mb)
    memory.set(xlabel="Time (s)", ylabel="Resident memory (MB)", ylim=(0, 1.2 * memory_mb.max()))
    series.set_ylim(0, 1.1 * latency_ms.max())

    captions = (
        "Each frame, from publishing its later input to receiving its depth",
        "The spread of latency",
        "Where a frame's time goes",
        "The node's memory",
    )
    return list(map(Picture.of_figure, figures, captions))
