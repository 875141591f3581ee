"""The node's parameters, the camera presets and ROS parameter files. No ROS is needed."""

from dctnet_ros.settings.files import CONFIG_DIR, FORMAT_VERSION, PRESETS, read_parameters
from dctnet_ros.settings.schema import Settings

__all__ = ["CONFIG_DIR", "FORMAT_VERSION", "PRESETS", "Settings", "read_parameters"]
