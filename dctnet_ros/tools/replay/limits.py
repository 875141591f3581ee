"""The limits that a replay must keep."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from dctnet_ros.errors import InputError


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
class Limits:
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
