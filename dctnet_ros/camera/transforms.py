"""Rigid transforms, and the TF tree. (R, t) maps a point X to R·X + t, in metres."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dctnet_ros.camera.lens import Floats, numbers
from dctnet_ros.errors import InputError

Rigid = tuple[Floats, Floats]

_UNIT_TOLERANCE = 0.01


def from_pose(pose: Sequence[float]) -> Rigid:
    """(R, t) of [x, y, z, qx, qy, qz, qw]."""
    values = numbers(pose, "a transform")
    if values.size != 7:
        raise InputError(f"a transform is [x, y, z, qx, qy, qz, qw], not {values.size} numbers")
    norm = np.linalg.norm(values[3:])
    if abs(norm - 1) > _UNIT_TOLERANCE:
        raise InputError(f"a transform's quaternion must have length 1, not {norm:.3g}")
    x, y, z, w = values[3:] / norm
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross, values[:3]


def to_pose(R: Floats, t: Floats) -> list[float]:
    """[x, y, z, qx, qy, qz, qw] of (R, t)."""
    products = np.empty((4, 4))  # 4·q·qᵀ, whose largest row is the best-conditioned multiple of q.
    products[:3, :3] = R + R.T + (1 - np.trace(R)) * np.eye(3)
    products[3, :3] = products[:3, 3] = (R - R.T)[[2, 0, 1], [1, 2, 0]]
    products[3, 3] = 1 + np.trace(R)
    quaternion = products[np.argmax(products.diagonal())]
    return [float(value) for value in (*t, *quaternion / np.linalg.norm(quaternion))]


def frame_name(frame_id: str) -> str:
    """`frame_id` without ROS 1's leading slash."""
    return frame_id.removeprefix("/")


class StaticTransforms:
    """A TF tree without time: the latest transform of each child frame holds."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, list[float]]] = {}

    @property
    def frames(self) -> set[str]:
        return {frame for child, (parent, _) in self._links.items() for frame in (child, parent)}

    def add(self, stamped: Any) -> None:
        """Take a `geometry_msgs/TransformStamped`. A bad one fails only the lookups through it."""
        t, q = stamped.transform.translation, stamped.transform.rotation
        pose = [t.x, t.y, t.z, q.x, q.y, q.z, q.w]
        self._links[frame_name(stamped.child_frame_id)] = frame_name(stamped.header.frame_id), pose

    def lookup(self, target_frame: str, source_frame: str) -> Rigid:
        """The transform that takes points from `source_frame` into `target_frame`."""
        target, source = frame_name(target_frame), frame_name(source_frame)
        above_target, above_source = self._ancestors(target), self._ancestors(source)
        shared = next((frame for frame in above_source if frame in above_target), None)
        if shared is None:
            known = ", ".join(sorted(self.frames)[:20]) or "none"
            raise InputError(
                f"no static transform links {source!r} to {target!r} (frames in TF: {known})"
            )
        target_R, target_t = self._into_ancestor(target, shared)
        source_R, source_t = self._into_ancestor(source, shared)
        return target_R.T @ source_R, target_R.T @ (source_t - target_t)

    def _ancestors(self, frame: str) -> list[str]:
        """`frame` and those above it, up to the root or to where the links loop."""
        chain = [frame]
        while frame in self._links and (frame := self._links[frame][0]) not in chain:
            chain.append(frame)
        return chain

    def _into_ancestor(self, frame: str, ancestor: str) -> Rigid:
        R, t = np.eye(3), np.zeros(3)
        while frame != ancestor:
            parent, pose = self._links[frame]
            try:
                link_R, link_t = from_pose(pose)
            except InputError as error:
                raise InputError(f"TF from {parent!r} to {frame!r}: {error}") from None
            R, t, frame = link_R @ R, link_R @ t + link_t, parent
        return R, t
