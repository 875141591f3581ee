"""Asks a back end for the network's answer to one registered frame."""

import numpy as np

from dctnet_ros.model.signature import Answer, GraphInputs
from dctnet_ros.registration.holes import Filled
from dctnet_ros.registration.registrar import RegisteredPair
from dctnet_ros.runtime.backend import Backend


def infer(
    backend: Backend, pair: RegisteredPair, filled: Filled, lambda_gain: float, dense: bool
) -> Answer:
    images = pair.rgb, filled.depth_m, filled.measured
    signed_m = backend(GraphInputs(*images, pair.magnification, lambda_gain, float(not dense)))
    return Answer(np.abs(signed_m), (signed_m > 0).astype(np.float32))
