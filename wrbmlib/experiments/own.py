"""Your own photos as a dataset of the pipeline."""

from pathlib import Path
from typing import Literal

from wrbmlib.base import Settings, settings
from wrbmlib.datasets.scenes import scenes, write_folder

EXAMPLE = "data/example"


@settings
class OwnPhotos(Settings):
    """``params.yaml`` explains the settings. Paths are relative to ``folder``, and it to the checkout."""

    folder: str = EXAMPLE
    photos: str = "photos"
    tags: str = "tags.csv"
    masks: str | None = None
    background: bool = True
    preset: Literal["default", "paper"] = "default"
    foreground: str | None = None

    def locate(self, root: Path) -> Path:
        """The folder. The example is generated if it is not there yet."""
        if self.folder == EXAMPLE and not (root / EXAMPLE / "tags.csv").exists():
            write_folder(scenes(n_train=80, n_test=1, background=True, height=192), root / EXAMPLE)
        return root / self.folder


if __name__ == "__main__":
    OwnPhotos().locate(Path())
