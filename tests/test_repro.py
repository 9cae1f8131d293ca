"""DVC itself, on a copy of the project: what a fresh clone runs, skips and shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from dvc.repo import Repo
from PIL import Image

ROOT = Path(__file__).parents[1]
GIT = "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false "


def run(folder, command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command.split(), cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_DATA", str(tmp_path / "given"))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc"))
    unwanted = shutil.ignore_patterns("__pycache__", "demo", "partial", "private", "tmp", "cache")
    for name in ("wrbmlib", "notebooks", "reports", ".dvc"):
        shutil.copytree(ROOT / name, tmp_path / "ours" / name, ignore=unwanted)
    for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore"):
        shutil.copy(ROOT / name, tmp_path / "ours")
    run(tmp_path / "ours", "git init")
    return tmp_path / "ours"


def test_every_stage_lacks_an_output_in_a_clone_and_keeps_those_that_are_in_git(project):
    with Repo(project) as repo:
        for stage in repo.index.stages:
            ignored = [repo.scm.is_ignored(out.fs_path) for out in stage.outs]
            assert any(ignored) and [not out.persist for out in stage.outs] == ignored, stage


def test_a_clone_computes_its_own_results_and_goes_on_past_a_missing_dataset(project, tmp_path):
    params = project / "params.yaml"
    params.write_text(re.sub(r"(?m)^datasets: .*", "datasets: [steel, things]", params.read_text()))
    (steel := project / "reports/metrics/data-steel.json").write_text(ours := '{"training photos": 375}')
    said = run(project, "dvc repro data")
    assert "SKIPPED data-steel" in said and "01_data-things.ipynb" in said
    run(project, "dvc repro --force data@things")  # In any order, a stage must follow the skipped one.
    assert steel.read_text() == ours and (project / "reports/notebooks/01_data-steel.ipynb").exists()

    for command in ("add .", "commit -m results", "clone . ../clone"):
        run(project, GIT + command)
    assert "Running stage 'data@things'" in run(tmp_path / "clone", "dvc repro data@things")

    for folder in ("train", "train_masks", "test", "masks"):
        (place := tmp_path / "given/collections/steel" / folder).mkdir(parents=True)
        Image.fromarray(np.eye(8, dtype=np.uint8)).save(place / "a.png")
    (place.parent / "classes.txt").write_text("background\nscratch\n")
    assert re.findall("Running stage '(.*)'", run(project, "dvc repro data")) == ["data@steel"]
    assert '"training photos": 1,' in steel.read_text()


def test_a_run_without_the_faces_masks_is_set_aside(project, tmp_path):
    (faces := tmp_path / "given/lfw/lfw_funneled/A").mkdir(parents=True)
    for number in range(240):
        Image.new("L", (25, 25)).save(faces / f"A_{number:04d}.jpg")
    ours = (project / "reports/metrics/masked_shapes.json").read_text()
    assert "SKIPPED masked_shapes" in run(project, "dvc repro masked_shapes")
    assert (project / "reports/metrics/masked_shapes.json").read_text() == ours
    assert "want of Part Labels" in (project / "reports/partial/notebooks/25_masked_shapes.ipynb").read_text()


def test_the_headline_scores_fit_one_screen(project):
    lines = [line.rstrip() for line in run(project, "dvc metrics show").strip().splitlines()]
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert any("steel-tags" in line for line in lines) and "mean IoU" in lines[0]
