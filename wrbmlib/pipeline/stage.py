"""What a notebook needs from the project: its parameters, its data, and a place for its results.

The ``full`` run writes under ``reports/``. The ``demo`` run applies the ``demo`` section of
``params.yaml`` and writes under ``reports/demo/``, which git ignores.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure
from ruamel.yaml import YAML

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.table import load_dataset
from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.cache import source_fingerprint
from wrbmlib.pipeline.params import SECTIONS, project_root, read_params
from wrbmlib.pipeline.trials import run_trials


class Stage:
    """One notebook's view of the project. Results are filed under ``name`` or ``name-dataset``."""

    def __init__(self, run: str, name: str, dataset: str = "") -> None:
        self.values, self.root = read_params(run), project_root()
        self.stage, self.dataset_name = name, dataset
        self.name = f"{name}-{dataset}" if dataset else name
        self.reports = self.root / ("reports" if run == "full" else "reports/demo")
        self.data = self.root / "data" / run
        self.downloads = self.root / "data" / "downloads"

    def params(self, section: str) -> Any:
        """One section of ``params.yaml``, checked."""
        return SECTIONS[section].from_settings(self.values.get(section, {}), section)

    def dataset(self, name: str = "") -> Dataset:
        """The stage's dataset, or another of ``datasets.table``."""
        return load_dataset(name or self.dataset_name, self.downloads)

    def map(self, trial: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        """``trial(task)`` for each task, on the cluster. ``trial`` is a function of the notebook.

        A result comes from the cache unless the task has changed, or the function, or a value of the
        notebook that it uses, or source that ``dvc.yaml`` lists for this stage. Figures do not count.
        """
        entry = YAML(typ="safe").load(self.root / "dvc.yaml")["stages"].get(self.stage, {"deps": ["wrbmlib"]})
        paths = [path for path in entry.get("do", entry)["deps"] if path.startswith("wrbmlib")]
        code = source_fingerprint(*(self.root / path for path in paths if path != "wrbmlib/pipeline/show"))
        return run_trials(trial, list(tasks), code, self.params("cluster").map)

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Write ``metrics/<name>.json``, with floats to four decimals."""
        text = json.dumps(metrics, default=lambda value: value.tolist())
        rounded = json.loads(text, parse_float=lambda digits: round(float(digits), 4))
        with replacing(self.reports / "metrics" / f"{self.name}.json") as scratch:
            scratch.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")

    def load_metrics(self, name: str) -> dict[str, Any]:
        """What the stage with that name saved."""
        if not (path := self.reports / "metrics" / f"{name}.json").exists():
            raise InputError(f"{path} is missing. Run notebooks/*_{name.partition('-')[0]}.ipynb first.")
        return json.loads(path.read_text(encoding="utf-8"))

    def save_figure(self, figure: Figure, name: str, public: bool = True) -> Figure | None:
        """Write ``figures/<stage>/<name>.png``, and return the figure for the notebook to show.

        A figure with dataset photos or true masks is not ``public``: it goes to the git-ignored
        ``reports/private/`` and is not returned, so no notebook shows it.
        """
        (self.reports / "figures" / self.name).mkdir(
            parents=True, exist_ok=True
        )  # DVC expects it either way.
        folder = self.reports / "figures" / self.name if public else self.reports / "private" / self.name
        with replacing(folder / f"{name}.png") as scratch:
            figure.savefig(scratch, dpi=100)
        if public:
            return figure
        print(f"Not ours to publish, so saved as {folder.relative_to(self.root).as_posix()}/{name}.png")
        return None
