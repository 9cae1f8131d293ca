"""A cache that is damaged, full or read-only costs time and nothing else."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wrbmlib
from wrbmlib.files.cache import cached, fetch, keep

VALUES = np.arange(1, 1001, dtype=np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-500] + bytes(500),
        lambda data: bytes(len(data)),
    ],
)
def test_a_damaged_entry_is_computed_again_and_mended(folder, spoil):
    keep("key", {"x": VALUES})
    (entry,) = folder.rglob("key*")
    entry.write_bytes(spoil(entry.read_bytes()))
    assert np.array_equal(cached("key", lambda: {"x": VALUES})["x"], VALUES)
    assert np.array_equal(fetch("key")["x"], VALUES)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk(folder, monkeypatch, code):
    def fail(path, data):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert np.array_equal(cached("key", lambda: {"x": VALUES})["x"], VALUES)
    assert not any(path.is_file() for path in folder.rglob("*"))


def test_the_limit_holds_and_the_entries_in_use_stay(folder, monkeypatch):
    monkeypatch.setenv("WRBM_CACHE_GB", "0.00002")
    keep("0", {"x": VALUES})
    (mine := folder / "entries/notes.txt").write_text("")
    for number in range(1, 60):
        for entry in folder.rglob("*.wrbm"):  # A second passes.
            os.utime(entry, (0, entry.stat().st_mtime - 1))
        assert fetch("0")
        keep(str(number), {"x": VALUES})
        assert sum(path.stat().st_size for path in folder.rglob("*.*")) <= 20_000
    keep("too large", {"x": np.zeros(20_000)})
    assert fetch("59") and fetch("50") and not fetch("1") and not fetch("too large") and mine.exists()


def test_kernels_compile_where_nothing_can_be_written(tmp_path):
    """Files stand where folders are needed, which stops even the superuser."""
    package = shutil.copytree(
        Path(wrbmlib.__file__).parent, tmp_path / "wrbmlib", ignore=shutil.ignore_patterns("__*__")
    )
    for folder in [package, *filter(Path.is_dir, package.iterdir())]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    code = (
        "import wrbmlib; print(wrbmlib.__file__, wrbmlib.BetaRBM(2).fit([[0.2], [0.4]]).sample(3, 1).shape)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | nowhere, text=True
    )
    assert str(package) in printed and "(3, 1)" in printed
