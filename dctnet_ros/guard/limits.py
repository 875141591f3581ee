"""What a user may ask of the guard. Importing this needs no NumPy."""

from dataclasses import dataclass

from dctnet_ros.errors import InputError

MAX_FILL_REACH = 32.0


@dataclass(frozen=True)
class Limits:
    fill_reach: float = 1.0
    """Sensor pixels past a measurement's own footprint that may be filled."""
    min_confidence: float = 0.5
    min_range_m: float = 0.0
    max_range_m: float = 0.0
    """A range of 0 is no limit."""

    def __post_init__(self) -> None:
        if not 0 <= self.fill_reach <= MAX_FILL_REACH:
            raise InputError(
                f"fill_reach must be from 0 to {MAX_FILL_REACH:g}, not {self.fill_reach}"
            )
