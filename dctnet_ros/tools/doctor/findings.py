"""What the doctor says of each thing that it checks."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple, TypeVar

from dctnet_ros.errors import InputError


class Level(Enum):
    OK = "ok"
    UNKNOWN = "unknown"
    WARNING = "warning"
    FAULT = "FAULT"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.level.value:9}{self.subject:14}{self.text}"


Opinion = tuple[Level, str]
Item = TypeVar("Item")


def has_fault(findings: list[Finding]) -> bool:
    return any(finding.level is Level.FAULT for finding in findings)


def judge(subject: str, check: Callable[[Item], Opinion], items: Sequence[Item]) -> Finding:
    """The latest item that passes speaks. One that fails beside it is only worth a warning."""
    opinions, errors = [], []
    for item in items:
        try:
            opinions.append(check(item))
        except InputError as error:
            errors.append(str(error))
    if not opinions:
        return Finding(Level.FAULT, subject, errors[-1])
    if errors:
        return Finding(Level.WARNING, subject, f"some frames would be skipped: {errors[-1]}")
    return Finding(opinions[-1][0], subject, opinions[-1][1])
