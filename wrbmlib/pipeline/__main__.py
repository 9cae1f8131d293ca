"""Runs notebooks as stages: ``python -m wrbmlib.pipeline demo``, or one notebook for ``dvc repro``."""

import argparse
import os
import sys
import time
from pathlib import Path

import nbformat
import papermill
from traitlets.config import Config

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.pipeline.params import check_params
from wrbmlib.pipeline.stage import Stage

DEMO = ["01_data", "02_features", "03_training", "04_evaluation", "20_masked_toys"]
"""The notebooks that show both papers at work and download nothing."""


def execute(notebook: str, run: str, dataset: str = "") -> Path:
    """Run ``notebooks/<notebook>.ipynb``, and return the path of its executed copy."""
    stage = Stage(run, notebook, dataset)
    target = stage.reports / "notebooks" / f"{stage.name}.ipynb"
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # "python3" then means this environment's Python.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:IProgress not found")  # Stages show no widgets.
    executed = papermill.execute_notebook(
        str(stage.root / "notebooks" / f"{notebook}.ipynb"),
        None,
        {"run": run} | ({"dataset": dataset} if dataset else {}),
        kernel_name="python3",
        progress_bar=False,
        stderr_file=sys.stderr,
        cwd=stage.root,
        config=Config(KernelManager={"transport_encryption": "auto"}),
    )
    # Progress bars, timings and this machine's paths are not results.
    seconds = executed.metadata.pop("papermill")["duration"]
    executed.metadata["wrbmlib"] = {"seconds": round(seconds)}
    for number, cell in enumerate(executed.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    with replacing(target) as scratch:
        nbformat.write(executed, scratch)
    return target.relative_to(stage.root)


def main() -> None:
    """Check ``params.yaml``, then run what the command line names."""
    parser = argparse.ArgumentParser("python -m wrbmlib.pipeline", description=__doc__)
    parser.add_argument("notebook", help="demo, or a notebook's name such as 01_data for the full run")
    parser.add_argument("dataset", nargs="?", default="", help="for the notebooks that take one")
    args = parser.parse_args()
    demo = args.notebook == "demo"
    try:
        check_params()
        for notebook in DEMO if demo else [args.notebook]:
            start = time.monotonic()
            path = execute(notebook, "demo" if demo else "full", args.dataset)
            print(f"{path} ({time.monotonic() - start:.0f} s)", flush=True)
    except InputError as error:
        sys.exit(str(error))
    except papermill.PapermillExecutionError as error:
        sys.exit(error.evalue if error.ename in ("InputError", "DivergenceError") else str(error))
    if demo:
        print("Open these with `jupyter lab`. Their figures are also in reports/demo/figures/.")


if __name__ == "__main__":
    main()
