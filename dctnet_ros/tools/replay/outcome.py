"""A replay's result: its figures, the limits that they must keep, and its verdict in words."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from dctnet_ros.errors import InputError
from dctnet_ros.recordings import BagSource
from dctnet_ros.tools.evaluate.summary import Summary
from dctnet_ros.tools.replay.measurement import LOSS_CAUSES, Measurement
from dctnet_ros.tools.report import Table

_SLOW_PLAYER_S = 0.25


class Check(NamedTuple):
    """One limit beside its figure. A figure that could not be measured misses its limit."""

    option: str
    limit: float
    value: float | None

    @property
    def is_met(self) -> bool:
        if self.value is None:
            return False
        is_floor = self.option.startswith("--min")
        return self.value >= self.limit if is_floor else self.value <= self.limit

    def __str__(self) -> str:
        value = "unknown" if self.value is None else f"{self.value:.2f}"
        return f"{'Met' if self.is_met else 'Missed'} {self.option} {self.limit:g}: it is {value}."


@dataclass(frozen=True)
class Requirements:
    max_p99_ms: float | None = None
    max_rmse_mm: float | None = None
    min_rate_hz: float | None = None
    max_lost_pct: float | None = None
    max_memory_mb: float | None = None

    def __post_init__(self) -> None:
        for name, limit in self._given():
            if not 0 <= limit < float("inf"):
                raise InputError(f"{_option(name)} must be a number from 0 up, not {limit}")

    def check(self, figures: Mapping[str, Any]) -> list[Check]:
        values = {**figures, "p99_ms": figures["latency_ms"]["p99"]}
        return [
            Check(_option(name), limit, values[name.partition("_")[2]])
            for name, limit in self._given()
        ]

    def _given(self) -> Iterator[tuple[str, float]]:
        return ((name, limit) for name, limit in asdict(self).items() if limit is not None)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Outcome:
    source: BagSource
    measurement: Measurement
    accuracy: Summary
    limits: Requirements
    faults: list[str]
    """What is wrong with the bag, if nothing came out."""
    rate: float
    loops: int

    @property
    def passed(self) -> bool:
        return bool(self.measurement.frames_out) and all(check.is_met for check in self._checks)

    def __str__(self) -> str:
        """For a terminal: the tables, and the verdict last."""
        tables = [self.table(), *self.accuracy.tables()]
        return "\n\n".join([*map(str, tables), "\n".join(self.verdict())])

    def figures(self) -> dict[str, Any]:
        """For JSON. What can't be known is None."""
        return {
            "passed": self.passed,
            "verdict": self.verdict(),
            **self._measured,
            "limits": [{**check._asdict(), "met": check.is_met} for check in self._checks],
            "source": str(self.source.path),
            "rate": self.rate,
            "loops": self.loops,
            "parameters": self.source.settings.parameters(),
        }

    def verdict(self) -> list[str]:
        """The worst news first."""
        measurement = self.measurement
        if not measurement.frames_out:
            causes = self.faults or [measurement.node_message or "The node gave no reason"]
            failure = f"Failed: none of {measurement.frames_in} frames came out."
            return [failure, *(f"{cause}." for cause in causes), *self._losses()]
        lines = [str(check) for check in self._checks if not check.is_met]
        lines += [self._pace(), *self._losses(), *self.accuracy.verdict()]
        if measurement.player_late_s > _SLOW_PLAYER_S:
            lines.append(
                f"The player fell up to {measurement.player_late_s:.1f} s behind the recording: "
                "the disk or the CPU could not keep up, so the input was slower or less even."
            )
        return lines + [str(check) for check in self._checks if check.is_met]

    def table(self) -> Table:
        figures, latency_ms = self._measured, self._measured["latency_ms"]
        rows = {
            "Frames in": figures["frames_in"],
            "Frames out": figures["frames_out"],
            "Rate in (Hz)": figures["rate_in_hz"],
            "Rate out (Hz)": figures["rate_hz"],
            **{f"Latency, {name} (ms)": ms for name, ms in latency_ms.items()},
            "Start to first frame (s)": figures["first_frame_s"],
            "CPU (% of one core)": figures["cpu_pct"],
            "CPU a frame (ms)": figures["cpu_ms_per_frame"],
            "Memory (MB)": figures["memory_mb"],
        }
        return Table([f"The node, on {figures['backend']}", ""], list(rows.items()))

    @cached_property
    def _measured(self) -> dict[str, Any]:
        accuracy = self.accuracy.card.figures()
        del accuracy["compared_frames"]
        accuracy["frames_scored"] = accuracy.pop("frames")
        return self.measurement.figures() | accuracy

    @property
    def _checks(self) -> list[Check]:
        return self.limits.check(self._measured)

    def _pace(self) -> str:
        figures, latency_ms = self._measured, self._measured["latency_ms"]
        text = f"{figures['frames_out']} of {figures['frames_in']} frames came out"
        if figures["rate_hz"]:
            text += f" at {figures['rate_hz']:.1f} Hz"
        if latency_ms["p50"] is not None:
            text += ", with a latency of {p50:.1f} ms (p50) and {p99:.1f} ms (p99)".format(
                **latency_ms
            )
        return f"{text}."

    def _losses(self) -> list[str]:
        lost = self.measurement.lost
        return [f"Lost {count}: {LOSS_CAUSES[cause]}." for cause, count in lost.items()]
