"""The machine that the figures are true for, and the most arithmetic that it can do."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dctnet_ros.runtime.backend import Backend
from dctnet_ros.tools.bench.timing import median_ms

_CPU_SIDE, _GPU_SIDE = 2048, 8192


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
