"""Runs notebooks as stages: ``python -m wrbmlib.pipeline demo``, or one notebook for ``dvc repro``."""

import argparse
import os
import sys
import time
from pathlib import Path

import nbformat
import papermill
from traitlets.config import Config

from wrbmlib.errors import DivergenceError, InputError, Unavailable
from wrbmlib.files.atomic import replacing
from wrbmlib.pipeline.places import Places

DEMO = ["01_data", "02_features", "03_training", "04_evaluation", "20_masked_toys"]
"""The notebooks that show both papers at work and download nothing."""
_SKIPPED = (
    "SKIPPED {}. Its earlier results are kept.\n{}\nIf DVC says that nothing has changed when you try again, "
    "add --force."
)


def execute(notebook: Path, run: str, dataset: str) -> nbformat.NotebookNode:
    """Run a notebook of the project, and return its executed copy."""
    if not sys.stderr.isatty():  # A kernel cannot tell that its progress bars go to a log.
        os.environ["TQDM_DISABLE"] = "1"
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # "python3" then means this environment's Python.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:IProgress not found")  # Stages show no widgets.
    os.environ.setdefault("WRBM_CACHE_GB", "20")  # All datasets' features do not fit the usual limit.
    executed = papermill.execute_notebook(
        str(notebook),
        None,
        {"run": run} | ({"dataset": dataset} if dataset else {}),
        kernel_name="python3",
        progress_bar=False,
        extra_arguments=["--log-level=CRITICAL"],  # Shutting the kernel down can log an interrupt.
        stderr_file=sys.stderr,
        cwd=notebook.parents[1],
        config=Config(KernelManager={"transport_encryption": "auto"}),
    )
    # Progress bars, timings and this machine's paths are not results.
    seconds = executed.metadata.pop("papermill")["duration"]
    executed.metadata["wrbmlib"] = {"seconds": round(seconds)}
    for number, cell in enumerate(executed.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return executed


def run_stage(notebook: str, run: str, dataset: str = "") -> str:
    """Run a notebook and leave its receipt, or skip it for want of a dataset. Returns what to say.

    DVC would stop at a stage that fails, so a skipped one succeeds, with its earlier results untouched and
    an empty receipt. The next stage deletes that, so that DVC tries again in a later run.
    """
    stage, start = Places(run, notebook.partition("_")[2], dataset), time.monotonic()
    stage.receipts.mkdir(parents=True, exist_ok=True)
    for receipt in stage.receipts.iterdir():
        # The report says which stages have run here, so it is out of date too.
        if receipt.name in (stage.name, "report") or not stage.ran_here(receipt.name):
            receipt.unlink()
    earlier = {path: path.stat().st_mtime_ns for path in stage.figures.rglob("*.*")}
    try:
        executed = execute(stage.root / "notebooks" / f"{notebook}.ipynb", run, dataset)
    except papermill.PapermillExecutionError as error:
        if error.ename != Unavailable.__name__:
            raise
        stage.set_aside()
        return _SKIPPED.format(stage.name, error.evalue)
    if is_partial := (receipt := stage.receipts / stage.name).exists():
        stage.set_aside()
    path = stage.reports / "notebooks" / f"{notebook}{stage.name.removeprefix(stage.stage)}.ipynb"
    with replacing(path) as scratch:
        nbformat.write(executed, scratch)
    said = f"{path.relative_to(stage.root)} ({time.monotonic() - start:.0f} s)"
    if is_partial:
        return _SKIPPED.format(stage.name, f"It ran with a part of its data, and says what it lacked: {said}")
    for figure, modified in earlier.items():
        if figure.stat().st_mtime_ns == modified:  # The notebook no longer draws it.
            figure.unlink()
    receipt.write_text(f"{time.ctime()}\n", encoding="utf-8")
    return said


def main() -> None:
    """Run what the command line names."""
    parser = argparse.ArgumentParser("python -m wrbmlib.pipeline", description=__doc__)
    parser.add_argument("notebook", help="demo, or a notebook's name such as 01_data for the full run")
    parser.add_argument("dataset", nargs="?", default="", help="for the notebooks that take one")
    args = parser.parse_args()
    demo = args.notebook == "demo"
    try:
        for notebook in DEMO if demo else [args.notebook]:
            print(run_stage(notebook, "demo" if demo else "full", args.dataset), flush=True)
    except InputError as error:
        sys.exit(str(error))
    except papermill.PapermillExecutionError as error:
        sys.exit(
            error.evalue if error.ename in (InputError.__name__, DivergenceError.__name__) else str(error)
        )
    if demo:
        print("Open these with `jupyter lab`. Their figures are also in reports/demo/figures/.")


if __name__ == "__main__":
    main()
