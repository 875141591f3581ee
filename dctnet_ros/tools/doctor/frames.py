"""The doctor's checks of decoded frames, which a bag and a folder of images share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.preview import depth_range
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import Source
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import RANGE, doubts
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.doctor.findings import Finding, Level, Opinion, has_fault, judge

Load = Callable[[], Inputs]

_TRIED_FRAMES = 4


def examine_folder(source: Source) -> list[Finding]:
    step = -(-source.expected_frames() // _TRIED_FRAMES)
    loads = [cache(frame.load) for frame in islice(source.frames(), 0, None, step)]
    findings = [judge("images", partial(_images, source), loads)]
    findings += [Finding(Level.WARNING, "stamps", loss) for loss in source.losses()]
    return findings if has_fault(findings) else findings + examine_frames(loads, source.settings)


def examine_frames(
    loads: Sequence[Load], settings: Settings, is_cropped: bool = False
) -> list[Finding]:
    """A doubt about most frames is a fault. Ray distance is not, because a parameter mends it."""
    findings = [judge("registration", partial(_registration, settings), loads)]
    looks = []
    for load in loads:
        with suppress(InputError):
            looks.append(dict(doubts(*load(), settings, is_cropped=is_cropped)))
    for subject, text in {
        subject: text for look in looks for subject, text in look.items()
    }.items():
        count = sum(subject in look for look in looks)
        if 2 * count >= len(looks) + (len(looks) > 2):
            findings.append(
                Finding(Level.WARNING if subject == RANGE else Level.FAULT, subject, text)
            )
        else:
            findings.append(
                Finding(Level.UNKNOWN, subject, f"in {count} of {len(looks)} frames, {text}")
            )
    return findings


def describe_depth(depth_m: NDArray[np.float32]) -> str:
    if not (measured := is_known(depth_m).mean()):
        return "nothing measured"
    return "{:.0%} measured, from {:.2f} to {:.2f} m".format(measured, *depth_range(depth_m))


def describe_lenses(calibration: Calibration) -> str:
    lenses = {"colour": calibration.color, "depth": calibration.depth}
    return "; ".join(
        f"{name} {lens.focal_px:.0f} px, {lens.model if lens.D.any() else 'pinhole'}"
        for name, lens in lenses.items()
    )


def _images(source: Source, load: Load) -> Opinion:
    rgb, depth_m, calibration = load()
    sizes = (f"{image.shape[1]}x{image.shape[0]}" for image in (rgb, depth_m))
    return Level.OK, "{} {} of {} colour and {} depth, {}; {}".format(
        source.expected_frames(),
        "frames" if source.is_sequence else "scenes",
        *sizes,
        describe_depth(depth_m),
        describe_lenses(calibration) if calibration else "no calibration, so one view is assumed",
    )


def _registration(settings: Settings, load: Load) -> Opinion:
    register = Registrar(settings.output_scale, settings.rectify_output, settings.depth_offset_px)
    registered = register(*load())
    covered = is_known(registered.depth_m).mean()
    magnification = f"{registered.magnification:.1f} output pixels across each sensor pixel"
    return Level.OK, f"depth covers {covered:.0%} of the output, with {magnification}"
