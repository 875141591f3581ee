"""The real build code, on each model's real graph. Without a GPU, TensorRT-RTX does the build."""

import pytest
from typer.testing import CliRunner

from dctnet_ros.cli.main import app
from dctnet_ros.errors import BackendError, InputError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS, SHIPPED_MODELS
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.graph import Graph

builder = pytest.importorskip("dctnet_ros.runtime.engine_builder", exc_type=ImportError)


def is_plan(engine):
    return engine[1:4] == b"trt"


def build_engine(*arguments):
    result = CliRunner().invoke(app, ["build-engine", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_a_shipped_model_builds_into_the_cache(model, tmp_path, empty_cache):
    out = tmp_path / "out.engine"
    build_engine("--size", "1920x1080", "--model", model, "--workspace-mb", 512, "--out", out)
    (cached,) = empty_cache.glob("engines/*-1920x1088-fp16-*.engine")
    assert is_plan(out.read_bytes())
    assert cached.read_bytes().startswith(out.read_bytes())


@pytest.mark.parametrize("model", PAPER_CHECKPOINTS)
def test_a_published_checkpoint_builds(model, data):
    graph = Graph.load(data / "paper/weights" / PAPER_CHECKPOINTS[model].file_name)
    engine = builder.EngineBuilder(graph, "any").engine(Size(640, 480), "fp32")
    assert is_plan(engine)
    assert len(engine) < 20e6  # With 1 + λK² folded into a constant, it would be 87 MB.


def test_the_fp32_fallback_is_strongly_typed_without_tf32(default_graph, monkeypatch):
    real_build, seen = builder.engine_bytes_from_network, {}

    def watched_build(network, options):
        flags = builder.trt.NetworkDefinitionCreationFlag
        seen["strongly typed"] = network[1].get_flag(flags.STRONGLY_TYPED)
        seen["tf32"] = options(*network[:2]).get_flag(builder.trt.BuilderFlag.TF32)
        return real_build(network, options)

    monkeypatch.setattr(builder, "engine_bytes_from_network", watched_build)
    engine = builder.EngineBuilder(default_graph, "any").engine(Size(640, 480), "fp32")
    assert is_plan(engine)
    assert seen == {"strongly typed": True, "tf32": False}


def test_a_graph_that_tensorrt_rejects_is_one_line(default_graph, monkeypatch):
    real_graph = builder.engine_graph

    def with_unknown_operator(*arguments):
        model = real_graph(*arguments)
        model.graph.node[-1].op_type = "Unknown"
        return model

    monkeypatch.setattr(builder, "engine_graph", with_unknown_operator)
    with pytest.raises(BackendError, match=r"TensorRT could not build it: .*Plugin not found"):
        builder.EngineBuilder(default_graph, "any").engine(Size(64, 64), "fp16")


def test_tensorrts_own_reason_reaches_the_log_and_the_error(default_graph, monkeypatch, caplog):
    def without_a_driver(logger):
        logger.log(builder.trt.ILogger.Severity.ERROR, "CUDA initialization failure with error: 35")
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(builder.trt, "Builder", without_a_driver)
    with pytest.raises(BackendError, match="CUDA initialization failure"):
        builder.EngineBuilder(default_graph, "any").engine(Size(64, 64), "fp16")
    assert "CUDA initialization failure" in caplog.text


@pytest.mark.parametrize(("version", "refused"), [("8.6.2", True), ("10.13.3.9.post1", False)])
def test_an_old_tensorrt_is_refused(default_graph, monkeypatch, version, refused):
    monkeypatch.setattr(builder.config, "USE_TENSORRT_RTX", False)
    monkeypatch.setattr(builder.trt, "__version__", version)
    if refused:
        with pytest.raises(BackendError, match=r"8\.6\.2 is too old: 10\.3"):
            builder.EngineBuilder(default_graph, "any")
    else:
        cached = builder.EngineBuilder(default_graph, "any").cached(Size(64, 64), "fp16")
        assert version in cached.path.name


@pytest.mark.parametrize("size", ["720p", "0x480", "640x", "100000x100000"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(InputError):
        build_engine("--size", size)


def test_building_ahead_fails_if_the_cache_can_not_hold_the_engine(empty_cache):
    empty_cache.write_text("not a folder")
    with pytest.raises(BackendError, match="set DCTNET_CACHE"):
        build_engine("--size", "64x64")
