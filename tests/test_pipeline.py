"""params.yaml, dvc.yaml and the notebooks agree with each other and with the code."""

import ast
import json
import re
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import nbformat
import pytest
from ruamel.yaml import YAML

from wrbmlib import InputError
from wrbmlib.pipeline.params import SECTIONS, check_params, read_params
from wrbmlib.pipeline.stage import Stage

ROOT = Path(__file__).parents[1]
# These move bytes and tasks about, and change no result.
PLUMBING = {
    "errors",
    "atomic",
    "cache",
    "cluster",
    "threads",
    "download",
    "names",
    "modelfile",
    "record",
    "results",
    "page",
    "kernels",
}


def sources_of(paths):
    """The files, and every module of the package that they import, directly or not."""
    found, waiting = set(), list(paths)
    while waiting:
        path = waiting.pop()
        if path in found or Path(path).stem in PLUMBING or not (ROOT / path).is_file():
            continue
        found.add(path)
        text = (ROOT / path).read_text()
        if path.endswith(".ipynb"):
            text = "\n".join(
                "".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"
            )
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("wrbmlib"):
                module = node.module.replace(".", "/")
                waiting += [f"{module}.py", *(f"{module}/{alias.name}.py" for alias in node.names)]
    return found


@pytest.mark.parametrize("notebook", sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb")))
def test_each_notebook_is_a_stage_that_lists_the_source_it_imports(notebook):
    stage = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"][notebook[3:].removesuffix(".ipynb")]
    assert sources_of([f"notebooks/{notebook}"]) - set(stage.get("do", stage)["deps"]) == set()
    assert not any(
        cell.get("outputs") for cell in json.loads((ROOT / "notebooks" / notebook).read_text())["cells"]
    )


def test_committed_notebooks_are_small_and_name_no_local_path():
    paths = list((ROOT / "reports/notebooks").glob("*.ipynb"))
    assert paths
    for path in paths:
        assert path.stat().st_size < 2_000_000
        assert not re.search(r"""[\s"'(](/(home|root|tmp|Users|work)/|[A-Z]:\\\\)""", path.read_text()), path


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(ROOT / "params.yaml", tmp_path))


@pytest.mark.parametrize("section", ["paper", "default"])
def test_the_pipeline_measures_the_presets_that_users_get(params, section):
    preset = SECTIONS[section]
    assert preset.from_settings(read_params("full")[section]).to_settings() == preset().to_settings()


def test_every_mistake_in_params_is_named_at_once(params):
    check_params()
    text = params.read_text().replace("  alpha:", "  alpah:").replace("superpixels: 100", "superpixels: -3")
    params.write_text(
        text.replace("\naudit:", "\naudt:").replace("cluster: {workers: 0}", "cluster: {workers: two}")
    )
    with pytest.raises(InputError) as error:
        check_params()
    for name in ("(4)", "paper.model.alpah", "paper.features.superpixels", "audt", "demo.cluster.workers"):
        assert name in str(error.value)


def test_exponents_are_numbers_as_they_are_to_dvc(params):
    params.write_text("paper: {model: {learning_rate: 1e-5}}")
    assert Stage("full", "x").params("paper", SECTIONS["paper"]).model.learning_rate == 0.00001


def test_the_demo_writes_apart_from_the_full_run(params):
    Stage("demo", "x").save_metrics({"a": 1 / 3})
    assert json.loads((params.parent / "reports/demo/metrics/x.json").read_text()) == {"a": 0.3333}
    with pytest.raises(InputError, match="_x.ipynb first"):
        Stage("full", "y").load_metrics("x")


def test_a_broken_cell_fails_under_our_pytest_settings(tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in ("1 + 1", "1 / 0")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "broken.ipynb")
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", tmp_path / "broken.ipynb"]
    assert "1 failed, 1 passed" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("row", "stage", "keys"),
    [
        ("LMO, `paper`", "evaluation-lmo", ["tags known", "paper preset"]),
        ("VOC 2007, `paper`", "evaluation-voc", ["tags known", "paper preset"]),
        ("LMO, `default`", "default-lmo", ["tags unknown", "default preset"]),
        ("VOC 2007, `default`", "default-voc", ["tags unknown", "default preset"]),
        ("Masked RBM, toy", "masked_toys", ["pixel accuracy", "masked RBM"]),
        ("Faces with 10 masks", "foreground_faces", ["layered model", "10 masks", "central crop"]),
        ("VOC objects", "foreground_objects-voc", ["layered model"]),
    ],
)
def test_the_readmes_figures_are_the_metrics(row, stage, keys):
    scores = reduce(dict.get, keys, json.loads((ROOT / f"reports/metrics/{stage}.json").read_text()))
    figures = " / ".join(
        f"{score['mean']:.1f}" for score in ([scores] if "mean" in scores else scores.values())
    )
    assert re.search(rf"^\| {row}[^|]*\| {figures} \|", (ROOT / "README.md").read_text(), re.MULTILINE)
