"""The report of `dctnet tune`."""

from dataclasses import replace

from matplotlib.figure import Figure

from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.tools.evaluate.figures import FIGURES
from dctnet_ros.tools.evaluate.galleries import Scale, busiest_box, edge_picture
from dctnet_ros.tools.evaluate.metrics import outlines
from dctnet_ros.tools.report import Cell, Gallery, Picture, Report, Section, Table
from dctnet_ros.tools.tune.run import Tuning

_SHOWN_GAINS = (0.0, 1.0, 2.0, 4.0)
_PLOTS = 2


def tuning_report(tuning: Tuning) -> Report:
    settings = tuning.settings
    facts: dict[str, Cell] = {
        **tuning.source.facts(),
        "Frames with depth edges": tuning.alignment.frames,
        "Written: depth_offset_px": str(list(settings.depth_offset_px)),
        "Written: lambda_gain": settings.lambda_gain,
    }
    title = f"Tuning DCTNet on {tuning.source.path.resolve().name}"
    sections = [_alignment(tuning), _curve(tuning), _gains(tuning)]
    report = Report(
        title, tuning.verdict(), "good" if tuning.changed else "neutral", sections, facts
    )
    return replace(report, tone="bad") if tuning.alignment.finding == "too_large" else report


def _alignment(tuning: Tuning) -> Section:
    offsets_px = {"As recorded": tuning.source.settings.depth_offset_px}
    if tuning.alignment.finding == "offset":
        offsets_px["With the offset"] = tuning.alignment.offset_px
    pictures = []
    for caption, offset_px in offsets_px.items():
        pair = Registrar(1.0, tuning.settings.rectify_output, offset_px)(*tuning.example)
        pictures.append(Picture.of_image(edge_picture(pair.rgb, pair.depth_m), caption))
    legend = "The edges of the sensor's depth, in magenta, should lie on the outlines of objects."
    return Section("Alignment", [legend, Gallery(pictures, columns=2)])


def _curve(tuning: Tuning) -> Section:
    curve, chosen = tuning.gain.curve, tuning.gain.gain
    keys = [key for key in FIGURES if all(key in scores for scores in curve.values())]
    plots = []
    for key in keys[:_PLOTS]:
        figure = Figure(figsize=(5, 3))
        axes = figure.add_subplot(xlabel="λ gain", ylabel=FIGURES[key].heading)
        axes.plot(list(curve), [scores[key] for scores in curve.values()], "o-")
        axes.axvline(chosen, color="black", linestyle="--", label=f"Chosen: {chosen:g}")
        axes.legend()
        plots.append(Picture.of_figure(figure, f"{FIGURES[key].title}: {FIGURES[key].meaning}"))
    rows: list[list[Cell]] = [
        [f"{gain:g}", *map(scores.get, keys)] for gain, scores in curve.items()
    ]
    stressed = [(list(curve).index(chosen), column) for column in range(len(keys) + 1)]
    table = Table(["λ gain", *(FIGURES[key].heading for key in keys)], rows, stressed)
    return Section("Scores by λ gain", [Gallery(plots, columns=_PLOTS), table])


def _gains(tuning: Tuning) -> Section:
    upsampler, chosen = tuning.settings.upsampler(), tuning.gain.gain
    prepared = upsampler.prepare(*tuning.example)
    rgb, sensor_m = prepared.pair.rgb, prepared.pair.depth_m
    depths_m = {}
    for gain in sorted({*_SHOWN_GAINS, chosen}):
        caption = f"Gain {gain:g}" + (" (in the file)" if gain == chosen else "")
        depths_m[caption] = upsampler.refine(prepared, gain).depth_m
    blocks: list[str | Gallery] = [
        "Gain 0 ignores colour. Higher gains trust colour's edges over the sensor's, which suits"
        " sensors whose edges are fat, blurred or ragged. Black is unknown."
    ]
    for window in (slice(None), slice(None)), busiest_box(outlines(sensor_m) > 0).window:
        scale, color = Scale.of_depth(sensor_m[window]), Picture.of_image(rgb[window], "Colour")
        shown_m = {name: each[window] for name, each in ({"Sensor": sensor_m} | depths_m).items()}
        blocks.append(replace(scale.gallery(shown_m, color), columns=3))
    return Section("Gains side by side", blocks)
