"""What following a stream has found, in words."""

from typing import NamedTuple

from dctnet_ros.camera.lens import Floats


class StreamReport(NamedTuple):
    figures: dict[str, str]
    """For diagnostics: numbers as text, with the unit in the name."""
    problems: list[str]
    """One sentence for each fault that the user must mend."""
    clock_offset_s: float = 0.0
    """How late depth's stamps are, by colour's clock. It is corrected for, and 0 until known."""
    velocity: Floats | None = None
    """Of the colour camera, in its own axes: rad/s about each, then m/s along each."""
    readout_s: float = 0.0
    """How long depth's rolling shutter takes from top to bottom. 0 unless one is found."""
