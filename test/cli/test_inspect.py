import pytest
from matplotlib.figure import Figure
from recordings import examples as recordings
from recordings.examples import dctnet

from dctnet_ros.camera.files import read_color, write_color, write_depth


@pytest.mark.parametrize("has_truth", [False, True])
def test_it_draws_attention_features_and_error(tmp_path, monkeypatch, has_truth):
    write_color(tmp_path / "rgb.png", recordings.color(128))
    write_depth(tmp_path / "depth.png", recordings.view(32, "tof"))
    write_depth(tmp_path / "truth.png", recordings.view(128, "tof"))
    titles, save = [], Figure.savefig

    def note_titles(figure, *arguments, **options):
        titles.extend(axes.get_title() for axes in figure.axes)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", note_titles)
    names = ["rgb", "depth", "out"] + ["truth"] * has_truth
    dctnet("inspect", *(part for name in names for part in (f"--{name}", tmp_path / f"{name}.png")))
    assert read_color(tmp_path / "out.png").std() > 20
    assert {
        "Error, mm" if has_truth else "Change, mm",
        "Edge attention",
        "Depth: shared features",
        "Colour: private features",
    } <= set(titles)
