"""`dctnet upsample`: one pair or a folder of images to files, and a bag to a bag."""

import logging
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import (
    DEPTH_SUFFIXES,
    FARTHEST_PNG_M,
    write_cloud,
    write_color,
    write_depth,
)
from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.camera.preview import colorize
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import Source
from dctnet_ros.recordings.bag_source import BagSource, frame_of
from dctnet_ros.recordings.bags import BagWriter, Record, Topic
from dctnet_ros.recordings.bags.writer import new_folder
from dctnet_ros.recordings.camera_bag import header_fields
from dctnet_ros.recordings.folder_source import load_files
from dctnet_ros.settings import Settings
from dctnet_ros.stream.outputs import OUTPUTS, cloud_of
from dctnet_ros.stream.plausibility import doubts
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.overlap import ahead
from dctnet_ros.tools.progress import progress
from dctnet_ros.upsampler import Prepared, Result, Upsampler

logger = logging.getLogger(__name__)

FILE_SUFFIXES = (*DEPTH_SUFFIXES, ".ply")
DEFAULT_OUTPUTS = ("camera_info", "image", "image_raw", "labels")
MOST_HELD_BYTES = 16 << 20
RECORD_OVERHEAD_BYTES = 256


class _Step(NamedTuple):
    """The recorded messages up to a pair, and that pair, if they end in one."""

    records: list[Record]
    prepared: Prepared | None = None
    header: dict[str, Any] | None = None
    time_ns: int = 0


def upsample_pair(
    settings: Settings, rgb: Path, depth: Path, calibration: Path | None, dense: bool, out: Path
) -> str:
    """Write the depth or, for a .ply, the cloud. Returns a line that describes it."""
    if out.suffix.lower() not in FILE_SUFFIXES:
        raise InputError(f"{out}: --out must end in {', '.join(DEPTH_SUFFIXES)} or .ply")
    inputs = load_files(
        rgb, depth, Calibration.load(calibration) if calibration else None, settings
    )
    result = settings.upsampler(dense)(*inputs, settings.lambda_gain)
    for doubt in doubts(*inputs, settings):
        logger.warning("Warning: %s", doubt.text)
    out.parent.mkdir(parents=True, exist_ok=True)
    if out.suffix.lower() == ".ply":
        _write_points(out, result, settings)
    else:
        write_depth(out, _for_format(out.suffix, result, inputs).depth_m)
    height, width = result.depth_m.shape
    return f"{width}x{height}, {100 * np.isfinite(result.depth_m).mean():.1f} % known"


def upsample_folder(
    source: Source, out: Path, extra_outputs: Sequence[str], depth_format: str, dense: bool
) -> int:
    """Write `depth/`, and a folder for each extra output. Returns the number of frames."""
    if f".{depth_format.lower()}" not in DEPTH_SUFFIXES:
        raise InputError(f"--depth-format must be png, tiff or npy, not {depth_format!r}")
    settings = source.settings
    writers: dict[str, tuple[str, Callable[[Path, Result], object]]] = {
        "depth": (depth_format, lambda path, result: write_depth(path, result.depth_m)),
        "confidence": ("png", _write_confidence),
        "points": ("ply", lambda path, result: _write_points(path, result, settings)),
        "preview": ("png", lambda path, result: write_color(path, colorize(result.depth_m))),
        "rgb": ("png", lambda path, result: write_color(path, result.rgb)),
    }
    chosen = _chosen({"depth", *extra_outputs}, writers, settings)
    upsampler, frames = settings.upsampler(dense), 0
    with (
        new_folder(out) as folder,
        ahead(source.prepare(upsampler, source.load(source.frames()))) as prepared,
        ahead((a, upsampler.refine(b, settings.lambda_gain)) for a, b in prepared) as done,
        progress("upsampling", source.expected_frames()) as bar,
    ):
        for loaded, refined in done:
            result = _for_format(f".{depth_format}", refined, loaded.inputs)
            for name in chosen:
                suffix, write = writers[name]
                (folder / name).mkdir(parents=True, exist_ok=True)
                write(folder / name / f"{loaded.frame.name}.{suffix}", result)
            if result.camera and source.is_sequence and not frames:
                Calibration.registered(result.camera).save(folder / "calibration.json")
            frames += 1
            bar.update()
        if not frames:
            raise source.no_frames_error()
    return frames


