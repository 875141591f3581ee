"""One HTML page and one JSON file, for every command that reports.

All text is escaped, and all pictures are inside the page.
"""

import base64
import io
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import cv2
import jinja2
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_FORMAT_VERSION = 1
WIDEST_PICTURE_PX = 1280
WIDEST_EXACT_PICTURE_PX = 400
JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 92)

Cell = str | int | float | None


@dataclass(frozen=True)
class Picture:
    """An image or a plot, with its caption."""

    caption: str
    uri: str
    shows_pixels: bool = False

    @classmethod
    def of_image(cls, rgb: NDArray[np.uint8], caption: str) -> "Picture":
        if (shrink := WIDEST_PICTURE_PX / rgb.shape[1]) < 1:
            size = WIDEST_PICTURE_PX, max(round(rgb.shape[0] * shrink), 1)
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        if rgb.shape[1] <= WIDEST_EXACT_PICTURE_PX:
            return cls(
                caption, _data_uri("image/png", cv2.imencode(".png", bgr)[1].tobytes()), True
            )
        jpeg = cv2.imencode(".jpg", bgr, JPEG_OPTIONS)[1]
        return cls(caption, _data_uri("image/jpeg", jpeg.tobytes()))

    @classmethod
    def of_figure(cls, figure: "Figure", caption: str) -> "Picture":
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=144, bbox_inches="tight")
        return cls(caption, _data_uri("image/png", png.getvalue()))


@dataclass(frozen=True)
class ColorBar:
    """What the colours of a gallery mean. `colors` and `ticks` are evenly spaced along it."""

    title: str
    colors: Sequence[str]
    ticks: Sequence[str]


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side, `columns` to a row."""

    pictures: Sequence[Picture]
    columns: int = 3
    bar: ColorBar | None = None


@dataclass(frozen=True)
class Table:
    """Rows under a header. `best` holds the (row, column) of each cell to stress."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    best: Collection[tuple[int, int]] = ()

    def __str__(self) -> str:
        """The table for a terminal."""
        lines = [[format_cell(cell) for cell in row] for row in (self.header, *self.rows)]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        )


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and galleries."""

    heading: str
    blocks: Sequence[str | Table | Gallery]


@dataclass(frozen=True)
class Report:
    """The verdict first, then the sections, then the `facts` of the run."""

    title: str
    verdict: Sequence[str]
    tone: Literal["good", "neutral", "bad"]
    sections: Sequence[Section] = ()
    facts: Mapping[str, Cell] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters["cell"] = format_cell
        _write_text(path, templates.get_template("report.html").render(report=self))


def write_json(path: Path, figures: Mapping[str, Any]) -> None:
    """Write `figures` under this format's version. A figure that is unknown must be None."""
    versioned = {"format_version": JSON_FORMAT_VERSION, **figures}
    _write_text(path, json.dumps(versioned, indent=2, allow_nan=False) + "\n")


def format_cell(cell: Cell) -> str:
    if cell is None:
        return "–"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
