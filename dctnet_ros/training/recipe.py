"""Everything that decides a training run's result."""

import json
from dataclasses import asdict, dataclass
from enum import Enum

from dctnet_ros.errors import InputError


class Architecture(str, Enum):
    realtime = "realtime"
    paper = "paper"


class ModelSize(str, Enum):
    default = "default"
    large = "large"


class Curriculum(str, Enum):
    sensors = "sensors"
    bicubic = "bicubic"


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = Architecture.realtime
    curriculum: Curriculum = Curriculum.sensors
    data: str | None = None
    """A folder of pairs with truth, in place of the curriculum."""
    init: str | None = None
    """The model to start from, whose architecture is then the one trained."""
    steps: int = 48_000
    batch: int = 8
    crop_px: int = 128
    learning_rate: float = 1.5e-3
    seed: int = 0
    size: ModelSize = ModelSize.default
    """Of a real-time network that is trained from scratch."""

    def __post_init__(self) -> None:
        if min(self.steps, self.batch) < 1 or not self.learning_rate > 0 or self.seed < 0:
            raise InputError(
                "steps, batch and learning rate must be positive, and the seed 0 or more"
            )
        if self.crop_px % 16 or not 32 <= self.crop_px <= 1024:
            raise InputError(
                f"the crop must be a multiple of 16 from 32 to 1024, not {self.crop_px}"
            )

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    def learning_rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight line to zero."""
        progress = (step + 0.5) / self.steps
        return self.learning_rate * min((step + 1) / 100, 1, (1 - progress) / 0.8)
