"""`dctnet upsample BAG`: a copy of a recording, with what the node would have published."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bag_source import BagSource, frame_of
from dctnet_ros.recordings.bags import BagWriter, Record, Topic
from dctnet_ros.recordings.camera_bag import header_fields
from dctnet_ros.stream.outputs import OUTPUTS
from dctnet_ros.tools.overlap import ahead
from dctnet_ros.tools.progress import progress
from dctnet_ros.upsampler import Prepared, Result, Upsampler

DEFAULT_OUTPUTS = ("camera_info", "image", "image_raw", "labels")
MOST_HELD_BYTES = 16 << 20
RECORD_OVERHEAD_BYTES = 256


class _Step(NamedTuple):
    """The recorded messages up to a pair, and that pair, if they end in one."""

    records: list[Record]
    prepared: Prepared | None = None
    header: dict[str, Any] | None = None
    time_ns: int = 0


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
                    _write_result(writer, outputs, step, result)
                    frames += 1
                    bar.update()
        if not frames:
            raise source.no_frames_error()
    return frames


def _outputs(source: BagSource, extra: Sequence[str], namespace: str) -> dict[str, Topic]:
    """The topic for each chosen key of OUTPUTS."""
    known = {posixpath.basename(key): key for key in OUTPUTS}
    if unknown := set(extra) - known.keys():
        raise InputError(f"there is no output {min(unknown)!r}: choose from {', '.join(known)}")
    chosen = {*DEFAULT_OUTPUTS, *extra, *(["rgb"] if source.settings.rectify_output else [])}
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
            try:
                header = header_fields(frame.stamp_ns, frame.frame_id)
                yield _Step(records, upsampler.prepare(*frame.load()), header, time_ns)
                records, held_bytes = [], 0
            except InputError as error:
                source.skip(frame, error)
        if held_bytes > MOST_HELD_BYTES:
            yield _Step(records)
            records, held_bytes = [], 0
    yield _Step(records)


def _write_result(writer: BagWriter, topics: dict[str, Topic], step: _Step, result: Result) -> None:
    for key, topic in topics.items():
        if fields := OUTPUTS[key].fields(result):
            writer.write(topic, step.time_ns, {"header": step.header, **fields})
