"""What following a stream has found, in words."""

from typing import NamedTuple


class StreamReport(NamedTuple):
    figures: dict[str, str]
    """For diagnostics: numbers as text, with the unit in the name."""
    problems: list[str]
    """One sentence for each fault that the user must mend."""
    clock_offset_s: float = 0.0
    """How late depth's stamps are, by colour's clock. It is corrected for, and 0 until known."""
