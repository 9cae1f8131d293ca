"""A notebook's trial runs again when, and only when, something that it uses has changed."""

import shutil
from pathlib import Path

import pytest

from wrbmlib.pipeline.stage import Stage
from wrbmlib.pipeline.trials import run_trials

ROOT = Path(__file__).parents[1]
SCALE, UNUSED = 2, 0


def scaled(task):
    return [task * SCALE for _ in range(1)]


def trial(task):
    print("ran", task)
    return scaled(task)[0]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "wrbmlib", tmp_path / "wrbmlib", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(ROOT / name, tmp_path)


@pytest.mark.parametrize(
    ("edited", "again"),
    [("pipeline/show/plots.py", 0), ("masked/beta.py", 0), ("wrbm/graph.py", 2), ("rbm/learner.py", 2)],
)
def test_an_edit_repeats_only_the_trials_that_depend_on_it(checkout, capsys, edited, again):
    stage = Stage("demo", "ablation", "scenes")
    stage.map(trial, [1, 2])
    with Path("wrbmlib", edited).open("a") as file:
        file.write("# An edit.\n")
    assert stage.map(trial, [2, 1]) == [4, 2]
    assert capsys.readouterr().out.count("ran") == 2 + again


def test_values_that_a_helper_uses_count_and_others_do_not(checkout, capsys, monkeypatch):
    for name, value, expected, runs in [("UNUSED", 1, 2, 1), ("UNUSED", 2, 2, 0), ("SCALE", 3, 3, 1)]:
        monkeypatch.setitem(globals(), name, value)
        assert run_trials(trial, [1], "code", map) == [expected]
        assert capsys.readouterr().out.count("ran") == runs


def test_an_interrupted_run_resumes(checkout, capsys):
    def stop_after_two(work, tasks):
        yield from map(work, tasks[:2])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_trials(trial, range(4), "code", stop_after_two)
    assert run_trials(trial, range(4), "code", map) == [0, 2, 4, 6]
    assert capsys.readouterr().out.count("ran") == 4
