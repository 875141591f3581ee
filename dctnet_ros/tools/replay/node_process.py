"""The real node as a child process: started, measured and always stopped."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psutil

from dctnet_ros.errors import DctnetError
from dctnet_ros.tools.replay.measurement import Usage

_STOP_TIMEOUT_S = 10.0
_PR_SET_PDEATHSIG = 1


class NodeProcess:
    """A running node. `started_s` is on the clock of `time.monotonic`."""

    def __init__(self, command: list[str], log: Path) -> None:
        prctl = ctypes.CDLL(None).prctl
        self._log = log
        self.started_s = time.monotonic()
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # The node ends with us even if we are killed.
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        self._meter = psutil.Process(self._process.pid)

    def check_running(self) -> None:
        """Raise with the node's last words if it has ended."""
        status = self._process.poll()
        if status is not None:
            last_words = "".join(self.log_lines()[-1:])
            raise DctnetError(f"the node ended with status {status}: {last_words}")

    def usage(self) -> Usage:
        cpu = self._meter.cpu_times()
        return Usage(time.monotonic(), cpu.user + cpu.system, self._meter.memory_info().rss / 1e6)

    def log_lines(self) -> list[str]:
        return self._log.read_text(errors="replace").strip().splitlines()

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


@contextmanager
def running_node(params: Path, remaps: Mapping[str, str], log: Path) -> Iterator[NodeProcess]:
    command = [sys.executable, "-m", "dctnet_ros.node.main", "--ros-args"]
    command += ["--params-file", str(params), "--disable-external-lib-logs"]
    for name, target in remaps.items():
        command += ["-r", f"{name}:={target}"]
    node = NodeProcess(command, log)
    try:
        yield node
    finally:
        node.stop()
