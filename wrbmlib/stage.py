"""What a notebook needs from the project: its parameters, its data, and a place for its results.

The ``full`` run writes under ``reports/``. The ``demo`` run applies the ``demo`` section of
``params.yaml`` and writes under ``reports/demo/``, which git ignores.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.figure import Figure
from ruamel.yaml import YAML, YAMLError

from wrbmlib.base import Settings
from wrbmlib.datasets import public
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.scenes import scenes
from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing

S = TypeVar("S", bound=Settings)


def project_root() -> Path:
    """The nearest folder at or above the working one that holds ``params.yaml``."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params.yaml").is_file():
            return folder
    raise InputError("There is no params.yaml here; run this inside a checkout of wrbmlib.")


def merged(base: Any, changes: Any) -> Any:
    """``base`` with nested ``changes`` laid over it."""
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}


def read_params(run: str) -> dict[str, Any]:
    """``params.yaml`` for a run. It is read as YAML 1.2, as DVC does, so ``1e-5`` is a number."""
    if run not in ("demo", "full"):
        raise InputError(f"run is 'demo' or 'full', not {run!r}.")
    try:
        values = YAML(typ="safe", pure=True).load(project_root() / "params.yaml")
    except YAMLError as error:
        raise InputError(f"params.yaml is not valid YAML: {error}") from None
    demo = values.pop("demo", {})
    return merged(values, demo) if run == "demo" else values


class Stage:
    """One notebook's view of the project. Results are filed under ``name`` or ``name-dataset``."""

    def __init__(
        self, run: str, name: str, dataset: str = "", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.values = merged(read_params(run), overrides or {})
        self.run, self.root = run, project_root()
        self.dataset_name = dataset
        self.name = f"{name}-{dataset}" if dataset else name
        self.reports = self.root / ("reports" if run == "full" else "reports/demo")
        self.data = self.root / "data" / run
        self.downloads = self.root / "data" / "downloads"

    def params(self, section: str, kind: type[S]) -> S:
        """One section of ``params.yaml``, checked."""
        return kind.from_settings(self.values.get(section, {}), section)

    def folder(self, stage: str) -> Path:
        """Where the stage of that name, on this dataset, keeps what later stages need."""
        return self.data / f"{stage}-{self.dataset_name}"

    def dataset(self, name: str = "") -> Dataset:
        """The stage's tagged dataset, or another: lmo, voc, or the generated scenes or things."""
        name = name or self.dataset_name
        if name in ("scenes", "things"):
            return scenes(background=name == "things")
        if name not in ("lmo", "voc"):
            raise InputError(f"dataset is lmo, voc, scenes or things, not {name!r}.")
        return getattr(public, name)(self.downloads)

    def need(self, path: Path, notebook: str) -> Path:
        """An earlier stage's output; if it is missing, the error names the notebook to run."""
        if not path.exists():
            raise InputError(
                f"{path} is missing. Run notebooks/{notebook}.ipynb first, with the same parameters."
            )
        return path

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Write ``metrics/<name>.json``, with floats to four decimals."""
        text = json.dumps(metrics, default=lambda value: value.tolist())
        rounded = json.loads(text, parse_float=lambda digits: round(float(digits), 4))
        with replacing(self.reports / "metrics" / f"{self.name}.json") as scratch:
            scratch.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")

    def load_metrics(self, name: str) -> dict[str, Any]:
        """What the stage with that name saved."""
        path = self.need(self.reports / "metrics" / f"{name}.json", f"*_{name.partition('-')[0]}")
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
