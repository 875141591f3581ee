"""The doctor's checks of a recording. They are the node's own, made one at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.codecs import decode_color, decode_depth
from dctnet_ros.camera.preview import depth_range
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.feed import Feed
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import check_axes, check_units
from dctnet_ros.stream.rig import MessagePair, Rig

OPENING_FRAMES = 150
_TRIED_PAIRS = (1, 5, 20, 100)  # Not the first alone: a camera's first image is often blank.
_MOSTLY = 0.9
_HARDLY_ANY = 0.02


class Level(Enum):
    OK = "ok"
    UNKNOWN = "unknown"
    WARNING = "warning"
    FAULT = "FAULT"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.level.value:9}{self.subject:14}{self.text}"


Opinion = tuple[Level, str]


@dataclass
class _Opening:
    """What the start of a recording holds."""

    times_ns: dict[str, list[int]]
    paired: int = 0
    pairs: list[MessagePair] = field(default_factory=list)
    why_unpaired: str = "run colour as fast as depth, or raise sync_tolerance_s"


def examine(source: BagSource) -> list[Finding]:
    """Every check is made that doesn't rest on a failed one, so one run shows all faults."""
    opening = _read_opening(source)
    rgb, depth = source.topics.rgb.name, source.topics.depth.name
    findings = [
        _check("colour", partial(_color, _describe_stream(rgb, opening)), opening.pairs),
        _check("depth", partial(_depth, _describe_stream(depth, opening)), opening.pairs),
    ]
    are_images_usable = not has_fault(findings)
    findings.append(_stamps(opening, len(opening.times_ns[depth]), source.settings))
    geometry = [_check("TF", _transform, opening.pairs)]
    if are_images_usable:
        geometry.append(_check("camera_info", _lenses, opening.pairs))
        if not has_fault(geometry):
            geometry.append(_check("registration", _registration, opening.pairs))
    return findings + geometry


def has_fault(findings: list[Finding]) -> bool:
    return any(finding.level is Level.FAULT for finding in findings)


def _read_opening(source: BagSource) -> _Opening:
    bag, rig, rgb, depth = source.bag, Rig(source.settings), source.topics.rgb, source.topics.depth
    feed, opening = Feed(bag, rig, rgb, depth), _Opening({rgb.name: [], depth.name: []})

    def take(pairs: list[Any]) -> None:
        for pair, _ in pairs:
            opening.paired += 1
            if opening.paired in _TRIED_PAIRS:
                opening.pairs.append(pair)

    for record in bag.records(feed.topics):
        if record.topic == depth.name and len(opening.times_ns[depth.name]) == OPENING_FRAMES:
            break
        opening.times_ns.get(record.topic, []).append(record.time_ns)
        take(feed.add(record))
    take(feed.flush())
    if not opening.paired:
        opening.pairs = [rig.pair(bag.first(rgb.name), bag.first(depth.name))]
        opening.why_unpaired = feed.why_unpaired()
    return opening


def _check(
    subject: str, check: Callable[[MessagePair], Opinion], pairs: list[MessagePair]
) -> Finding:
    """The latest pair that passes speaks. One that fails beside it is only worth a warning."""
    opinions, errors = [], []
    for pair in pairs:
        try:
            opinions.append(check(pair))
        except InputError as error:
            errors.append(str(error))
    if not opinions:
        return Finding(Level.FAULT, subject, errors[-1])
    if errors:
        return Finding(Level.WARNING, subject, f"some frames would be skipped: {errors[-1]}")
    return Finding(opinions[-1][0], subject, opinions[-1][1])


def _describe_stream(topic: str, opening: _Opening) -> str:
    times_ns = opening.times_ns[topic]
    span_s = (times_ns[-1] - times_ns[0]) / 1e9 if times_ns else 0
    return f"{topic} at {(len(times_ns) - 1) / span_s:.1f} Hz" if span_s > 0 else topic


def _describe_image(message: Any, shape: tuple[int, ...]) -> str:
    encoding = message.encoding if hasattr(message, "encoding") else message.format
    return f"{shape[1]}x{shape[0]} {encoding!r}"


def _color(stream: str, pair: MessagePair) -> Opinion:
    image = pair.images["rgb"]
    return Level.OK, f"{stream}, {_describe_image(image, decode_color(image).shape)}"


def _depth(stream: str, pair: MessagePair) -> Opinion:
    image = pair.images["depth"]
    depth_m = decode_depth(image, pair.settings.depth_unit_m)
    check_units(depth_m)
    text, measured = f"{stream}, {_describe_image(image, depth_m.shape)}", is_known(depth_m).mean()
    if measured < _HARDLY_ANY:
        return Level.WARNING, f"{text}, with next to no measurements. Is a surface in range?"
    near_m, far_m = depth_range(depth_m)
    return Level.OK, f"{text}, {measured:.0%} measured, from {near_m:.2f} to {far_m:.2f} m"


def _stamps(opening: _Opening, depths: int, settings: Settings) -> Finding:
    tolerance_ms = 1e3 * settings.sync_tolerance_s
    text = f"{opening.paired} of {depths} depth images have colour within {tolerance_ms:g} ms"
    if opening.paired >= _MOSTLY * depths:
        return Finding(Level.OK, "stamps", text)
    level = Level.WARNING if opening.paired else Level.FAULT
    return Finding(level, "stamps", f"{text}: {opening.why_unpaired}")


def _transform(pair: MessagePair) -> Opinion:
    if isinstance(pair.pose, str):
        raise InputError(pair.pose)
    rgb, depth = (repr(pair.images[role].header.frame_id) for role in ("rgb", "depth"))
    if pair.registered:
        return Level.OK, f"not needed: depth is in colour's frame, {rgb}"
    rotation, translation_m = pair.pose
    check_axes(rotation)
    angle_deg = np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))
    distance_mm = 1e3 * np.linalg.norm(translation_m)
    return Level.OK, f"{depth} is {distance_mm:.0f} mm and {angle_deg:.1f} degrees from {rgb}"


def _lenses(pair: MessagePair) -> Opinion:
    # The pose has its own check, and must not hide a missing camera_info.
    posed = replace(pair, pose=(np.eye(3), np.zeros(3)))
    if (calibration := posed.decode().calibration) is None:
        topic = pair.settings.topics()["rgb_info"]
        return Level.WARNING, f"none on {topic}, so depth goes out without camera_info or points"
    lenses = {"colour": calibration.color, "depth": calibration.depth}
    return Level.OK, "; ".join(
        f"{name} {lens.focal_px:.0f} px, {lens.model if lens.D.any() else 'pinhole'}"
        for name, lens in lenses.items()
    )


def _registration(pair: MessagePair) -> Opinion:
    settings, inputs = pair.settings, pair.decode()
    register = Registrar(settings.output_scale, settings.rectify_output, settings.depth_offset_px)
    registered = register(*inputs)
    covered = is_known(registered.depth_m).mean()
    if covered < _HARDLY_ANY * is_known(inputs.depth_m).mean():
        raise InputError(
            "depth falls outside colour's view. The images' frames must be optical ones "
            "(z forward, x right): check frame_id and TF"
        )
    magnification = f"{registered.magnification:.1f} output pixels across each sensor pixel"
    return Level.OK, f"depth covers {covered:.0%} of the output, with {magnification}"
