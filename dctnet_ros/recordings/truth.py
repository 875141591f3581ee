"""Brings truth of any size or frame into the output's view."""

from dataclasses import replace

import numpy as np

from dctnet_ros.camera.arrays import resample
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.errors import InputError
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Frame as Inputs


class TruthRegistrar:
    """Truth in the output's view, at the coarser of the two resolutions.

    Scored on a finer grid, coarse truth would reward its own staircase.
    """

    def __init__(self, settings: Settings, with_depth_offset: bool = False) -> None:
        offset_px = settings.depth_offset_px if with_depth_offset else (0.0, 0.0)
        self._register = Registrar(settings.output_scale, settings.rectify_output, offset_px)
        self._keeps_grid = not (
            settings.rectify_output or any(offset_px) or settings.output_scale < 1
        )

    def __call__(self, inputs: Inputs, truth_m: Depth, calibration: Calibration | None) -> Depth:
        if calibration is None and self._keeps_grid and truth_m.shape == inputs.rgb.shape[:2]:
            return truth_m
        if calibration is None and inputs.calibration:
            calibration = Calibration.registered(inputs.calibration.color)
        try:
            truth = self._register(inputs.rgb, truth_m, calibration)
        except InputError as error:
            raise InputError(f"the truth: {error}") from error
        size = np.array(truth.depth_m.shape) / max(truth.magnification, 1)
        return resample(truth.depth_m, tuple(np.maximum(np.rint(size), 1).astype(int)))


def withhold(inputs: Inputs, factor: int) -> Inputs:
    """The frame as a sensor with `factor` times fewer pixels each way would have measured it."""
    height, width = (side // factor for side in inputs.depth_m.shape)
    if not height * width:
        raise InputError(f"--withhold {factor} leaves nothing of the depth image")
    calibration = inputs.calibration
    if calibration:
        calibration = replace(calibration, depth=calibration.depth.scaled(width, height))
    return Inputs(inputs.rgb, resample(inputs.depth_m, (height, width)), calibration)
