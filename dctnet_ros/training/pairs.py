"""Training samples cut from a user's folder of pairs with truth."""

from functools import partial
from pathlib import Path

import numpy as np

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.errors import InputError
from dctnet_ros.model.signature import Contract
from dctnet_ros.recordings import FolderSource, Frame
from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.runtime.inference import frame_inputs
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.fields import Rng
from dctnet_ros.training.batches import SAMPLES_PER_SCENE, SampleSource
from dctnet_ros.training.samples import Sample, cropped, draw_window, make_sample

HELD_OUT_EVERY = 10


class _Reader:
    """Reads a scene whenever it is drawn, so a folder may be larger than memory."""

    def __init__(self, source: FolderSource, contract: Contract, crop_px: int) -> None:
        self._source, settings = source, source.settings
        self._register = Registrar(
            settings.output_scale, settings.rectify_output, settings.depth_offset_px
        )
        self._contract, self._crop_px = contract, crop_px

    def read(self, frame: Frame) -> Sample:
        """The whole frame, on the grid that the network would work on."""
        loaded = self._source.load_frame(frame)
        pair, truth_m = self._register(*loaded.inputs), loaded.truth_m
        assert truth_m is not None
        if not (is_known(truth_m).any() and is_known(pair.depth_m).any()):
            raise InputError("its depth or its truth is empty")
        inputs = frame_inputs(self._contract, pair, fill_holes(pair.depth_m), 1, dense=True)
        if min(inputs.depth_m.shape) < self._crop_px:
            raise InputError(f"it is smaller than the crop of {self._crop_px} px: lower --crop")
        sensor_m = np.where(inputs.measured, inputs.depth_m, np.nan)
        truth_m = resample(truth_m, sensor_m.shape)
        return make_sample(inputs.rgb, sensor_m, truth_m, pair.noise, inputs.magnification, 1)

    def samples(self, frames: list[Frame], rng: Rng) -> list[Sample]:
        whole = self.read(frames[rng.integers(len(frames))])
        gains = rng.choice((1, 0, 0.5, 2, 4), SAMPLES_PER_SCENE, p=(0.84, 0.04, 0.04, 0.04, 0.04))
        return [
            cropped(whole, draw_window(rng, whole["truth_m"].shape, self._crop_px))
            | {"lambda_gain": np.array(gain, np.float32)}
            for gain in np.asarray(gains)
        ]


def folder_sources(
    folder: Path, settings: Settings, contract: Contract, crop_px: int
) -> tuple[SampleSource, SampleSource]:
    """Sources for training and for validation. Every tenth scene is held out, if there are two."""
    source = FolderSource(folder, settings)
    source.is_sequence = False  # Frames are drawn in any order, and none may be bad.
    frames = [frame for frame in source.frames(with_truth=True) if frame.load_truth]
    if not frames:
        raise InputError(f"training needs truth, and no scene in {folder} has a truth.png")
    reader = _Reader(source, contract, crop_px)
    for frame in frames:  # A bad scene stops the run now, not hours into it.
        with source.skipping(frame):
            reader.read(frame)
    training = [frame for index, frame in enumerate(frames) if index % HELD_OUT_EVERY != 1]
    held_out = frames[1::HELD_OUT_EVERY] or frames
    return partial(reader.samples, training), partial(reader.samples, held_out)
