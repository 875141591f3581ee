"""What following a stream has found, in words."""

from typing import NamedTuple


class StreamReport(NamedTuple):
    figures: dict[str, str]
    """For diagnostics, by name."""
    problems: list[str]
    """One sentence for each fault that the user must mend."""
