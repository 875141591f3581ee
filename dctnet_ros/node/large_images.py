"""Prepares a process to move large images. Call `tune_process` before rclpy starts."""

import ctypes
import gc
import os
import shutil
from pathlib import Path

from dctnet_ros.settings import CONFIG_DIR

_MIB = 1 << 20
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_BEFORE_FAST_DDS_3 = ("humble", "iron", "jazzy")
_USERS_OWN_TRANSPORTS = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)


def tune_process() -> None:
    reuse_freed_memory()
    if _may_choose_transports():
        os.environ[profile_variable()] = str(profile_path())


def profile_variable() -> str:
    """Kilted renamed it, and warns of the old name. The wheels, with no ROS_DISTRO, are Jazzy's."""
    is_old = (os.environ.get("ROS_DISTRO") or "jazzy") in _BEFORE_FAST_DDS_3
    return "FASTRTPS_DEFAULT_PROFILES_FILE" if is_old else "FASTDDS_DEFAULT_PROFILES_FILE"


def profile_path() -> Path:
    """The Fast DDS profile that keeps to this process's discovery range."""
    confined = (
        os.environ.get("ROS_LOCALHOST_ONLY") == "1"
        or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    )
    return CONFIG_DIR / ("fastdds_localhost.xml" if confined else "fastdds_large_images.xml")


def reuse_freed_memory() -> None:
    """Otherwise glibc maps and unmaps each image, and page faults cost more than the copy."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
    mallopt(_M_TRIM_THRESHOLD, 256 * _MIB)
    mallopt(_M_ARENA_MAX, 1)  # Or each thread keeps all that it ever needed at once.


def settle_memory() -> None:
    """Call once start-up is over. Frees what it left, and spares the rest from garbage collection.

    A full collection would otherwise stop every thread for the time of several frames.
    """
    gc.collect()
    gc.freeze()
    return_freed_memory()


def return_freed_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def _may_choose_transports() -> bool:
    """Not over the user's choice, and not where the segment would crowd out other processes'."""
    return (
        not any(map(os.environ.get, _USERS_OWN_TRANSPORTS))
        and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
        and Path("/dev/shm").is_dir()
        and shutil.disk_usage("/dev/shm").free > 60 * _MIB
    )
