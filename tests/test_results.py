"""A result folder never mixes two runs, and never loses what someone has edited."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wrbmlib import InputError
from wrbmlib.evaluation import evaluate
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.record import READY
from wrbmlib.files.results import Run, write_results

RELEASED = Path(__file__).parent / "released/format-1/result"


def run(folder, model, names=("a.jpg", "b.jpg"), meanwhile=lambda: None, extras=()):
    def label(photo, _):
        meanwhile()
        return Labelled(np.full((4, 4), model, np.uint8), 0.0)

    run = Run(str(model), ["background", f"one of {model}", f"two of {model}"], "tags unknown", label, extras)
    write_results(folder, run, dict.fromkeys(names), [(np.zeros((4, 4, 3), np.uint8), None)] * len(names))
    return contents(folder)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_cut_out_has_a_soft_edge_keeps_a_speck_and_carries_no_background(tmp_path):
    photo, mask = np.full((40, 60, 3), 200, np.uint8), np.zeros((40, 60), np.uint8)
    mask[:, :20] = mask[20, 50] = 1
    run = Run("", ["background", "it"], "tags unknown", lambda *_: Labelled(mask, 0.0), ["cutouts"])
    write_results(tmp_path, run, {"a": None}, [(photo, None)])
    cutout = np.array(Image.open(tmp_path / "cutouts/a.png"))
    alpha = cutout[..., 3].astype(int)
    assert np.array_equal(alpha > 127, mask) and (cutout[mask > 0, :3] == 200).all()
    assert (alpha[:, :16] == 255).all() and not cutout[:, 24:45].any()
    assert (np.diff(alpha[:, 17:23]) < 0).all()


def test_a_second_run_is_kept_out_while_the_first_writes(tmp_path):
    def intrude():
        with pytest.raises(InputError, match="Another run"):
            run(tmp_path / "out", 2, ["c.jpg"])

    assert run(tmp_path / "out", 1, meanwhile=intrude) == run(tmp_path / "alone", 1)


@pytest.mark.parametrize("step", [0, 1, 4, 8, 10, 11])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_run_that_is_stopped_while_it_moves_files(tmp_path, monkeypatch, step, stop):
    """Ctrl-C lets it finish. After a kill, the folder is not scored until the next run has finished it."""
    out, replace, steps = tmp_path / "out", Path.replace, count()
    run(out, 1, extras=["cutouts"])

    def stop_once(path, target):
        if READY in path.parts and next(steps) == step:
            raise stop
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", stop_once)
    with pytest.raises(stop):
        run(out, 2)
    if stop is SystemExit:
        with pytest.raises(InputError, match="cut short"):
            evaluate(out, out)
        run(out, 2, ["a.jpg"])
    assert contents(out) == run(tmp_path / "whole", 2)


@pytest.mark.parametrize("file", ["classes.txt", "index.html", "photos.csv", "masks/a.png"])
def test_a_file_that_is_edited_before_or_during_a_run_is_kept(tmp_path, file):
    before = run(tmp_path, 1)
    for meanwhile in (lambda: (tmp_path / file).write_bytes(b"mine"), pytest.fail):
        with pytest.raises(InputError, match=f"(?s)edited.*{file}"):
            run(tmp_path, 2, meanwhile=meanwhile)
        assert contents(tmp_path) == before | {Path(file): b"mine"}


@pytest.mark.parametrize("edited", [False, True])
def test_a_folder_of_format_1_takes_a_new_run_unless_it_was_edited(tmp_path, edited):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    assert evaluate(out, out).scores.loc["masks", "mean IoU"] == 100
    if edited:
        (out / "classes.txt").write_text("background\nrenamed\n")
        with pytest.raises(InputError, match="(?s)edited.*classes.txt"):
            run(out, 2)
    else:
        assert run(out, 2) == run(tmp_path / "new", 2)
