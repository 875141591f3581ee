import base64
import json
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from dctnet_ros.cli.outputs import report_path
from dctnet_ros.tools.report import (
    Gallery,
    Picture,
    Report,
    Section,
    Table,
    write_json,
)

TEXT = '"><script>alert(1)</script> & {{ 7 }} é'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_text_stays_text_and_pictures_are_inside(tmp_path):
    red = np.full((20, 4000, 3), (255, 0, 0), np.uint8)
    gallery = Gallery([Picture.of_image(red, TEXT), Picture.of_figure(Figure((1, 1)), "plot")])
    section = Section(TEXT, [TEXT, Table([TEXT], [[TEXT]]), gallery])
    Report(TEXT, [TEXT], "good", [section], {TEXT: TEXT}).write(tmp_path / "new/report.html")

    page = Page(tmp_path / "new/report.html")
    assert page.texts.count(TEXT) == 10
    assert "script" not in dict(page.tags)
    links = [a[key] for _, a in page.tags for key in ("src", "href") if key in a]
    assert len(links) == 3
    assert all(link.startswith("data:") for link in links)
    jpeg = np.frombuffer(base64.b64decode(links[1].split(",")[1]), np.uint8)
    np.testing.assert_allclose(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[0, 0], (0, 0, 255), atol=3)


def test_a_table_lines_up_in_a_terminal():
    table = Table(["Method", "RMSE"], [["a", 12.345], ["longer one", None]])
    assert str(table).splitlines() == [
        "Method       RMSE",
        "a           12.35",
        "longer one      –",
    ]


def test_json_is_versioned_and_the_report_goes_beside_it(tmp_path):
    write_json(tmp_path / "a.json", {"rmse_mm": None})
    assert json.loads((tmp_path / "a.json").read_text()) == {"format_version": 1, "rmse_mm": None}
    assert report_path("evaluate", None, tmp_path / "a.json") == tmp_path / "a.html"
    assert report_path("evaluate", None, Path("/dev/stdout")) == Path("dctnet-evaluate.html")
