import gc

import pytest
from runtime import stand_ins

from dctnet_ros.model.catalog import resolve
from dctnet_ros.runtime.graph import Graph


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DCTNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def default_graph():
    return Graph.load(resolve("default"))


@pytest.fixture(scope="session")
def large_graph():
    return Graph.load(resolve("large"))


@pytest.fixture(scope="session")
def paper_graph(random_paper_weights):
    return Graph.load(random_paper_weights)


@pytest.fixture
def tensorrt():
    return pytest.importorskip("dctnet_ros.runtime.engine_builder", exc_type=ImportError).trt


@pytest.fixture
def cuda_stand_in(monkeypatch):
    yield stand_ins.Cuda(pytest.importorskip("cuda.bindings.runtime"), monkeypatch)
    gc.collect()


@pytest.fixture
def tensorrt_stand_in(tensorrt, cuda_stand_in, monkeypatch):
    return stand_ins.TensorRt(cuda_stand_in, monkeypatch)
