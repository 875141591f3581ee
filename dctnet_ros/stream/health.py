"""Why nothing comes out, and what to do about it. The node and the doctor both ask here."""

from collections.abc import Collection, Mapping

from dctnet_ros.camera.pairing import EMPTY_COLOR_STAMP, EMPTY_DEPTH_STAMP

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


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
        return f"{topic} carries {', '.join(types)}, not {wanted_type}. Check {role}_topic"
    for transport in ("compressedDepth", "compressed"):
        if f"{topic}/{transport}" in published:
            return (
                f"no publisher on {topic}, only its {transport}. Set {role}_transport:={transport}"
            )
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
    return (
        f"stamp offset: depth is {abs(offset_s) * 1e3:.0f} ms ({abs(offset_s):.3f} s) "
        f"{'after' if offset_s > 0 else 'before'} colour, and sync_tolerance_s is "
        f"{tolerance_s:g}. Put both on one clock in the driver, or raise the tolerance"
    )
