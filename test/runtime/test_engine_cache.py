import multiprocessing

import pytest
from filelock import FileLock, Timeout

from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.engine_cache import CachedEngine, EngineKey

KEY = EngineKey("ab" * 32, Size(640, 480), "fp16", "tensorrt 10.3.0 aarch64", "Orin / nvgpu sm_87")


def test_each_part_of_the_key_names_another_file(empty_cache):
    other = EngineKey("cd" * 32, Size(480, 640), "fp32", "tensorrt 10.4.0 aarch64", "Thor sm_110")
    keys = [KEY, *(KEY._replace(**{field: value}) for field, value in other._asdict().items())]
    paths = {CachedEngine(key).path for key in keys}
    assert len(paths) == 6
    assert {path.parent for path in paths} == {empty_cache / "engines"}


def test_any_cut_or_changed_byte_is_rebuilt():
    cached = CachedEngine(KEY)
    cached.read_or_build(lambda: b"engine")
    whole = cached.path.read_bytes()
    assert cached.read_or_build(pytest.fail) == b"engine"
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            cached.path.write_bytes(damaged)
            assert cached.read_or_build(lambda: b"rebuilt") == b"rebuilt"


def test_a_cache_that_can_not_be_written_still_gives_the_engine(empty_cache, caplog):
    empty_cache.write_text("A file in the folder's place stops even root.")
    assert CachedEngine(KEY).read_or_build(lambda: b"engine") == b"engine"
    assert "can't be cached" in caplog.text


def test_a_full_disk_leaves_no_part_behind(caplog):
    cached = CachedEngine(KEY)
    cached.path.parent.mkdir(parents=True)
    partial = cached.path.with_suffix(".partial")
    partial.symlink_to("/dev/full")
    assert cached.read_or_build(lambda: b"engine") == b"engine"
    assert "No space left" in caplog.text
    assert not cached.path.exists()
    assert not partial.exists()


def test_an_interrupted_build_stores_nothing_and_frees_the_lock():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        CachedEngine(KEY).read_or_build(interrupted)
    assert CachedEngine(KEY).read_or_build(lambda: b"second try") == b"second try"


def test_of_two_processes_one_builds_and_the_other_takes_its_engine():
    fork = multiprocessing.get_context("fork")
    building, asked = fork.Event(), fork.Event()
    cached = CachedEngine(KEY)

    def slow_build():
        building.set()
        asked.wait(30)
        return b"first"

    first = fork.Process(target=cached.read_or_build, args=(slow_build,))
    first.start()
    assert building.wait(30)
    with pytest.raises(Timeout):
        FileLock(cached.path.with_suffix(".lock")).acquire(timeout=0)
    asked.set()
    assert cached.read_or_build(lambda: b"second") == b"first"
    first.join()
