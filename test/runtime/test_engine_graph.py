import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from dctnet_ros.runtime.backend import Size, as_feeds
from dctnet_ros.runtime.engine_graph import engine_graph
from dctnet_ros.runtime.onnx_backend import onnx_runner
from dctnet_ros.runtime.verification import probe_scene, probes, require_agreement

SIZE = Size(320, 240)


def element_types(model):
    graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    tensors = [*graph.input, *graph.value_info, *graph.output]
    return {tensor.name: tensor.type.tensor_type.elem_type for tensor in tensors}


def rounding_runner(model):
    """Runs on the CPU, and rounds every fp16 tensor. ONNX Runtime would skip most roundings."""
    halves = {name for name, kind in element_types(model).items() if kind == TensorProto.FLOAT16}
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        name = node.output[0]
        if name in halves:
            if node.op_type == "Cast":
                node.attribute[0].i = TensorProto.FLOAT
            node.output[0] = f"{name}/exact"
            nodes += [
                helper.make_node("Cast", node.output, [f"{name}/half"], to=TensorProto.FLOAT16),
                helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT),
            ]
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))
    graph = model.graph
    graph.CopyFrom(
        helper.make_graph(nodes, "rounded", graph.input, graph.output, graph.initializer)
    )
    return onnx_runner(model.SerializeToString(), SIZE)


@pytest.fixture(params=["default_graph", "large_graph", "paper_graph"])
def graph(request):
    return request.getfixturevalue(request.param)


def test_folding_changes_no_result_and_leaves_no_shape_arithmetic(graph):
    size = Size(48, 32)
    model = engine_graph(graph, size, "fp32")
    onnx.checker.check_model(model, full_check=True)
    assert not {node.op_type for node in model.graph.node} & {"Shape", "Range", "Cos"}
    folded, original = onnx_runner(model.SerializeToString(), size), onnx_runner(graph.onnx, size)
    for feeds in probes(size):
        require_agreement(folded(feeds), original(feeds))


def test_it_keeps_to_what_the_oldest_tensorrt_takes(graph):
    """TensorRT-RTX, which builds in these tests, accepts more than TensorRT 10.3 does."""
    model = engine_graph(graph, SIZE, "fp16")
    types = element_types(model)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 17)]
    allowed = {"FLOAT", "FLOAT16", "INT32", "INT64", "BOOL", "UINT8"}
    assert {TensorProto.DataType.Name(kind) for kind in types.values()} <= allowed
    for node in model.graph.node:
        assert types[node.output[0]] != TensorProto.UINT8
        assert node.op_type != "Clip" or types[node.output[0]] == TensorProto.FLOAT
        if any(types.get(name) == TensorProto.UINT8 for name in node.input):
            assert (node.op_type, types[node.output[0]]) == ("Cast", TensorProto.FLOAT)


def test_the_learned_convolutions_alone_go_to_fp16(default_graph):
    model = engine_graph(default_graph, SIZE, "fp16")
    types = element_types(model)
    halves = [node for node in model.graph.node if types[node.output[0]] == TensorProto.FLOAT16]
    between = {"Cast", "Max", "Min", "Add", "Concat", "Reshape", "Transpose"}
    assert {node.op_type for node in halves} - between == {"Conv"}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    exact = {"solve", "rgb_stem", "interpolation", "interpolation_1"}
    for node in convolutions:
        assert (node in halves) == exact.isdisjoint(node.name.split("/"))


@pytest.mark.parametrize("graph", ["default_graph", "large_graph"], indirect=True)
def test_the_fp16_graph_passes_the_check_that_an_engine_must_pass(graph):
    half = rounding_runner(engine_graph(graph, SIZE, "fp16"))
    full = onnx_runner(graph.onnx, SIZE)
    for feeds in probes(SIZE):
        assert not np.array_equal(half(feeds), full(feeds))
        require_agreement(half(feeds), full(feeds))


@pytest.mark.parametrize(("nearest_m", "is_glaring"), [(0.1, False), (15, False), (2, True)])
def test_fp16_costs_the_same_small_share_at_any_distance_and_in_glare(
    default_graph, nearest_m, is_glaring
):
    scene = probe_scene(SIZE, nearest_m, magnification=4, lambda_gain=1, guard=0)
    feeds = as_feeds(scene._replace(rgb=scene.rgb | 255 * is_glaring), SIZE)
    half = rounding_runner(engine_graph(default_graph, SIZE, "fp16"))(feeds)
    full = onnx_runner(default_graph.onnx, SIZE)(feeds)
    assert np.mean(np.abs(half.refined_m / full.refined_m - 1)) < 5e-5
