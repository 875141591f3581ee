"""The report of `dctnet tune`."""

from matplotlib.figure import Figure

from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.tools.evaluate.galleries import busiest_window
from dctnet_ros.tools.evaluate.metrics import depth_edges
from dctnet_ros.tools.report import Gallery, Picture, Report, Section, Table
from dctnet_ros.tools.report.page import Cell
from dctnet_ros.tools.report.pictures import edge_picture
from dctnet_ros.tools.tune.run import Tuning

_SHOWN_GAINS = (0.0, 1.0, 2.0, 4.0)
_FIGURES = {
    "rmse_mm": "RMSE (mm)",
    "mae_mm": "MAE (mm)",
    "floating_pct": "Floating (%)",
    "coverage_pct": "Coverage (%)",
}


def tuning_report(tuning: Tuning) -> Report:
    settings = tuning.settings
    sections = [
        _alignment(tuning),
        *([_curve(tuning)] if tuning.gain.curve else []),
        _gains(tuning),
    ]
    facts: dict[str, Cell] = {
        **tuning.source.facts(),
        "Model": settings.model,
        "Frames with depth edges": tuning.alignment.frames,
        "depth_offset_px": str(list(settings.depth_offset_px)),
        "lambda_gain": settings.lambda_gain,
    }
    title = f"Tuning DCTNet on {tuning.source.path.resolve().name}"
    return Report(title, tuning.verdict(), "good" if tuning.changed else "neutral", sections, facts)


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
    plots = []
    for key in ("rmse_mm", "mae_mm"):
        figure = Figure(figsize=(5, 3))
        axes = figure.add_subplot(xlabel="λ gain", ylabel=_FIGURES[key])
        axes.plot(list(curve), [scores[key] for scores in curve.values()], "o-")
        axes.axvline(chosen, color="black", linestyle="--", label=f"Chosen: {chosen:g}")
        axes.legend()
        plots.append(Picture.of_figure(figure, f"{_FIGURES[key]} against the truth"))
    rows: list[list[Cell]] = [
        [f"{gain:g}", *(scores[key] for key in _FIGURES)] for gain, scores in curve.items()
    ]
    stressed = [(list(curve).index(chosen), column) for column in range(len(_FIGURES) + 1)]
    table = Table(["λ gain", *_FIGURES.values()], rows, stressed)
    return Section("Error by λ gain", [Gallery(plots, columns=2), table])


def _gains(tuning: Tuning) -> Section:
    upsampler = tuning.settings.upsampler()
    prepared = upsampler.prepare(*tuning.example)
    sensor_m, chosen = prepared.pair.depth_m, tuning.gain.gain
    range_m = depth_range(sensor_m)
    images = {"Colour": prepared.pair.rgb, "Sensor": colorize(sensor_m, range_m)}
    for gain in sorted({*_SHOWN_GAINS, chosen}):
        caption = f"Gain {gain:g}" + (" (in the file)" if gain == chosen else "")
        images[caption] = colorize(upsampler.refine(prepared, gain).depth_m, range_m)
    detail = busiest_window(depth_edges(sensor_m) > 0)
    whole = [Picture.of_image(image, caption) for caption, image in images.items()]
    enlarged = [
        Picture.of_image(image[detail].repeat(4, 0).repeat(4, 1), f"{caption}, enlarged")
        for caption, image in images.items()
    ]
    advice = (
        "Gain 0 ignores colour. Higher gains trust colour's edges over the sensor's, which suits"
        " sensors whose edges are fat, blurred or ragged. Black is unknown."
    )
    return Section("Gains side by side", [advice, Gallery(whole), Gallery(enlarged)])
