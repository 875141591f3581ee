"""What a user may ask of the guard. Importing this needs no NumPy."""

import math
from dataclasses import dataclass
from numbers import Real

from dctnet_ros.errors import InputError

MAX_FILL_REACH = 32.0


@dataclass(frozen=True)
class Limits:
    fill_reach: float = 1.0
    """Sensor pixels past a measurement's own footprint that may be filled."""
    min_confidence: float = 0.0
    """Answers below it become unknown. Doubtful pixels at depth edges do so even at 0."""
    min_range_m: float = 0.0
    max_range_m: float = 0.0
    """A range of 0 is no limit."""

    def __post_init__(self) -> None:
        for name, most in (
            ("fill_reach", MAX_FILL_REACH),
            ("min_confidence", 1),
            ("min_range_m", math.inf),
            ("max_range_m", math.inf),
        ):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) <= most):
                allowed = f"from 0 to {most:g}" if most < math.inf else "0 or more"
                raise InputError(f"{name} must be {allowed}, not {value!r}")
        if self.min_range_m >= (self.max_range_m or math.inf):
            raise InputError(
                f"min_range_m ({self.min_range_m:g}) must be less than max_range_m"
                f" ({self.max_range_m or math.inf:g}), or no depth is left"
            )
