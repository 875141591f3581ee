"""Asks a back end for the network's answer to one registered frame."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import resample, resized
from dctnet_ros.camera.noise import Noise
from dctnet_ros.model.signature import Answer, Contract, GraphInputs
from dctnet_ros.registration.edge_traits import edge_traits
from dctnet_ros.registration.holes import Depth, Filled
from dctnet_ros.registration.registrar import RegisteredPair
from dctnet_ros.registration.resampling import WHOLE
from dctnet_ros.runtime.backend import Backend
from dctnet_ros.runtime.enlargement import enlarge

_SLACK = 1.02
"""A frame within this of the model's largest magnification is not worth reducing."""
_NOISE_STRIDE = 16


def infer(
    backend: Backend,
    pair: RegisteredPair,
    filled: Filled,
    lambda_gain: float,
    dense: bool,
    revise: Callable[[GraphInputs, Answer], Answer] = lambda _, answer: answer,
) -> Answer:
    """The answer on the output grid. The network, and `revise`, work on one like the sensor's."""
    inputs = frame_inputs(backend.contract, pair, filled, lambda_gain, dense)
    window = pair.window if inputs.depth_m.shape == pair.depth_m.shape else WHOLE
    rgbs = (inputs.rgb, pair.rgb) if lambda_gain else None
    return enlarge(revise(inputs, backend(inputs, window)), filled.depth_m.shape, dense, rgbs)


def frame_inputs(
    contract: Contract, pair: RegisteredPair, filled: Filled, lambda_gain: float, dense: bool
) -> GraphInputs:
    shape = grid_shape(contract, filled.depth_m.shape, pair.magnification)
    depth_m, measured = resample(filled.depth_m, shape), resample(filled.measured, shape)
    magnification = pair.magnification * (depth_m.size / filled.depth_m.size) ** 0.5
    noise = Noise(pair.noise.share * pair.noise_left, pair.noise.share_per_m * pair.noise_left)
    rgb = resized(pair.rgb, (shape[1], shape[0]))
    return graph_inputs(rgb, depth_m, measured, noise, magnification, lambda_gain, dense)


def grid_shape(
    contract: Contract, output: tuple[int, ...], magnification: float
) -> tuple[int, ...]:
    """The rows and columns that the network works on."""
    if magnification <= _SLACK * contract.max_magnification:
        return output
    return tuple(
        max(1, round(side * contract.max_magnification / magnification)) for side in output
    )


def graph_inputs(
    rgb: NDArray[np.uint8],
    depth_m: Depth,
    measured: NDArray[np.uint8],
    noise: Noise,
    magnification: float,
    lambda_gain: float,
    dense: bool,
) -> GraphInputs:
    usual_noise = float(noise.at(depth_m[::_NOISE_STRIDE, ::_NOISE_STRIDE]).mean())
    traits = edge_traits(rgb, depth_m, magnification, usual_noise)
    scalars = noise.share, noise.share_per_m, magnification, *traits, lambda_gain, float(not dense)
    return GraphInputs(rgb, depth_m, measured, *scalars)
