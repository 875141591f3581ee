"""A folder of scenes: `<scene>/rgb.png`, `depth.png`, and maybe `truth.png`, `calibration.json`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.frame import Frame, Source
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import check_units
from dctnet_ros.stream.rig import Frame as Inputs

COLOR_SUFFIXES = (".png", ".jpg", ".jpeg")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff")


def load_files(rgb: Path, depth: Path, calibration: Path | None, settings: Settings) -> Inputs:
    depth_m = read_depth(depth, settings.depth_unit_m)
    check_units(depth_m)
    return Inputs(read_color(rgb), depth_m, Calibration.load(calibration) if calibration else None)


class FolderSource(Source):
    """The scenes under `path`, or the one scene in it. A calibration in `path` serves them all."""

    is_sequence = False

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings, self.skipped = path, settings, Counter()
        folders = sorted(each for each in path.glob("[!.]*") if each.is_dir())
        self._frames = [frame for frame in map(self._frame, folders) if frame]
        self._frames = self._frames or [frame for frame in [self._frame(path)] if frame]
        if not self._frames:
            raise InputError(
                f"{path} is neither a bag nor a folder of <scene>/rgb.png and <scene>/depth.png"
            )
        self.has_truth = self.expected_frames(with_truth=True) > 0

    def frames(self, with_truth: bool = False) -> Iterator[Frame]:
        untrue = len(self._frames) - self.expected_frames(with_truth)
        self.skipped = +Counter({"the scene has no truth": untrue})
        return (frame for frame in self._frames if frame.load_truth or not with_truth)

    def expected_frames(self, with_truth: bool = False) -> int:
        return sum(bool(frame.load_truth) or not with_truth for frame in self._frames)

    def skip(self, frame: Frame, error: InputError) -> None:
        """A mean over fewer scenes would be another figure, so a bad scene ends the run."""
        raise InputError(f"scene {frame.name}: {error}") from error

    def _frame(self, scene: Path) -> Frame | None:
        rgb = _find(scene, ("rgb", "color"), COLOR_SUFFIXES)
        depth, truth = (_find(scene, (stem,), DEPTH_SUFFIXES) for stem in ("depth", "truth"))
        if not (rgb or depth):
            return None
        if not (rgb and depth):
            raise InputError(f"{scene} has no {'depth' if rgb else 'rgb'}.png")
        lenses = (folder / "calibration.json" for folder in (scene, self.path))
        calibration = next((path for path in lenses if path.exists()), None)
        return Frame(
            scene.resolve().name,
            lambda: load_files(rgb, depth, calibration, self.settings),
            (lambda _: (read_depth(truth), None)) if truth else None,
        )


def _find(scene: Path, stems: tuple[str, ...], suffixes: tuple[str, ...]) -> Path | None:
    files = {path.name.lower(): path for path in scene.iterdir()}
    names = (stem + suffix for stem in stems for suffix in suffixes)
    return next((files[name] for name in names if name in files), None)
