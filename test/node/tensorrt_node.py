"""The real node and engine cache on the stand-in for TensorRT. Builds wait while $GATE exists."""

import os
import sys
import time
from pathlib import Path

import pytest
from cuda.bindings import runtime as cudart
from runtime import stand_ins

from dctnet_ros.node.main import main
from dctnet_ros.runtime.engine_builder import EngineBuilder

monkeypatch = pytest.MonkeyPatch()
stand_ins.TensorRt(stand_ins.Cuda(cudart, monkeypatch), monkeypatch)
build_at_once = EngineBuilder._build


def build_when_let(*arguments):
    print("BUILD", flush=True)
    while Path(os.environ["GATE"]).exists():
        time.sleep(0.05)
    return build_at_once(*arguments)


EngineBuilder._build = build_when_let
sys.exit(main())
