"""Against a local server that has GitHub's layout, and the authors' real files."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from dctnet_ros.cli.main import app
from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS, resolve
from dctnet_ros.tools import download

ARCHIVE = f"/archive/{download.COMMIT}.zip"
X4 = f"/raw/{download.COMMIT}/models/DCTNet_4X.pth"
WHOLE_SETS = ("Middlebury", "Lu", "NYUDepthv2_Test", "RGBDD_Test_Realscene")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.files[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(data, tmp_path, monkeypatch):
    monkeypatch.setenv("DCTNET_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for file in (data / "paper").glob("*/*/*"):
            inside = file.relative_to(data / "paper")
            zipped.write(file, f"GDSR-DCTNet-{download.COMMIT}/RawDatasets/{inside}")
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.url, local.asked = f"http://127.0.0.1:{local.server_port}", []
        local.files = {ARCHIVE: archive.getvalue()}
        for file in (data / "paper/weights").iterdir():
            local.files[f"/raw/{download.COMMIT}/models/{file.name}"] = file.read_bytes()
        threading.Thread(target=local.serve_forever, args=(0.01,)).start()
        yield local
        local.shutdown()


def fetched(server, *names):
    return dict(download.download_all(names, server.url))


def test_the_command_fetches_each_file_once(server, data, tmp_path):
    arguments = ["download", *PAPER_CHECKPOINTS, *WHOLE_SETS, "--source", f"{server.url}/"]
    for _ in range(2):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert str(tmp_path / "datasets/Lu") in result.output
    assert sorted(server.asked) == sorted(server.files)
    assert resolve("paper-x4").read_bytes() == server.files[X4]
    for name in WHOLE_SETS:
        for file in (data / "paper" / name).glob("*/*"):
            copy = tmp_path / "datasets" / file.relative_to(data / "paper")
            assert copy.read_bytes() == file.read_bytes()


def test_damage_in_the_cache_is_mended(server):
    paths = fetched(server, "paper-x4", "Lu")
    files = [paths["paper-x4"], next(paths["Lu"].glob("RGB/*"))]
    originals = [file.read_bytes() for file in files]
    for file in files:
        file.write_bytes(b"cut")
    fetched(server, "paper-x4", "Lu")
    assert [file.read_bytes() for file in files] == originals


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("paper-x4", lambda files: files.update({X4: files[X4][:-1]}), "fails its checksum"),
        ("paper-x4", lambda files: files.pop(X4), "404"),
        ("Lu", lambda files: files.update({ARCHIVE: files[ARCHIVE][:999]}), "cut or damaged"),
        ("RGBDD", lambda files: None, "fails its checksum"),  # The test data has a part of it.
    ],
)
def test_a_bad_download_is_refused_and_leaves_nothing(server, tmp_path, name, change, reason):
    change(server.files)
    with pytest.raises(DctnetError, match=reason):
        fetched(server, name)
    assert not list(tmp_path.iterdir())


def test_an_endless_reply_is_cut_off(server, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", len(server.files[X4]) - 1)
    with pytest.raises(DctnetError, match="larger than"):
        fetched(server, "paper-x4")


def test_an_unknown_name_is_refused_before_any_download(server):
    with pytest.raises(InputError, match="'paper-x2' is not one of paper-x4"):
        fetched(server, "paper-x4", "paper-x2")
    assert not server.asked
