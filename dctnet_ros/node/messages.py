"""Fills rclpy messages from plain fields."""

from array import array
from collections.abc import Mapping
from typing import Any

from sensor_msgs import msg


def message_type(type_name: str) -> Any:
    """The class for a name such as `sensor_msgs/msg/Image`."""
    return getattr(msg, type_name.removeprefix("sensor_msgs/msg/"))


def build_message(type_name: str, header: Any, fields: Mapping[str, Any]) -> Any:
    message = message_type(type_name)(header=header)
    for name, value in fields.items():
        if name == "data":
            # Anything but array("B") is converted and checked byte by byte.
            message.data = array("B")
            message.data.frombytes(memoryview(value))
        elif name == "roi":
            message.roi = msg.RegionOfInterest(**value)
        elif name == "fields":
            message.fields = [msg.PointField(**field) for field in value]
        else:
            setattr(message, name, value)
    return message
