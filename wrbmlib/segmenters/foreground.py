"""From photos of one kind of object, and photos without it, to a model that cuts it out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.masks import MaskFolder
from wrbmlib.files.modelfile import read_model, write_model
from wrbmlib.files.objects import object_pixels, read_foreground
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Lazy, content, gather, is_one_photo
from wrbmlib.rbm.arrays import State, misfits
from wrbmlib.segmenters.base import PhotoModel
from wrbmlib.settings import settings

_UNUSABLE = "Photos or masks that cannot be used"


class _Masks(Mapping[int, np.ndarray]):
    """Boolean masks by photo index, from a folder, a mapping or a sequence. Files are read when asked for."""

    def __init__(self, masks: Any, photos: list[str]) -> None:
        self.folder = MaskFolder(Path(masks), photos) if isinstance(masks, str | Path) else None
        if self.folder:
            masks = list(map(self.folder.files.get, photos))
        pairs = masks.items() if isinstance(masks, Mapping) else enumerate(() if masks is None else masks)
        self.sources = {index: mask for index, mask in pairs if mask is not None}

    def __getitem__(self, index: int) -> np.ndarray:
        source = self.sources[index]
        if self.folder:
            if np.mean((mask := self.folder.objects(source)) == UNLABELLED) > 0.5:
                raise InputError(f"{source}: most of it is unlabelled (255); label the whole photo")
            return mask == 1
        if isinstance(source, str | Path):
            return read_foreground(Path(source))
        try:
            return object_pixels(np.asarray(source))
        except InputError as error:
            raise InputError(f"{self.name(index)}: {error}") from None

    def __iter__(self) -> Any:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def name(self, index: int) -> str:
        source = self.sources[index]
        return str(source) if isinstance(source, str | Path) else f"mask {index!r}"


@settings
class ForegroundSegmenter(PhotoModel):
    """Separates one kind of object from its surroundings. ``PhotoModel`` describes the other settings.

    size: the side, in pixels, at which the model sees a photo. By default the ``paper`` preset
        takes 32, and the ``default`` preset follows each photo, between 280 and 448.
    occlusion: add a layer in front of the object, and so complete its hidden parts.
    """

    size: Annotated[int, Field(ge=4, le=1024)] | None = None
    occlusion: bool = False

    KIND: ClassVar[str] = "foreground"
    PRESETS: ClassVar = {
        "default": "wrbmlib.default.objects.preset:FeatureForeground",
        "paper": "wrbmlib.masked.preset:PixelForeground",
    }

    def fit(self, photos: Any, backgrounds: Any, masks: Any = None) -> Self:
        """Learn from photos with the object, and photos without it or a file from ``save_background``.

        ``masks`` covers some of the photos: a folder, a mapping from photo index, or a sequence
        with ``None`` for the others. Non-zero is foreground.
        """
        patches = self.size and max(2, round(self.size / 14)) ** 2
        sizes = (
            {"size": self.size}
            if self.preset == "paper"
            else {"min_patches": patches, "max_patches": patches}
        )
        preset = self._new_preset(occlusion=self.occlusion or None, **sizes)
        names, sources = gather(photos, without=[masks, backgrounds])
        if len(names) < 2:
            raise InputError(
                "Training needs at least 2 photos of the object, and does well with a few hundred."
            )
        given = _Masks(masks, names)
        problems = given.folder.problems if given.folder else []
        problems += misfits(Lazy(as_photo, sources), given, given.name) + unreadable(sources)
        refuse(_UNUSABLE, list(dict.fromkeys(problems)))
        for index in given:
            if np.concatenate([(mask := given[index])[[0, -1]].ravel(), mask[:, [0, -1]].ravel()]).all():
                log.warning(
                    "%s marks its photo's whole border as object. The object must be white.",
                    given.name(index),
                )
        self._give_background(preset, backgrounds, [photos, masks], sources)
        return self._adopt(preset.fit(Lazy(as_photo, sources), given or None), [BACKGROUND, "foreground"])

    def _give_background(
        self, preset: Any, backgrounds: Any, without: list[Any], objects: Sequence[Any]
    ) -> None:
        """No photo of the object is a background, though it lies among them or has a copy there."""
        if isinstance(backgrounds, str | Path) and Path(backgrounds).suffix == ".safetensors":
            preset.set_background(self._read_background(Path(backgrounds)))
            return
        sources = gather(backgrounds, without)[1]
        refuse(_UNUSABLE, unreadable(sources))
        known = set(map(content, objects))
        rows = [row for row, source in enumerate(sources) if not known or content(source) not in known]
        if not rows and hasattr(preset, "model_"):  # The backgrounds themselves are being segmented.
            rows = list(range(len(sources)))
        if not rows:
            raise InputError("Every background is also a photo of the object; give photos without it.")
        if len(rows) < len(sources):
            log.warning(
                "Left out %d backgrounds that are also photos of the object.", len(sources) - len(rows)
            )
        preset.fit_background(Lazy(as_photo, Lazy(sources.__getitem__, rows)))

    def _read_background(self, path: Path) -> State:
        header, state = read_model(path, BACKGROUND)
        if header["preset"] != self.preset:
            raise InputError(
                f"{path} is a background for the {header['preset']} preset, not the {self.preset} one."
            )
        return state

    def save_background(self, path: str | Path) -> None:
        """Write the background model alone, to serve other foregrounds."""
        check_is_fitted(self, "preset_")
        write_model(Path(path), {"kind": BACKGROUND, "preset": self.preset}, self.preset_.get_background())

    def set_background(self, backgrounds: Any, without: Any = None) -> Self:
        """Replace the background model, from photos or a saved one, without retraining the foreground.

        ``without`` gives photos of the object, which are left out if they lie among the backgrounds.
        """
        check_is_fitted(self, "preset_")
        self._give_background(
            self.preset_, backgrounds, [without], [] if without is None else gather(without)[1]
        )
        return self

    def predict_proba(self, photos: Any, completed: bool = False) -> Any:
        """Each pixel's probability of showing the object; if ``completed``, hidden parts count too."""
        check_is_fitted(self, "preset_")
        maps = [self.preset_.predict_proba(as_photo(source))[completed] for source in gather(photos)[1]]
        return maps[0] if is_one_photo(photos) else maps

    def _allowed(self, names: list[str], tags: Any, folder: Path | None) -> tuple[Sequence[None], list[str]]:
        if tags is not None:
            raise InputError("A foreground model has no tags to choose among; leave the tags out.")
        return [None] * len(names), []

    def _masks(self, photo: np.ndarray, allowed: np.ndarray | None) -> dict[str, np.ndarray]:
        visible, completed = ((p > 0.5).view(np.uint8) for p in self.preset_.predict_proba(photo))
        return {"masks": visible, "completed": completed | visible}

    def _extras(self) -> list[str]:
        return ["completed"] if self.preset_.occlusion else []
