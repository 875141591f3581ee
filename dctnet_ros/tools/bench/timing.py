"""Times a call once it is warm, and describes the machine that the times are true for."""

import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from dctnet_ros.runtime.backend import Backend

_CPU_SIDE, _GPU_SIDE = 2048, 8192
MIN_RUNS = 3


def durations_ms(call: Callable[[], object], seconds: float) -> list[float]:
    """After one call that is not counted, call for about `seconds`."""
    call()
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(durations) < MIN_RUNS or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        durations.append(1e3 * (time.perf_counter() - started))
    return durations


def median_ms(call: Callable[[], object], seconds: float) -> float:
    return median(durations_ms(call, seconds))


def describe_machine() -> dict[str, Any]:
    cpu = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "load": os.getloadavg()[0],
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
    }


def matrix_gflops(backend: Backend, seconds: float) -> float | None:
    """Of large matrix products on the back end's device. On a GPU, only PyTorch can measure it."""
    if not backend.on_gpu:
        matrix = np.random.default_rng(0).random((_CPU_SIDE, _CPU_SIDE), np.float32)
        return 2e-6 * _CPU_SIDE**3 / median_ms(lambda: matrix @ matrix, seconds)
    if backend.name != "torch":
        return None
    import torch

    half = torch.randn(_GPU_SIDE, _GPU_SIDE, dtype=torch.float16, device="cuda")
    return 2e-6 * _GPU_SIDE**3 / median_ms(lambda: (half @ half)[0, 0].item(), seconds)
