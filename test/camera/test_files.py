from contextlib import suppress

import numpy as np
import pytest
import tifffile

from dctnet_ros.camera.files import read_color, read_depth, write_depth
from dctnet_ros.errors import InputError

DEPTH_M = np.arange(1, 13, dtype=np.float32).reshape(3, 4) / 4


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "layout", [{}, {"byteorder": ">", "compression": "zlib"}, {"bigtiff": True}]
)
def test_a_tiff_is_read_as_stored_whatever_its_type_and_orientation(tmp_path, orientation, layout):
    path, options = tmp_path / "a.tif", {"extratags": [(274, "H", 1, orientation)], **layout}
    for stored in DEPTH_M, DEPTH_M.astype(np.float64), (1000 * DEPTH_M).astype(np.uint16):
        tifffile.imwrite(path, stored, photometric="minisblack", **options)
        np.testing.assert_allclose(read_depth(path), DEPTH_M, rtol=1e-6)
    rgb = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)
    tifffile.imwrite(path, rgb, photometric="rgb", **options)
    np.testing.assert_array_equal(read_color(path), rgb)


@pytest.mark.parametrize(
    "stored",
    [
        DEPTH_M.astype(np.float16),
        np.asfortranarray(DEPTH_M, ">f8"),
        DEPTH_M[None, ..., None],
        *((1000 * DEPTH_M).astype(kind) for kind in ("u2", ">u2", "i2", "i4", "i8")),
    ],
    ids=lambda stored: str(stored.dtype),
)
def test_an_array_holds_metres_or_counts(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    np.testing.assert_allclose(read_depth(tmp_path / "a.npy"), DEPTH_M, rtol=1e-6)


@pytest.mark.parametrize("stored", [np.array([{}]), np.ones((4, 4, 3)), np.ones((4, 4), np.uint8)])
def test_an_array_of_something_else_is_refused(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    with pytest.raises(InputError, match=r"a\.npy"):
        read_depth(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.npy", "a.tiff"])
def test_a_file_that_is_cut_anywhere_is_refused_or_whole(tmp_path, name):
    write_depth(tmp_path / name, DEPTH_M)
    whole = (tmp_path / name).read_bytes()
    for size in range(0, len(whole), 3):
        (tmp_path / name).write_bytes(whole[:size])
        with suppress(InputError):
            np.testing.assert_array_equal(read_depth(tmp_path / name), DEPTH_M)


@pytest.mark.parametrize("beyond_m", [0.0002, 65.535, 128])
def test_depth_is_written_only_where_it_fits(tmp_path, beyond_m):
    depth_m = np.array([[1, np.nan, beyond_m]], np.float32)
    with pytest.raises(InputError, match=r"1 pixels .* write \.tiff or \.npy"):
        write_depth(tmp_path / "a.png", depth_m)
    assert not (tmp_path / "a.png").exists()
    for name in "a.tiff", "a.NPY":
        write_depth(tmp_path / name, depth_m)
        np.testing.assert_array_equal(read_depth(tmp_path / name), depth_m)
