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
from dctnet_ros.registration.resampling import Window
from dctnet_ros.runtime.backend import Backend
from dctnet_ros.runtime.enlargement import enlarge
from dctnet_ros.runtime.halving import double, halve

_SLACK = 1.02
"""A frame within this of the model's largest magnification is not worth reducing."""
_NOISE_STRIDE = 16
_MOST_FULL_PIXELS, _LEAST_FULL_MAGNIFICATION = 600_000, 2.0
"""A CPU halves a frame that is larger than the first, and magnified less than the second."""


def infer(
    backend: Backend,
    pair: RegisteredPair,
    filled: Filled,
    lambda_gain: float,
    dense: bool,
    full_detail: bool,
    revise: Callable[[GraphInputs, Answer], Answer],
) -> Answer:
    """The answer on the output grid. The network, and `revise`, work on one like the sensor's."""
    if not full_detail and _is_worth_halving(backend, pair):
        inputs = _halved_inputs(pair, filled, lambda_gain, dense)
        answer = backend(inputs, _window_on(inputs, pair))
        rgb = pair.rgb if lambda_gain else None
        return double(answer, inputs.depth_m, filled, rgb, _noise_left(pair))
    inputs = frame_inputs(backend.contract, pair, filled, lambda_gain, dense)
    answer = revise(inputs, backend(inputs, _window_on(inputs, pair)))
    rgbs = (inputs.rgb, pair.rgb) if lambda_gain else None
    return enlarge(answer, filled.depth_m.shape, dense, rgbs)


def frame_inputs(
    contract: Contract, pair: RegisteredPair, filled: Filled, lambda_gain: float, dense: bool
) -> GraphInputs:
    shape = grid_shape(contract, filled.depth_m.shape, pair.magnification)
    depth_m, measured = resample(filled.depth_m, shape), resample(filled.measured, shape)
    magnification = pair.magnification * (depth_m.size / filled.depth_m.size) ** 0.5
    images = resized(pair.rgb, (shape[1], shape[0])), depth_m, measured
    return graph_inputs(*images, _noise_left(pair), magnification, lambda_gain, dense)


def _is_worth_halving(backend: Backend, pair: RegisteredPair) -> bool:
    """Only a model that was made for speed on a CPU is run so."""
    return (
        not backend.on_gpu
        and backend.contract.tile_margin_px > 0
        and pair.depth_m.size > _MOST_FULL_PIXELS
        and pair.magnification < _LEAST_FULL_MAGNIFICATION
    )


def _halved_inputs(
    pair: RegisteredPair, filled: Filled, lambda_gain: float, dense: bool
) -> GraphInputs:
    depth_m, measured = halve(filled, _noise_left(pair))
    noise = _noise_left(pair, max(pair.magnification, 1) / 2)  # A mean of samples is steadier.
    rgb = resized(pair.rgb, (depth_m.shape[1], depth_m.shape[0]))
    return graph_inputs(rgb, depth_m, measured, noise, 1, lambda_gain, dense)


def _noise_left(pair: RegisteredPair, factor: float = 1) -> Noise:
    left = pair.noise_left * factor
    return Noise(pair.noise.share * left, pair.noise.share_per_m * left)


def _window_on(inputs: GraphInputs, pair: RegisteredPair) -> Window:
    rows, columns = (
        slice(*(end * new // old for end in span.indices(old)[:2]))
        for span, new, old in zip(
            pair.window, inputs.depth_m.shape, pair.depth_m.shape, strict=True
        )
    )
    return rows, columns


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
