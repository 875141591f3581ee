"""Scores the depth that the node published, beside the baselines on the same frames."""

from collections.abc import Mapping

from dctnet_ros.camera.codecs import decode_depth
from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.bags import deserialize
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.tools.evaluate.scorecard import Answer, Scorecard
from dctnet_ros.tools.progress import progress


def stamps_with_truth(source: BagSource) -> set[int]:
    return {f.stamps_ns[0] for f in source.frames(with_truth=True) if f.stamps_ns and f.load_truth}


def score_outputs(source: BagSource, outputs: Mapping[int, bytes], with_truth: bool) -> Scorecard:
    """`outputs` holds serialized depth images by stamp. They need not be neighbours in time."""
    settings, unscored = source.settings, dict(outputs)
    register = Registrar(settings.output_scale, settings.rectify_output, settings.depth_offset_px)
    card = Scorecard(len(outputs), is_sequence=False)
    with progress("scoring", len(outputs)) as bar:
        frames = (
            f for f in source.frames(with_truth) if f.stamps_ns and f.stamps_ns[0] in unscored
        )
        for each in source.load(frames):
            payload = unscored.pop((each.frame.stamps_ns or (0,))[0])
            depth_m = decode_depth(deserialize(payload, IMAGE))
            card.add(Answer(each.frame.name, register(*each.inputs), depth_m, each.truth_m))
            bar.update()
    return card
