"""Scores the depth that the node published, beside the baselines on the same frames."""

from collections.abc import Mapping

from dctnet_ros.camera.codecs import decode_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.bags import deserialize
from dctnet_ros.recordings.truth import TruthRegistrar
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.tools.evaluate.scorecard import Answer, Scorecard
from dctnet_ros.tools.progress import progress


def stamps_with_truth(source: BagSource) -> set[int]:
    return {frame.stamp_ns for frame in source.frames(with_truth=True)}


def score_outputs(source: BagSource, outputs: Mapping[int, bytes], with_truth: bool) -> Scorecard:
    """`outputs` holds serialized depth images by stamp. They need not be neighbours in time."""
    settings, unscored = source.settings, dict(outputs)
    register = Registrar(settings.output_scale, settings.rectify_output, settings.depth_offset_px)
    register_truth = TruthRegistrar(settings)
    card = Scorecard(len(outputs), is_sequence=False)
    with progress("scoring", len(outputs)) as bar:
        for frame in source.frames(with_truth):
            if not unscored:
                break
            if payload := unscored.pop(frame.stamp_ns, None):
                try:
                    inputs = frame.load()
                    truth = frame.load_truth(inputs) if frame.load_truth else None
                    truth_m = register_truth(inputs, *truth) if truth else None
                    depth_m = decode_depth(deserialize(payload, IMAGE))
                    card.add(Answer(frame.name, register(*inputs), depth_m, truth_m))
                except InputError as error:
                    source.skip(frame, error)
                bar.update()
    return card
