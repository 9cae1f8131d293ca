"""Model files of every released format still open, and label a photo as they did.

``released/format-1`` holds one tiny model of each kind and preset, each with its mask of ``photo.png``.
Never regenerate these files: add a folder for a new format, and migrate the old ones.
"""

from pathlib import Path

import numpy as np
import pytest

from wrbmlib.cli import main
from wrbmlib.files.masks import read_mask

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["tag-paper", "tag-default", "foreground-paper", "foreground-default"])
def test_format_1(name, tmp_path):
    model = RELEASED / "format-1" / f"{name}.safetensors"
    arguments = [model, RELEASED / "photo.png", "--out", tmp_path, "--backbone", RELEASED / "backbone"]
    assert main(["segment", *map(str, arguments)]) == 0
    expected = read_mask(model.with_suffix(".png"))
    assert 0.05 < np.mean(expected > 0) < 0.95
    assert np.mean(read_mask(tmp_path / "masks/photo.png") == expected) > 0.96
