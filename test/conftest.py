import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from dctnet_ros.runtime.select import has_nvidia_gpu

# Polygraphy reads this once, on import. TensorRT-RTX builds engines without a GPU.
if find_spec("tensorrt_rtx") and not find_spec("tensorrt"):
    os.environ["POLYGRAPHY_USE_TENSORRT_RTX"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_nvidia_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's cache."""
    os.environ["DCTNET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data. CI must have it; elsewhere its tests skip."""
    folder = os.environ.get("DCTNET_TEST_DATA")
    if folder:
        return Path(folder).resolve(strict=True)
    pytest.skip("needs third-party test data: set DCTNET_TEST_DATA")


@pytest.fixture(scope="session")
def random_paper_weights(tmp_path_factory):
    """The paper's architecture, whose published weights the project may not ship."""
    import torch

    from dctnet_ros.model.paper import PaperDctnet
    from dctnet_ros.model.weights import serialise

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "paper.safetensors"
    path.write_bytes(serialise(PaperDctnet(), "untrained"))
    return path
