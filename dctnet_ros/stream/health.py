"""Why nothing comes out, and what to do about it. The node and the doctor both ask here."""

import posixpath
from collections.abc import Collection, Mapping

from dctnet_ros.camera.pairing import EMPTY_COLOR_STAMP, EMPTY_DEPTH_STAMP, HOLD_S

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSPORT_TYPES = {
    "raw": IMAGE,
    "compressedDepth": COMPRESSED_IMAGE,
    "zstd": COMPRESSED_IMAGE,
    "compressed": COMPRESSED_IMAGE,
    "points": POINT_CLOUD,
}
"""The message type of each transport, best first."""

_NOTABLE_LAG_S = 0.3
_LONGEST_QUEUE_S = 10.0


def explain_silence(
    role: str, topic: str, wanted_type: str, published: Mapping[str, Collection[str]]
) -> str:
    """Why no message comes on `topic`, given the types of the topics that have a publisher."""
    types = published.get(topic)
    if types and wanted_type in types:
        return (
            f"{topic} has a publisher, but no message arrives. Check that the camera streams, "
            "and that large messages cross the network"
        )
    if types:
        is_cloud = POINT_CLOUD in types and role == "depth"
        advice = "Set depth_transport:=points" if is_cloud else f"Check {role}_topic"
        return f"{topic} carries {', '.join(types)}, not {wanted_type}. {advice}"
    for transport in TRANSPORT_TYPES:
        if f"{topic}/{transport}" in published:
            return (
                f"no publisher on {topic}, only its {transport}. Set {role}_transport:={transport}"
            )
    if role == "depth" and POINT_CLOUD in published.get(f"{posixpath.dirname(topic)}/points", ()):
        return f"no publisher on {topic}, only the cloud beside it. Set depth_transport:=points"
    others = sorted(name for name, types in published.items() if wanted_type in types)
    candidates = f" (published now: {', '.join(others[:8])})" if others else ""
    return f"no publisher on {topic}. Start the driver, or set camera or {role}_topic{candidates}"


def explain_unpaired(
    drops: Mapping[str, int], offset_s: float | None, tolerance_s: float
) -> str | None:
    """What is wrong with the stamps, if anything, given a Pairer's `drops` and `offset_s`."""
    causes = {"colour": EMPTY_COLOR_STAMP, "depth": EMPTY_DEPTH_STAMP}
    if empty := [stream for stream, cause in causes.items() if drops.get(cause)]:
        return (
            f"the {' and '.join(empty)} stamps are empty (zero), so images can't be paired. "
            "Make the driver fill header.stamp"
        )
    if offset_s is None or abs(offset_s) <= tolerance_s:
        return None
    behind = "colour" if offset_s > 0 else "depth"
    may_be_late = HOLD_S < abs(offset_s) < _LONGEST_QUEUE_S
    return (
        (
            f"stamp offset: depth is {abs(offset_s) * 1e3:.0f} ms ({abs(offset_s):.3f} s) "
            f"{'after' if offset_s > 0 else 'before'} colour, and sync_tolerance_s is "
            f"{tolerance_s:g}. Put both on one clock in the driver, or raise the tolerance"
        )
        + may_be_late
        * f". If their clocks agree, {behind} arrives that late, and {HOLD_S:g} s is the most"
    )


def explain_lag(lag_s: float) -> str | None:
    """What is wrong with pairs whose depth arrives `lag_s` after their colour, if anything."""
    if abs(lag_s) < _NOTABLE_LAG_S:
        return None
    late, early = ("depth", "colour") if lag_s > 0 else ("colour", "depth")
    return (
        f"{late} arrives late: {abs(lag_s) * 1e3:.0f} ms after the {early} with the same stamp."
        " They are paired, but the output is as late. Look for a queue in the driver or the network"
    )
