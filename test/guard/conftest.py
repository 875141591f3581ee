import pytest
from guard.scenes import BAD_NETWORKS, guarded

from dctnet_ros import Upsampler


@pytest.fixture(scope="session")
def upsample():
    return Upsampler(backend="onnxruntime")


@pytest.fixture(params=["default", "erodes", "blurs"])
def depth_from(request, upsample):
    """Guarded depth from the shipped model, and from two networks that lose small things."""

    def run(rgb, depth_m, calibration=None, gain=1.0):
        if request.param == "default":
            return upsample(rgb, depth_m, calibration, gain).depth_m
        return guarded(rgb, depth_m, BAD_NETWORKS[request.param], 0.4, calibration)[0].depth_m

    return run
