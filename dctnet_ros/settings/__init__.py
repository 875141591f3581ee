"""The node's parameters, the camera presets and ROS parameter files. No ROS is needed."""

from dctnet_ros.settings.files import COLOR_FRAMES, CONFIG_DIR, PRESETS, read_parameters
from dctnet_ros.settings.schema import Settings

__all__ = ["COLOR_FRAMES", "CONFIG_DIR", "PRESETS", "Settings", "read_parameters"]
