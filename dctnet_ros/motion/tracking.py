"""Follows the camera's motion from its own images."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Floats
from dctnet_ros.camera.noise import Noise
from dctnet_ros.motion.matching import Matcher, Paces
from dctnet_ros.motion.pyramid import LEVELS, Image, Level, Pyramids
from dctnet_ros.motion.shutter import Pair, Shutter
from dctnet_ros.motion.trajectory import Trajectory, as_matrix

Stamps = tuple[float, float]
"""Colour's, then depth's, in seconds."""

MAX_STEP_S = 0.5
"""A longer wait between frames is a jump in time."""
_MIN_STEP_S = 1e-4

_MOMENTUM = 0.8
"""The share of the last velocity that is expected, so that motion which can't be seen dies away."""
_LEAST_DEPTH_NOISE = 0.004
_BACKGROUND_SHARE = 0.4
_SEARCH_PX = np.array(
    sorted(product(range(-3, 4), range(-4, 5), *[[0]] * 4), key=lambda turn: math.hypot(*turn))
)
"""Tilts and pans at the coarsest level, the least first."""

_DEPTH_ALONE, _GREY_ALONE = (1.0, 0.0), (0.0, 1.0)

_MIN_COMPARED = 30
_MIN_TELLING = 20
_MIN_AGREEING = 0.55


class Motion(NamedTuple):
    """In the depth camera's axes, as `trajectory` defines a motion."""

    step: Floats
    """From the previous depth image to this one."""
    color_step: Floats
    """The same between the two colour images' instants."""
    stamps_s: Stamps
    color_path: Trajectory
    depth_path: Trajectory

    def gap(self, clock_offset_s: float) -> Floats:
        """From colour's instant to depth's, if depth's stamps are `clock_offset_s` late."""
        color_s, depth_s = self.stamps_s
        gap_s = depth_s - clock_offset_s - color_s
        if abs(gap_s) > MAX_STEP_S:
            return np.zeros(6)
        # Only the camera whose image is the newer has seen the time between the two.
        if gap_s < 0 and self.color_path:
            return self.color_path.between(color_s, color_s + gap_s)
        return self.depth_path.between(depth_s - gap_s, depth_s)

    def color_pose(self, rig: Calibration) -> Floats:
        """4×4, from the colour camera's view to its previous one."""
        turn, shift_m = self.color_step.reshape(2, 3) @ rig.R.T
        pose = as_matrix(np.concatenate([turn, shift_m + rig.t]))
        pose[:3, 3] -= pose[:3, :3] @ rig.t
        return pose

    def color_velocity(self, rig: Calibration) -> Floats:
        """Of the colour camera in its own axes, while the depth image was being taken."""
        depth_s = self.stamps_s[1]
        velocity = self.depth_path.between(depth_s - _MIN_STEP_S, depth_s) / _MIN_STEP_S
        turning = rig.R @ velocity[:3]
        return np.concatenate([turning, rig.R @ velocity[3:] + np.cross(rig.t, turning)])


class Tracker:
    """Each camera has a trajectory on its own clock, since the two see different instants."""

    def __init__(self, rig: Calibration) -> None:
        self.shutter = Shutter(rig.color)
        self._pyramids = Pyramids(rig)
        self._color_viewpoint_m = -rig.t @ rig.R
        self._previous: tuple[list[Level], Stamps] | None = None
        self._color_path, self._depth_path = Trajectory(), Trajectory()

    def __call__(
        self, thumbnail: NDArray[np.uint8], depth_m: Image, noise: Noise, stamps_s: Stamps
    ) -> Motion | None:
        """None when unsure, and for the first frame after a jump in time."""
        levels = self._pyramids(thumbnail, depth_m)
        previous, self._previous = self._previous, (levels, stamps_s)
        steps = self._steps(levels, *previous, stamps_s, noise) if previous else None
        if steps is None:
            self._color_path, self._depth_path = Trajectory(), Trajectory()
            return None
        return Motion(*steps, stamps_s, self._color_path, self._depth_path)

    def _steps(
        self,
        later: list[Level],
        earlier: list[Level],
        earlier_s: Stamps,
        later_s: Stamps,
        noise: Noise,
    ) -> tuple[Floats, Floats] | None:
        """Depth's motion between two frames, and colour's. Both trajectories are extended."""
        color_step_s, depth_step_s = later_s[0] - earlier_s[0], later_s[1] - earlier_s[1]
        inverse = later[-1].inverse_depth
        known = np.sort(inverse[inverse > 0])
        if not (_MIN_STEP_S < depth_step_s <= MAX_STEP_S and known.size):
            return None
        background_m = 1 / float(known[int(_BACKGROUND_SHARE * known.size)])
        depth_noise = max(float(noise.at(np.reciprocal(known)).mean()), _LEAST_DEPTH_NOISE)
        matcher = Matcher(later, earlier, background_m, depth_noise, self._color_viewpoint_m)
        color_pace = (
            color_step_s / depth_step_s if _MIN_STEP_S < color_step_s <= MAX_STEP_S else 0.0
        )
        paces = 1.0, color_pace

        expected = _MOMENTUM * depth_step_s * self._depth_path.velocity
        fits = _follow(matcher, paces, expected) if self._depth_path else None
        fits = fits or _follow(matcher, paces, _search(matcher, paces, expected))
        if not fits and color_pace:  # The light may have changed, or colour stopped.
            fits = _follow(matcher, _DEPTH_ALONE, expected)
        if not fits:
            return None
        self._depth_path.add(earlier_s[1], later_s[1], fits[0])
        pair = Pair(later[0], earlier[0], later_s[1], earlier_s[1], fits[0], depth_noise)
        self.shutter.observe(pair, self._depth_path)
        if len(fits) > 1:
            self._color_path.add(earlier_s[0], later_s[0], fits[1])
        elif color_step_s:
            self._color_path = Trajectory()
        return fits[0], fits[1] if len(fits) > 1 else fits[0] * color_step_s / depth_step_s


def _follow(matcher: Matcher, paces: Paces, start: Floats) -> list[Floats] | None:
    """Each image's motion, if enough pixels agree. They are fitted together, then each alone."""
    together = anchor = matcher.fit(LEVELS - 1, paces, start, start)[0]
    motions, matches = [], []
    for pace, alone in zip(paces, (_DEPTH_ALONE, _GREY_ALONE), strict=True):
        if pace:
            motion = together * pace
            for level in reversed(range(LEVELS - 1)):
                motion, match = matcher.fit(level, alone, motion, anchor * pace)
            motions.append(motion)
            matches.append(match)
            anchor = motions[0]  # In the dark, colour takes depth's word.
    depth, telling = matches[0], sum(match.telling for match in matches)
    agreeing = sum(match.telling_and_agreeing for match in matches)
    is_sure = (
        depth.compared >= _MIN_COMPARED
        and depth.agreeing >= _MIN_AGREEING * depth.compared
        and (telling < _MIN_TELLING or agreeing >= _MIN_AGREEING * telling)
        and np.isfinite(motions).all()
    )
    return motions if is_sure else None


def _search(matcher: Matcher, paces: Paces, centre: Floats) -> Floats:
    """The pan and tilt near `centre` at which most pixels agree: a start for a sudden turn."""
    level = LEVELS - 1

    def agreeing(motion: Floats) -> int:
        match = matcher.match(level, paces, motion)
        return match.agreeing + match.telling_and_agreeing

    return np.asarray(max(centre + _SEARCH_PX * 2**level / matcher.scale, key=agreeing))
