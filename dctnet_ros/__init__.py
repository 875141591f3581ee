"""Guided depth super-resolution for ROS 2."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dctnet_ros.camera.calibration import Calibration
    from dctnet_ros.errors import DctnetError
    from dctnet_ros.guard import Label
    from dctnet_ros.upsampler import Result, Upsampler

__all__ = ["Calibration", "DctnetError", "Label", "Result", "Upsampler"]

# Loaded on first use: the launch file and `dctnet --help` need none of NumPy, Numba or OpenCV.
_HOMES = {
    "Calibration": "camera.calibration",
    "DctnetError": "errors",
    "Label": "guard",
    "Result": "upsampler",
    "Upsampler": "upsampler",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
