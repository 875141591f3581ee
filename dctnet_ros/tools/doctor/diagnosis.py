"""`dctnet doctor`: every check of a recording, then the launch line or the fixes."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.recordings import BagSource, Source, open_source
from dctnet_ros.registration.alignment import Inputs, measure_alignment
from dctnet_ros.runtime.select import open_backend
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import RANGE, REGISTRATION
from dctnet_ros.tools.doctor.checks import examine
from dctnet_ros.tools.doctor.findings import Finding, Level, has_fault
from dctnet_ros.tools.doctor.launch_line import launch_line, with_preset

# Alignment is measured on a few runs of frames, spread over the start of the recording.
_RUNS, _RUN_FRAMES, _SPAN_FRAMES = 4, 24, 900
_ALIGNMENT_LEVELS = {"aligned": Level.OK, "unknown": Level.UNKNOWN, "too_large": Level.FAULT}


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    launch_line: str | None
    """None for a folder of images, or if there is a fault."""

    def __str__(self) -> str:
        advice = (
            "Fix each FAULT, then ask again." if has_fault(self.findings) else "No fault found."
        )
        if self.launch_line:
            advice = f"Start the node with:\n\n{self.launch_line}"
        return "\n".join([*map(str, self.findings), "", advice])


def diagnose(
    path: Path,
    settings: Settings,
    params: Path | None = None,
    live: Sequence[Finding] = (),
    calibration: Path | None = None,
) -> Diagnosis:
    """`params` is the file that `settings` came from, and `live` is what the graph showed."""
    with open_source(path, settings, calibration=calibration) as source:
        if isinstance(source, BagSource):
            source = BagSource(source.bag, with_preset(source, settings, params))
        findings = examine(source)
        if any(each.subject == RANGE and each.level is Level.WARNING for each in findings):
            is_range = not source.settings.depth_is_range
            source.settings = replace(source.settings, depth_is_range=is_range)
        if not has_fault([each for each in findings if each.subject != REGISTRATION]):
            findings = _with_alignment(findings, source)
        findings += [_backend(source.settings), *live]
        if has_fault(findings) or not isinstance(source, BagSource):
            return Diagnosis(findings, None)
        return Diagnosis(findings, launch_line(source, params))


def _with_alignment(findings: list[Finding], source: Source) -> list[Finding]:
    settings = source.settings
    try:
        found = measure_alignment(_runs(source), settings.depth_offset_px, settings.rectify_output)
    except InputError as error:
        return [*findings, Finding(Level.WARNING, "alignment", f"not measured: {error}")]
    if level := _ALIGNMENT_LEVELS.get(found.finding):
        return [*findings, Finding(level, "alignment", found.explanation)]
    if settings.auto_align:  # The node corrects this much, so it is no fault.
        findings = [each for each in findings if each.level is not Level.FAULT]
    argument = shlex.quote(f"depth_offset_px:={json.dumps(found.offset_px)}")
    advice = f"Add {argument}, or run dctnet tune on a longer recording"
    return [*findings, Finding(Level.WARNING, "alignment", f"{found.explanation} {advice}")]


def _runs(source: Source) -> Iterator[Inputs]:
    span = min(source.expected_frames(), _SPAN_FRAMES)
    period = max(_RUN_FRAMES, -(-span // _RUNS))
    for index, frame in enumerate(islice(source.frames(), span)):
        if index % period < _RUN_FRAMES:
            with suppress(InputError):
                yield (*frame.load(), frame.stamps_s)


def _backend(settings: Settings) -> Finding:
    try:
        backend = open_backend(settings.model, settings.backend)
    except DctnetError as error:
        return Finding(Level.FAULT, "back end", str(error))
    text = f"{backend.name}: {backend.reason}"
    if backend.name == "tensorrt":
        text += (
            ". The first frame of a size waits for its engine, unless dctnet build-engine made it"
        )
    return Finding(Level.OK, "back end", text)
