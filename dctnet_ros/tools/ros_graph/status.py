"""What a running node says of itself on /diagnostics."""

from dataclasses import dataclass, field
from typing import Any

from dctnet_ros.stream.counters import BACKEND, PUBLISHED, STREAM

_OK = b"\x00"


@dataclass(frozen=True)
class NodeStatus:
    name: str = ""
    message: str = ""
    is_ok: bool = True
    backend: str = ""
    counters: dict[str, float] = field(default_factory=dict)
    """Totals since the node started, under the keys of `stream.counters`."""

    @classmethod
    def of(cls, status: Any) -> "NodeStatus | None":
        """From a `diagnostic_msgs/DiagnosticStatus`, or None if it is some other node's."""
        values = {pair.key: pair.value for pair in status.values}
        if not {BACKEND, PUBLISHED} <= values.keys():
            return None
        backend = values.pop(BACKEND)
        counters = {
            key: float(value) for key, value in values.items() if not key.startswith(STREAM)
        }
        return cls(status.hardware_id, status.message, status.level == _OK, backend, counters)
