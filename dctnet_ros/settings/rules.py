"""The kinds of value that a parameter can hold, and how each is checked."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Rule(Protocol):
    def check(self, value: object) -> object:
        """Return `value` in its proper type, or raise ValueError that says what is allowed."""


@dataclass(frozen=True)
class Number:
    low: float
    high: float

    def check(self, value: object) -> float:
        # Text too, because YAML 1.1 reads 1e-3 as text where ROS reads a number.
        if isinstance(value, int | float | str) and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):
                if self.low <= float(value) <= self.high:
                    return float(value)
        raise ValueError(f"a number from {self.low:g} to {self.high:g}")


@dataclass(frozen=True)
class Count:
    low: int
    high: int

    def check(self, value: object) -> int:
        with suppress(ValueError):
            if (number := Number(self.low, self.high).check(value)).is_integer():
                return int(number)
        raise ValueError(f"a whole number from {self.low} to {self.high}")


@dataclass(frozen=True)
class Numbers:
    names: tuple[str, ...]
    limit: float

    def check(self, value: object) -> tuple[float, ...]:
        if isinstance(value, list | tuple) and len(value) == len(self.names):
            with suppress(ValueError):
                return tuple(map(Number(-self.limit, self.limit).check, value))
        raise ValueError(f"[{', '.join(self.names)}], each within ±{self.limit:g}")


class Pose:
    """A translation in metres and a unit quaternion, or nothing."""

    def check(self, value: object) -> tuple[float, ...]:
        if value in ([], (), None):  # ROS reads an empty list as no value.
            return ()
        pose = Numbers(("x", "y", "z", "qx", "qy", "qz", "qw"), limit=2.0).check(value)
        if not math.isclose(math.hypot(*pose[3:]), 1.0, abs_tol=0.01):
            raise ValueError("a translation in metres followed by a quaternion of length 1")
        return pose


@dataclass(frozen=True)
class OneOf:
    options: tuple[str, ...]

    def check(self, value: object) -> str:
        if value in self.options:
            return str(value)
        raise ValueError("one of " + ", ".join(filter(None, self.options)))


class Flag:
    def check(self, value: object) -> bool:
        if value in (True, False):
            return bool(value)
        raise ValueError("true or false")


class NameOrPath:
    def check(self, value: object) -> str:
        if isinstance(value, str | Path) and str(value):
            return str(value)
        raise ValueError("a name or a path")


@dataclass(frozen=True)
class TopicName:
    optional: bool = False

    def check(self, value: object) -> str:
        if isinstance(value, str) and (
            re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", value, re.ASCII)
            or (self.optional and not value)
        ):
            return value
        raise ValueError("a ROS topic name")
