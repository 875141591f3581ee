"""Times `dctnet upsample BAG` and `dctnet evaluate BAG` against the pipeline alone.

    python benchmarks/offline.py [--frames 300] [--json F]

Each command runs on a simulated bag (160×120 to 640×480, with truth) and on one ten times as
long. The difference gives the time per frame without start-up, and shows whether memory grows.
The long run needs about 20 GB under TMPDIR.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from dctnet_ros import Upsampler
from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.camera.lens import Camera
from dctnet_ros.node.large_images import reuse_freed_memory
from dctnet_ros.recordings import open_source
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.recordings.camera_bag import write_image
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.tools.report import Table, write_json

PERIOD_NS = 33_333_333
DISTINCT_FRAMES = 20
LONGER = 10
COLOR = Camera(640, 480, [525, 0, 319.5, 0, 525, 239.5, 0, 0, 1])


def write_bag(path: Path, frames: int) -> None:
    rng = np.random.default_rng(0)
    rgb, truth_m = draw_scene(rng, 680)
    truth_m = np.clip(truth_m * 2 / np.median(truth_m), 0.3, 20)
    windows = [np.s_[100:580, 2 * step : 2 * step + 640] for step in range(DISTINCT_FRAMES)]
    depths_mm = [encode_millimetres(Sensor().measure(truth_m[each], rng)) for each in windows]
    with BagWriter(path) as writer:
        for index in range(frames):
            at = (index + 1) * PERIOD_NS, "camera"
            window, depth_mm = windows[index % len(windows)], depths_mm[index % len(windows)]
            write_image(writer, "/rgb/image_raw", *at, rgb[window], COLOR)
            write_image(writer, "/depth/image_raw", *at, depth_mm, COLOR.scaled(160, 120))
            write_image(writer, "/depth_truth/image_raw", *at, encode_millimetres(truth_m[window]))


def pipeline_ms(bag: Path, frames: int) -> tuple[float, float]:
    """The mean wall and CPU time of an `Upsampler` call on frames that are already decoded."""
    with open_source(bag, Settings()) as source:
        inputs = [frame.load() for frame in islice(source.frames(), DISTINCT_FRAMES)]
    upsample = Upsampler()
    upsample(*inputs[0], stamps_s=(PERIOD_NS / 1e9,) * 2)
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    for index in range(frames):
        upsample(*inputs[index % len(inputs)], stamps_s=((index + 2) * PERIOD_NS / 1e9,) * 2)
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    return 1e3 * wall_s / frames, 1e3 * cpu_s / frames


class Cost(NamedTuple):
    """Of a whole process."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def run(command: str, bag: Path) -> Cost:
    out = bag.with_name("out")
    arguments = ["--out", out] if command == "upsample" else ["--report", out / "report.html"]
    before = os.times()
    process = subprocess.Popen(
        [sys.executable, "-m", "dctnet_ros.cli", command, bag, *arguments],
        stdout=subprocess.DEVNULL,
    )
    peak_kib = 0
    while process.poll() is None:  # A child's ru_maxrss would start from this process's.
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_kib = int((status.partition("VmHWM:")[2].split() or [peak_kib])[0])
        time.sleep(0.02)
    _, _, user_s, system_s, wall_s = np.subtract(os.times(), before)
    if process.returncode:
        sys.exit(f"dctnet {command} failed")
    shutil.rmtree(out)
    return Cost(wall_s, user_s + system_s, peak_kib * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    frames, results = arguments.frames, {}
    reuse_freed_memory()  # As the commands and the node do.
    with TemporaryDirectory() as scratch:
        short, long = Path(scratch, "short"), Path(scratch, "long")
        write_bag(short, frames)
        write_bag(long, LONGER * frames)
        for command in "upsample", "evaluate":
            run(command, short)  # Fills the compiler's cache.
            os.sync()
            own_ms, own_cpu_ms = pipeline_ms(short, frames)
            first, second = run(command, short), run(command, long)
            frame_ms, cpu_ms, _ = 1e3 * np.subtract(second, first) / ((LONGER - 1) * frames)
            results[command] = {
                "pipeline_ms": own_ms,
                "frame_ms": frame_ms,
                "ratio": frame_ms / own_ms,
                "cpu_ratio": cpu_ms / own_cpu_ms,
                "fixed_s": first.wall_s - frames * frame_ms / 1e3,
                "long_run_ratio": 1e3 * second.wall_s / (LONGER * frames * own_ms),
                "short_mb": first.peak_mb,
                "long_mb": second.peak_mb,
            }
    rows = [[command, *figures.values()] for command, figures in results.items()]
    print(Table(["command", *results["upsample"]], rows))
    if arguments.json:
        write_json(arguments.json, {"frames": frames, **results})


if __name__ == "__main__":
    main()
