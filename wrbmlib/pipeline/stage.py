"""What a notebook needs from the project: its parameters, its data, and workers for its trials."""

from collections.abc import Callable, Iterable
from typing import Any

from ruamel.yaml import YAML

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.table import load_dataset
from wrbmlib.files.cache import source_fingerprint
from wrbmlib.pipeline.params import SECTIONS, check_params, read_params
from wrbmlib.pipeline.results import Results
from wrbmlib.pipeline.trials import run_trials


class Stage(Results):
    """One notebook's view of the project. The ``demo`` run applies that section of ``params.yaml``."""

    def __init__(self, run: str, name: str, dataset: str = "") -> None:
        super().__init__(run, name, dataset)
        check_params()
        self.values = read_params(run)

    def params(self, section: str) -> Any:
        """One section of ``params.yaml``."""
        return SECTIONS[section].from_settings(self.values.get(section, {}), section)

    def dataset(self, name: str = "") -> Dataset:
        """The stage's dataset, or another of ``datasets.table``."""
        return load_dataset(name or self.dataset_name, self.downloads)

    def map(self, trial: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        """``trial(task)`` for each task, on the cluster; a lone task runs here, on all cores.

        ``trial`` is a function of the notebook. A result comes from the cache unless the task has changed, or
        the function, or a value of the notebook that it uses, or source that ``dvc.yaml`` lists for this
        stage. Figures do not count.
        """
        entry = YAML(typ="safe").load(self.root / "dvc.yaml")["stages"].get(self.stage, {"deps": ["wrbmlib"]})
        paths = [path for path in entry.get("do", entry)["deps"] if path.startswith("wrbmlib")]
        code = source_fingerprint(*(self.root / path for path in paths if path != "wrbmlib/pipeline/show"))
        tasks = list(tasks)
        return run_trials(trial, tasks, code, map if len(tasks) == 1 else self.params("cluster").map)
