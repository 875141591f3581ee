"""The doctor's checks of a recording. They are the node's own, made one at a time."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dctnet_ros.camera.codecs import encoding_of
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import BagSource, Source
from dctnet_ros.recordings.feed import Feed
from dctnet_ros.stream.health import explain_lag
from dctnet_ros.stream.plausibility import check_axes, check_units, doubts
from dctnet_ros.stream.rig import NO_MOTION, MessagePair, Rig
from dctnet_ros.tools.doctor.findings import Finding, Level, Opinion, has_fault, judge
from dctnet_ros.tools.doctor.frames import (
    describe_depth,
    describe_lenses,
    examine_folder,
    examine_frames,
)

OPENING_FRAMES = 150
_TRIED_PAIRS = (1, 5, 20, 100)  # Not the first alone: a camera's first image is often blank.
_MOSTLY = 0.9


@dataclass
class _Opening:
    """What the start of a recording holds."""

    times_ns: dict[str, list[int]]
    paired: int = 0
    pairs: list[MessagePair] = field(default_factory=list)
    lag_s: float = 0.0
    stamp_problem: str | None = None


def examine(source: Source) -> list[Finding]:
    """Every check is made that doesn't rest on a failed one, so one run shows all faults."""
    if not isinstance(source, BagSource):
        return examine_folder(source)
    opening = _read_opening(source)
    rgb, depth, pairs = source.topics.rgb.name, source.topics.depth.name, opening.pairs
    findings = [
        judge("colour", partial(_color, _describe_stream(rgb, opening)), pairs),
        judge("depth", partial(_depth, _describe_stream(depth, opening)), pairs),
    ]
    are_images_usable = not has_fault(findings)
    findings.append(_stamps(opening, source))
    geometry = [judge("TF", _transform, pairs)]
    if are_images_usable:
        geometry.append(judge("camera_info", _lenses, pairs))
        if not has_fault(geometry):
            loads = [pair.decode for pair in pairs]
            geometry += examine_frames(loads, source.settings, pairs[-1].is_cropped)
            geometry += _aligned_by_driver(pairs[-1], geometry)
    return findings + geometry


def _aligned_by_driver(pair: MessagePair, findings: list[Finding]) -> list[Finding]:
    with suppress(InputError):
        rgb, depth_m, calibration = pair.decode()
        if pair.registered and depth_m.shape == rgb.shape[:2]:
            text = (
                "depth is already aligned to colour by its driver. That works, but the sensor's"
                " own unaligned stream has truer edges, and spares the driver the work"
            )
            return [] if has_fault(findings) else [Finding(Level.OK, "driver", text)]
        is_misaligned = any(
            f.level is Level.FAULT and f.subject == "registration" for f in findings
        )
        is_twin = calibration and calibration.color.is_same_lens(calibration.depth)
        if is_misaligned and is_twin and not doubts(rgb, depth_m, None, pair.settings):
            text = (
                "depth seems already aligned to colour by its driver, which still names the"
                " sensor's frame. Set extrinsics:=[0.0,0.0,0.0,0.0,0.0,0.0,1.0], or turn that off"
            )
            return [Finding(Level.FAULT, "driver", text)]
    return []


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
    opening.lag_s, opening.stamp_problem = feed.lag_s, feed.stamp_problem()
    if not opening.paired:
        opening.pairs = [rig.pair(bag.first(rgb.name), bag.first(depth.name))]
        opening.stamp_problem = feed.why_unpaired()
    return opening


def _describe_stream(topic: str, opening: _Opening) -> str:
    times_ns = opening.times_ns[topic]
    span_s = (times_ns[-1] - times_ns[0]) / 1e9 if times_ns else 0
    return f"{topic} at {(len(times_ns) - 1) / span_s:.1f} Hz" if span_s > 0 else topic


def _describe_image(message: Any, shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]} {encoding_of(message) or 'points'!r}"


def _color(stream: str, pair: MessagePair) -> Opinion:
    return Level.OK, f"{stream}, {_describe_image(pair.images['rgb'], pair.color().shape)}"


def _depth(stream: str, pair: MessagePair) -> Opinion:
    depth_m, _ = pair.depth()
    check_units(depth_m)
    image = _describe_image(pair.images["depth"], depth_m.shape)
    return Level.OK, f"{stream}, {image}, {describe_depth(depth_m)}"


def _stamps(opening: _Opening, source: BagSource) -> Finding:
    depths = len(opening.times_ns[source.topics.depth.name])
    tolerance_ms = 1e3 * source.settings.sync_tolerance_s
    text = f"{opening.paired} of {depths} depth images have colour within {tolerance_ms:g} ms"
    if opening.paired >= _MOSTLY * depths:
        lag = explain_lag(opening.lag_s)
        return Finding(Level.WARNING, "stamps", lag) if lag else Finding(Level.OK, "stamps", text)
    advice = opening.stamp_problem or "run colour as fast as depth, or raise sync_tolerance_s"
    return Finding(Level.WARNING if opening.paired else Level.FAULT, "stamps", f"{text}: {advice}")


def _transform(pair: MessagePair) -> Opinion:
    if isinstance(pair.pose, str):
        raise InputError(pair.pose)
    rgb, depth = (repr(pair.images[role].header.frame_id) for role in ("rgb", "depth"))
    if pair.registered:
        return Level.OK, f"not needed: depth is in colour's frame, {rgb}"
    rotation, translation_m = pair.pose
    if not pair.is_cloud:  # A cloud shows its own axes.
        check_axes(rotation)
    angle_deg = np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))
    distance_mm = 1e3 * np.linalg.norm(translation_m)
    return Level.OK, f"{depth} is {distance_mm:.0f} mm and {angle_deg:.1f} degrees from {rgb}"


def _lenses(pair: MessagePair) -> Opinion:
    # The pose has its own check, and must not hide a missing camera_info.
    posed = replace(
        pair, pose=pair.pose if pair.is_cloud and not isinstance(pair.pose, str) else NO_MOTION
    )
    if (calibration := posed.decode().calibration) is None:
        topic = pair.settings.topics()["rgb_info"]
        return Level.WARNING, f"none on {topic}, so depth goes out without camera_info or points"
    return Level.OK, describe_lenses(calibration)
