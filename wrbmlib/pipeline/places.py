"""Where a stage's files lie.

The ``full`` run writes under ``reports/``, and the ``demo`` run under ``reports/demo/``, which git ignores.
"""

from pathlib import Path

from wrbmlib.errors import InputError


def project_root() -> Path:
    """The nearest folder at or above the working one that holds ``params.yaml``."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params.yaml").is_file():
            return folder
    raise InputError("There is no params.yaml here; run this inside a checkout of wrbmlib.")


class Places:
    """Results are filed under ``name`` or ``name-dataset``.

    receipts: holds a file for each stage that has run in this checkout. Git ignores them, so in a fresh
        clone DVC finds that every stage lacks an output, and takes none of our results for yours.
    """

    def __init__(self, run: str, name: str, dataset: str = "") -> None:
        self.root, self.stage, self.dataset_name = project_root(), name, dataset
        self.name = f"{name}-{dataset}" if dataset else name
        self.reports = self.root / ("reports" if run == "full" else "reports/demo")
        self.data = self.root / "data" / run
        self.downloads = self.root / "data" / "downloads"
        self.receipts = self.data / "receipts"

    @property
    def figures(self) -> Path:
        """The folder of this stage's figures."""
        return self.reports / "figures" / self.name

    def set_aside(self) -> None:
        """For a run that lacks data: it counts as skipped, and any results go where git ignores them."""
        self.reports /= "partial"
        self.receipts.mkdir(parents=True, exist_ok=True)
        (self.receipts / self.name).write_bytes(b"")

    def ran_here(self, name: str) -> bool:
        """Whether the stage with that name has run in this checkout. A skipped one has an empty receipt."""
        return (path := self.receipts / name).exists() and path.stat().st_size > 0
