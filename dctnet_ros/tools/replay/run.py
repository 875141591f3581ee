"""`dctnet replay`: the real node, as a process, on a recording played over DDS."""

from pathlib import Path

from dctnet_ros.errors import InputError
from dctnet_ros.recordings import as_bag, open_source
from dctnet_ros.settings import Settings
from dctnet_ros.tools.doctor.checks import examine
from dctnet_ros.tools.doctor.findings import Level
from dctnet_ros.tools.replay.outcome import Outcome, Requirements
from dctnet_ros.tools.replay.scoring import OutputSample
from dctnet_ros.tools.ros_graph import require_ros

SLOWEST_RATE, FASTEST_RATE = 0.01, 1000.0
NO_REQUIREMENTS = Requirements()


def replay(
    path: Path,
    settings: Settings,
    limits: Requirements = NO_REQUIREMENTS,
    *,
    rate: float = 1.0,
    loops: int = 1,
    truth_topic: str | None = None,
    calibration: Path | None = None,
    scored: bool = True,
) -> Outcome:
    """Play the bag `loops` times at `rate` times its speed. Unless `scored`, only time it."""
    if not SLOWEST_RATE <= rate <= FASTEST_RATE:
        raise InputError(f"--rate must be from {SLOWEST_RATE:g} to {FASTEST_RATE:g}, not {rate}")
    if loops < 1:
        raise InputError(f"--loop is how many times to play the bag: 1 or more, not {loops}")
    require_ros()
    from dctnet_ros.tools.replay.session import measure

    with open_source(path, settings, truth_topic, calibration) as opened, as_bag(opened) as source:
        if limits.max_rmse_mm is not None and not source.has_truth:
            raise InputError(
                f"--max-rmse-mm needs truth, and {path} has none: name it with --truth-topic, "
                "or use dctnet evaluate --withhold"
            )
        sample = OutputSample(source, scored)
        measurement = measure(source, rate, loops, sample.offer)
        accuracy = sample.score()
        findings = [] if measurement.frames_out else examine(source)
    faults = [finding.text for finding in findings if finding.level is Level.FAULT]
    return Outcome(source, measurement, accuracy, limits, faults, rate, loops)
