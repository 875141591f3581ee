"""ONNX Runtime on the CPU: the back end without a GPU, and the reference for those with one."""

from functools import partial
from itertools import chain, starmap

import numpy as np
import onnxruntime

from dctnet_ros.model.signature import Answer, GraphInputs
from dctnet_ros.parallel import in_bands, thread_count
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.resampling import WHOLE, Window
from dctnet_ros.runtime.backend import Feeds, FixedSizeBackend, Runner, Size
from dctnet_ros.runtime.graph import CPU, Graph, options_for
from dctnet_ros.runtime.tiles import Span, cut, fade_seams


class OnnxBackend(FixedSizeBackend):
    name = "onnxruntime"
    on_gpu = False

    def __init__(self, graph: Graph) -> None:
        super().__init__(
            f"ONNX Runtime {onnxruntime.__version__} on {thread_count()} CPU threads",
            graph.contract,
        )
        self.precision = "int8" if graph.int8_onnx else "fp32"
        self._graph = graph

    def __call__(self, inputs: GraphInputs, window: Window = WHOLE) -> Answer:
        margin_px, multiple = self.contract.tile_margin_px, self.contract.size_multiple
        if not margin_px:
            return super().__call__(inputs)
        tiles = cut(inputs.measured, window, margin_px, multiple)
        size = Size(*(span.seen.stop - span.seen.start for span in reversed(tiles[0])))
        self.prepare(size, partial(self._compile, callers=min(len(tiles), thread_count())))
        answer = Answer(np.empty_like(inputs.depth_m), np.empty_like(inputs.depth_m))
        (top, left), (bottom, right) = tiles[0], tiles[-1]
        for outside in (
            np.s_[: top.answered.start],
            np.s_[bottom.answered.stop :],
            np.s_[:, : left.answered.start],
            np.s_[:, right.answered.stop :],
        ):
            answer.refined_m[outside], answer.confidence[outside] = inputs.depth_m[outside], 0

        def answer_tile(rows: Span, columns: Span) -> Depth:
            part = self._answer(inputs.cropped((rows.seen, columns.seen)), size)
            for whole, image in zip(answer, part, strict=True):
                whole[rows.answered, columns.answered] = image[rows.kept, columns.kept]
            return part.refined_m

        bands = in_bands(lambda *ends: list(starmap(answer_tile, tiles[slice(*ends)])), len(tiles))
        for tile_m, tile in zip(chain(*bands), tiles, strict=True):
            fade_seams(answer.refined_m, tile_m, *tile)
        return answer

    def _compile(self, size: Size, callers: int = 1) -> Runner:
        onnx = self._graph.int8_onnx if self.precision == "int8" else self._graph.onnx
        return onnx_runner(onnx, size, callers)


def onnx_runner(onnx: bytes, size: Size, callers: int = 1) -> Runner:
    """`callers` threads may run it at once. They share the cores that are left."""
    options = options_for(size)
    options.intra_op_num_threads = thread_count() - callers + 1
    # Threads spin between operators, but between frames they leave the cores to DDS.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Both would keep more memory than the arena does alone, and neither makes the graph faster.
    options.enable_mem_pattern = options.enable_mem_reuse = False
    session = onnxruntime.InferenceSession(onnx, options, CPU)

    names = [tensor.name for tensor in session.get_inputs()]

    def run(feeds: Feeds) -> Answer:
        return Answer(*session.run(Answer._fields, {name: feeds[name] for name in names}))

    return run
