"""Measures everything in one run, so that each ratio compares like with like."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dctnet_ros.model.catalog import resolve
from dctnet_ros.recordings import open_source
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.bench import pipeline
from dctnet_ros.tools.bench.cost import frame_cost
from dctnet_ros.tools.bench.node import time_node
from dctnet_ros.tools.bench.pipeline import HD, VGA, simulated_frame, time_filter, time_stream
from dctnet_ros.tools.bench.timing import describe_machine, matrix_gflops
from dctnet_ros.tools.report import Cell, Table

logger = logging.getLogger(__name__)


class Bench:
    """Each method adds its rows to `figures`, or says under `skipped` what this machine lacks."""

    def __init__(self, settings: Settings, seconds: float) -> None:
        self._settings, self._seconds = settings, seconds
        self._upsample = settings.upsampler()
        backend = self._upsample.backend
        self.figures: dict[str, Any] = {
            "machine": describe_machine(),
            "model": settings.model,
            "backend": backend.name,
            "reason": backend.reason,
            "on_gpu": backend.on_gpu,
            "matrix_gflops": matrix_gflops(backend, seconds / 2),
            "pipeline": {},
            "peers": [],
            "skipped": {},
        }

    def by_size(self, sizes: Sequence[Size], with_peers: bool) -> None:
        graph, gflops = Graph.load(resolve(self._settings.model)), self.figures["matrix_gflops"]
        for size in sizes:
            logger.info("Measuring the pipeline at %s", size)
            frame = simulated_frame(size)
            row = self.figures["pipeline"][str(size)] = time_stream(
                self._upsample, frame, self._seconds
            )
            row |= frame_cost(graph, size, self._upsample.backend.precision)
            row["matrix_share_pct"] = (
                gflops and 2e5 * row["gmac"] / row["stage_ms"]["infer"] / gflops
            )
            with self._part("filters"):
                for name in ("smoother", "joint_bilateral") if with_peers else ():
                    row[f"{name}_ms"] = time_filter(name, frame, self._seconds / 4)

    def beside_opencv(self, folders: Sequence[Path]) -> None:
        """On the first pair of each folder or else, simulated, an Azure Kinect's and a phone's."""
        frames = {folder.resolve().name: self._first_frame(folder) for folder in folders} or {
            "Simulated Azure Kinect": pipeline.simulated_azure_kinect(),
            "Simulated phone": simulated_frame(pipeline.PHONE_SIZE, pipeline.PHONE_MAGNIFICATION),
        }
        for name, frame in frames.items():
            with self._part(name):
                peer, peer_ms = "the smoother", time_filter("smoother", frame, self._seconds / 2)
                if (rig := frame.calibration) and rig.t.any():
                    peer = f"cv2.registerDepth, then {peer}"
                    peer_ms += pipeline.time_register_depth(frame, rig, self._seconds / 2)
                ours = time_stream(self._upsample, frame, self._seconds)
                sizes = (Size(*image.shape[1::-1]) for image in (frame.depth_m, frame.rgb))
                work = "{}, {} to {}".format(name, *sizes)
                self._compare(work, ours["ms"], peer, peer_ms, stage_ms=ours["stage_ms"])

    def beside_paper(self) -> None:
        """On a CPU our whole call is held against its network; on a GPU, our network is."""
        with self._part("paper-x4"):
            from dctnet_ros.tools.bench.paper import time_paper

            on_gpu = self.figures["on_gpu"]
            size, paper = HD if on_gpu else VGA, time_paper(on_gpu, self._seconds)
            ours = time_stream(self._upsample, simulated_frame(size), self._seconds)
            work = (
                f"The network at {size}, with copies" if on_gpu else f"Simulated, 160x120 to {size}"
            )
            ours_ms = ours["stage_ms"]["infer"] if on_gpu else ours["ms"]
            peer = f"paper-x4 in {paper['runtime']}"
            self._compare(work, ours_ms, peer, paper["ms"], weights=paper["weights"])

    def node(self, with_peers: bool, folders: Sequence[Path] = ()) -> None:
        """At 1280x720, on the first of `folders` that is such a camera, or else a simulated one."""
        with self._part("the node"):
            frames = filter(_is_unregistered_hd, map(self._first_frame, folders))
            frame = next(frames, None) or pipeline.simulated_azure_kinect()
            rig = frame.calibration
            assert rig
            node = self.figures["node"] = time_node(
                self._settings, self.figures["on_gpu"], self._seconds, frame, rig
            )
            if with_peers and (own_ms := node[str(HD)]["own_cpu_ms"]):
                peer_ms = pipeline.time_register_depth(frame, rig, self._seconds / 2)
                work = f"The node's CPU time at {HD}, without the network"
                self._compare(work, own_ms, "cv2.registerDepth", peer_ms)

    def __str__(self) -> str:
        figures = self.figures
        lines = [
            "{backend}: {reason}".format(**figures),
            "{cores} cores of {cpu}".format(**figures["machine"]),
        ]
        if figures["matrix_gflops"]:
            lines.append(f"Large matrix products: {figures['matrix_gflops']:.0f} GFLOP/s")
        lines += [f"Skipped {part}: {reason}" for part, reason in figures["skipped"].items()]
        keys = "work", "ms", "peer", "peer_ms", "times_as_fast"
        peers = [[row[key] for key in keys] for row in figures["peers"]]
        tables = [
            _by_size("A stream", figures["pipeline"], _STREAM_ROWS),
            _by_size("The node", figures.get("node", {}), _NODE_ROWS),
            Table(["Work", "Ours (ms)", "Peer", "Peer's (ms)", "Times as fast"], peers),
        ]
        return "\n\n".join(["\n".join(lines), *(str(table) for table in tables if table.rows)])

    def _compare(self, work: str, ms: float, peer: str, peer_ms: float, **details: object) -> None:
        row = {"work": work, "ms": ms, "peer": peer, "peer_ms": peer_ms}
        self.figures["peers"].append({**row, "times_as_fast": peer_ms / ms, **details})

    def _first_frame(self, folder: Path) -> Inputs:
        with open_source(folder, self._settings) as source:
            for loaded in source.load(source.frames()):
                return loaded.inputs
            raise source.no_frames_error()

    @contextmanager
    def _part(self, name: str) -> Iterator[None]:
        logger.info("Measuring: %s", name)
        try:
            yield
        except ImportError as error:
            self.figures["skipped"][name] = str(error)


def _is_unregistered_hd(frame: Inputs) -> bool:
    return bool(frame.calibration and frame.calibration.t.any() and frame.rgb.shape[1::-1] == HD)


_STREAM_ROWS = {
    "ms": "Whole call (ms)",
    "stage_ms": "  {}",
    "smoother_ms": "Fast global smoother (ms)",
    "joint_bilateral_ms": "Joint bilateral filter (ms)",
    "precision": "Precision",
    "gmac": "GMAC",
    "matrix_share_pct": "Share of matrix throughput (%)",
    "copied_mb": "Inputs and output (MB)",
    "tensors_mb": "Intermediate tensors (MB)",
}
_NODE_ROWS = {
    "rate_in_hz": "Rate in (Hz)",
    "rate_hz": "Rate out (Hz)",
    "latency_ms": "Latency, {} (ms)",
    "first_frame_s": "Start to first frame (s)",
    "cpu_ms_per_frame": "CPU a frame (ms)",
    "own_cpu_ms": "  without the network",
    "memory_mb": "Memory (MB)",
}


def _by_size(title: str, columns: dict[str, dict[str, Any]], titles: dict[str, str]) -> Table:
    """A figure that is a dictionary gives a row for each of its keys."""
    rows: dict[str, dict[str, Cell]] = {}
    for key, row_title in titles.items():
        for size, figures in columns.items():
            value = figures.get(key)
            for part, cell in value.items() if isinstance(value, dict) else [("", value)]:
                if cell is not None:
                    rows.setdefault(row_title.format(part), {})[size] = cell
    return Table([title, *columns], [[name, *map(row.get, columns)] for name, row in rows.items()])