def upsample_bag(
    source: BagSource, out: Path, extra_outputs: Sequence[str] = (), namespace: str = "/"
) -> int:
    """Write the new bag, and return how many frames it gained."""
    settings = source.settings
    outputs = _outputs(source, extra_outputs, namespace)
    frames = 0
    with BagWriter(out) as writer:
        upsampler = settings.upsampler()
        for topic in source.bag.topics.values():
            writer.add_topic(topic)
        with (
            ahead(_prepare(source, upsampler)) as steps,
            ahead(
                (step, step.prepared and upsampler.refine(step.prepared, settings.lambda_gain))
                for step in steps
            ) as results,
            progress("upsampling", source.expected_frames()) as bar,
        ):
            for step, result in results:
                for record in step.records:
                    writer.copy(record)
                if result:
                    _write_result(writer, outputs, step, result, settings)
                    frames += 1
                    bar.update()
        if not frames:
            raise source.no_frames_error()
    return frames


def _chosen(wanted: set[str], known: Collection[str], settings: Settings) -> set[str]:
    if unknown := wanted.difference(known):
        raise InputError(f"there is no output {min(unknown)!r}: choose from {', '.join(known)}")
    return wanted | {"rgb"} if settings.rectify_output else wanted


def _for_format(suffix: str, result: Result, inputs: Inputs) -> Result:
    """If a PNG could hold the sensor's depth, the network's overshoot is cut back to fit one."""
    measured_m = inputs.depth_m[is_known(inputs.depth_m)]
    if suffix.lower() != ".png" or (measured_m > FARTHEST_PNG_M).any():
        return result
    return replace(result, depth_m=np.minimum(result.depth_m, np.float32(FARTHEST_PNG_M)))


def _write_points(path: Path, result: Result, settings: Settings) -> None:
    cloud = cloud_of(result, settings)
    if cloud is None:
        raise InputError("a point cloud needs the colour camera's lens: give --calibration")
    write_cloud(path, cloud)


def _write_confidence(path: Path, result: Result) -> None:
    path.write_bytes(
        cv2.imencode(".png", cv2.convertScaleAbs(result.confidence, alpha=255))[1].data
    )


def _outputs(source: BagSource, extra: Sequence[str], namespace: str) -> dict[str, Topic]:
    """The topic for each chosen key of OUTPUTS."""
    known = {posixpath.basename(key): key for key in OUTPUTS}
    chosen = _chosen({*DEFAULT_OUTPUTS, *extra}, known, source.settings)
    topics = {
        key: Topic(posixpath.join("/", namespace, key), OUTPUTS[key].type_name)
        for name, key in known.items()
        if name in chosen
    }
    for topic in topics.values():
        if topic.name in source.bag.topics:
            raise InputError(f"{source.path} has {topic.name} already: choose another --namespace")
    return topics


def _prepare(source: BagSource, upsampler: Upsampler) -> Iterator[_Step]:
    records: list[Record] = []
    held_bytes = 0
    for record, pairs in source.walk(source.bag.topics):
        if record:
            records.append(record)
            held_bytes += len(record.payload) + RECORD_OVERHEAD_BYTES
        for pair, time_ns in pairs:
            frame = frame_of(pair)
            with source.skipping(frame):
                header = header_fields(stamp_ns(pair), pair.header.frame_id)
                prepared = source.prepare_frame(upsampler, source.load_frame(frame))
                yield _Step(records, prepared, header, time_ns)
                records, held_bytes = [], 0
        if held_bytes > MOST_HELD_BYTES:
            yield _Step(records)
            records, held_bytes = [], 0
    yield _Step(records)


def _write_result(
    writer: BagWriter, topics: dict[str, Topic], step: _Step, result: Result, settings: Settings
) -> None:
    for key, topic in topics.items():
        if fields := OUTPUTS[key].fields(result, settings):
            writer.write(topic, step.time_ns, {"header": step.header, **fields})
