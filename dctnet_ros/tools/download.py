"""Fetches the authors' checkpoints and test sets, which have no licence that lets us ship them."""

import hashlib
import http.client
import io
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS, cache_dir, checkpoint_path

REPOSITORY = "https://github.com/Zhaozixiang1228/GDSR-DCTNet"
COMMIT = "5243875223398fd7996bca2e54dc2792bb96862a"
TEST_SETS = {
    "Middlebury": "fee1eef6f4c48d0bce19ff8c6981d748c7e795d47aacfc2e70db80493c9fde09",
    "Lu": "f13b144b209b1a77bf5a516b561b9b9417d05142a18414fcc2d9225da483a809",
    "NYUDepthv2_Test": "534b763dd5a6d08eecf6108a6b3861645b079b6b653486272658f5683daff3d5",
    "RGBDD": "6196819a51cdbdd4ae2942d49a17a857dd311be9b0c642daa192b66112c4ebfd",
    "RGBDD_Test_Realscene": "fb5592aa289a6537b684e145d4afd31637445deef20816baa049d706228521cd",
}
"""Each is the SHA-256 of what `sha256sum */*` prints in the set's folder, in the C locale.

GitHub may compress an archive anew, so the archive itself has no lasting checksum.
"""
NAMES = (*PAPER_CHECKPOINTS, *TEST_SETS)
MAX_BYTES = 256 << 20
"""The whole repository takes 78 MB."""

_TIMEOUT_S = 60
_CHUNK_BYTES = 1 << 18

Files = Mapping[str, bytes]


def download_all(names: Iterable[str], source: str = REPOSITORY) -> Iterator[tuple[str, Path]]:
    """Give each name's place in the cache, after fetching what is missing or damaged there."""
    names = list(names)
    for name in names:
        if name not in NAMES:
            raise InputError(f"{name!r} is not one of {', '.join(NAMES)}")
    source = source.rstrip("/")
    archive = cache(partial(_fetch, f"{source}/archive/{COMMIT}.zip"))
    for name in names:
        if name in PAPER_CHECKPOINTS:
            yield name, _checkpoint(name, source)
            continue
        folder = cache_dir() / "datasets" / name
        if _listing_sha256(_files_in(folder)) != TEST_SETS[name]:
            files = _unpacked(archive(), name)
            _require(_listing_sha256(files) == TEST_SETS[name], name, source)
            _store_folder(files, folder)
        yield name, folder


def _checkpoint(name: str, source: str) -> Path:
    path, (file_name, sha256) = checkpoint_path(name), PAPER_CHECKPOINTS[name]
    if not path.is_file() or _sha256(path.read_bytes()) != sha256:
        content = _fetch(f"{source}/raw/{COMMIT}/models/{file_name}")
        _require(_sha256(content) == sha256, name, source)
        with _staging_beside(path) as staging:
            (staging / file_name).write_bytes(content)
            (staging / file_name).replace(path)
    return path


def _fetch(url: str) -> bytes:
    content = bytearray()
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT_S) as reply,
            tqdm(desc=Path(url).name, unit="B", unit_scale=True, leave=False, disable=None) as bar,
        ):
            while chunk := reply.read(_CHUNK_BYTES):
                content += chunk
                bar.update(len(chunk))
                if len(content) > MAX_BYTES:
                    raise DctnetError(f"{url} is larger than {MAX_BYTES >> 20} MB")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DctnetError(f"can't fetch {url}: {error}") from error
    return bytes(content)


def _unpacked(archive: bytes, name: str) -> Files:
    """The files of one test set, by their paths in it. Nothing is written before it is checked."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            members = {
                member.filename.partition(f"/RawDatasets/{name}/")[2]: member
                for member in opened.infolist()
                if not member.is_dir()
            }
            members.pop("", None)
            if sum(member.file_size for member in members.values()) > MAX_BYTES:
                raise DctnetError(f"{name} would unpack to more than {MAX_BYTES >> 20} MB")
            return {path: opened.read(member) for path, member in members.items()}
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DctnetError(f"the archive arrived cut or damaged: {error}") from error


def _files_in(folder: Path) -> Files:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.glob("*/*.*")}


def _store_folder(files: Files, folder: Path) -> None:
    with _staging_beside(folder) as staging:
        for path, content in files.items():
            file = staging / "new" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if folder.exists():
            folder.replace(staging / "damaged")
        (staging / "new").replace(folder)


@contextmanager
def _staging_beside(path: Path) -> Iterator[Path]:
    """Work here and then rename, so that an interrupted run leaves nothing that looks whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as staging:
        yield Path(staging)


def _require(matches: bool, name: str, source: str) -> None:
    if not matches:
        raise DctnetError(f"{name} from {source} fails its checksum, so it was not kept")


def _listing_sha256(files: Files) -> str:
    return _sha256("".join(f"{_sha256(files[path])}  {path}\n" for path in sorted(files)).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
