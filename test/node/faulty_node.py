"""The real node, with a back end that goes wrong as the file $FAULT says."""

import logging
import os
import sys
import time
from pathlib import Path

import numpy as np

from dctnet_ros.node.main import main
from dctnet_ros.runtime.onnx_backend import OnnxBackend

FAULT = Path(os.environ["FAULT"])
compile_soundly = OnnxBackend._compile


def compile_with_faults(backend, size, **options):
    run = compile_soundly(backend, size, **options)

    def run_with_faults(feeds):
        while (fault := FAULT.read_text()) == "stall":
            backend.activity = "stalled"
            time.sleep(0.05)
        backend.activity = None
        if fault == "raise":
            raise RuntimeError("device lost")
        if fault == "fall back":
            backend.name = "fallback"
            logging.getLogger("dctnet_ros.runtime.select").warning("falling back")
        if fault == "slow":
            time.sleep(0.2)
        answer = run(feeds)
        return answer._replace(refined_m=answer.refined_m * np.nan) if fault == "nan" else answer

    return run_with_faults


OnnxBackend._compile = compile_with_faults
sys.exit(main())
