"""params.yaml, dvc.yaml and the notebooks agree with each other and with the code."""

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

import wrbmlib
from wrbmlib import InputError
from wrbmlib.pipeline.params import SECTIONS, check_params, read_params
from wrbmlib.pipeline.stage import Stage

ROOT = Path(__file__).parents[1]
STAGES = {
    name: entry.get("do", entry) for name, entry in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
}
# These move bytes and tasks about, or reach a stage through its dataset's fingerprint.
UNLISTED = re.compile(
    r"wrbmlib/(files/|pipeline/(?!show)|datasets/(table|dataset|download|scenes)"
    r"|(errors|settings|kernels|memo|parallel|progress|cluster)\.py)"
)


def code_of(notebook):
    return "\n".join(cell.source for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code")


def imported(code):
    """The package's files that the code imports, directly or not."""
    found, waiting = set(), [code]
    for text in waiting:
        modules = re.findall(r"from (wrbmlib\.[\w.]+) import", text)
        modules = [name for name in modules if not (ROOT / name.replace(".", "/")).is_dir()]
        for names in re.findall(r"from wrbmlib import (.*)", text):
            modules += [getattr(wrbmlib, name).__module__ for name in names.split(", ")]
        for path in {f"{module.replace('.', '/')}.py" for module in modules} - found:
            if not UNLISTED.match(path):
                found.add(path)
                waiting.append((ROOT / path).read_text())
    return found


@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_each_notebook_is_a_stage_that_lists_its_source_and_its_parameters(notebook):
    stage, code = STAGES[notebook.stem[3:]], code_of(notebook)
    sections = set(re.findall(r'stage\.params\("(\w+)"', code))
    assert sections <= {key.partition(".")[0] for key in stage.get("params", [])}
    code += "".join(f"\nfrom {SECTIONS[name].__module__} import it" for name in sections)
    unlisted = {path for path in imported(code) if not path.startswith(tuple(stage["deps"]))}
    assert unlisted <= {"wrbmlib/default/audit.py"}  # The paper preset's masks do not depend on the audit.
    assert not any(cell.get("outputs") for cell in nbformat.read(notebook, 4).cells)


@pytest.mark.parametrize("folder", ["rbm", "wrbm", "masked"])
def test_a_paper_needs_only_its_own_folder_and_the_core(folder):
    code = "".join(path.read_text() for path in (ROOT / "wrbmlib" / folder).glob("*.py"))
    assert {path.split("/")[1] for path in imported(code)} <= {folder, "rbm"}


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


@pytest.mark.parametrize("section", ["masked_toys", "masked_faces"])
def test_the_masked_rbm_is_measured_with_the_commands_defaults(params, section):
    preset = Stage("full", "x").params(section).preset
    assert preset.to_settings() == type(preset)(size=preset.size).to_settings()


def test_every_mistake_in_params_is_named_at_once(params):
    check_params()
    text = params.read_text().replace("  alpha:", "  alpah:").replace("superpixels: 100", "superpixels: -3")
    params.write_text(
        text.replace("\naudit:", "\naudt:")
        .replace("cluster: {workers: 0}", "cluster: {workers: two}")
        .replace("compared: [lmo, voc]", "compared: [lmo, vok]")
    )
    with pytest.raises(InputError) as error:
        check_params()
    for name in (
        "(5)",
        "vok",
        "paper.model.alpah",
        "paper.features.superpixels",
        "audt",
        "demo.cluster.workers",
    ):
        assert name in str(error.value)


def test_exponents_are_numbers_as_they_are_to_dvc(params):
    params.write_text("paper: {model: {learning_rate: 1e-5}}")
    assert Stage("full", "x").params("paper").model.learning_rate == 0.00001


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
        ("Masked RBM, toy", "masked_toys", ["pixel accuracy", "boxes", "masked RBM"]),
        ("Masked RBM, face", "masked_faces", ["scores", "masked RBM"]),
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


@pytest.mark.parametrize("name", read_params("full")["labels"]["datasets"])
def test_the_readmes_figures_for_other_fields_are_the_metrics(name):
    scores = json.loads((ROOT / f"reports/metrics/labels-{name}.json").read_text())["tags unknown"]
    figures = [
        f"{scores[key]['mean IoU']['mean']:.1f}" for key in ("tags", "tags and dabs", "tags and masks")
    ]
    row = re.search(rf"14_labels-{name}.*", (ROOT / "README.md").read_text())
    assert re.findall(r"([\d.]+) \(", row[0]) == figures
