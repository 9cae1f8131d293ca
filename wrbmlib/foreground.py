"""From photos of one kind of object, and photos without it, to a model that cuts it out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from wrbmlib.base import State, settings
from wrbmlib.errors import InputError, refuse
from wrbmlib.files.masks import BACKGROUND, find_masks, read_foreground
from wrbmlib.files.modelfile import read_model, write_model
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Lazy, gather, is_one_photo
from wrbmlib.photomodel import PhotoModel
from wrbmlib.presets.layers import FeatureForeground
from wrbmlib.presets.pixels import PixelForeground


class _Masks(Mapping[int, np.ndarray]):
    """Boolean masks by photo index. Files are read when asked for."""

    def __init__(self, sources: Mapping[int, Any]) -> None:
        self.sources = sources

    def __getitem__(self, index: int) -> np.ndarray:
        source = self.sources[index]
        return read_foreground(Path(source)) if isinstance(source, str | Path) else np.asarray(source) != 0

    def __iter__(self) -> Any:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


def _given_masks(masks: Any, names: list[str], sources: Sequence[Any]) -> tuple[_Masks, list[str]]:
    """The masks, and a line for each that has no photo or not its photo's size."""
    problems: list[str] = []
    if isinstance(masks, str | Path):
        files, problems = find_masks(Path(masks), names)
        masks = {index: files[name] for index, name in enumerate(names) if name in files}
    elif not isinstance(masks, Mapping):
        masks = {index: mask for index, mask in enumerate(() if masks is None else masks) if mask is not None}
    given = _Masks(masks)
    for index, source in masks.items():
        name = source if isinstance(source, str | Path) else f"mask {index!r}"
        try:
            if index not in range(len(names)):
                raise InputError(f"{name}: no such photo")
            if (found := given[index].shape) != (wanted := as_photo(sources[index]).shape[:2]):
                raise InputError(f"{name}: its (height, width) is {found}, but {names[index]} has {wanted}")
        except InputError as error:
            problems.append(str(error))
    return given, problems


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
    PRESETS: ClassVar[dict[str, Any]] = {"default": FeatureForeground, "paper": PixelForeground}

    def fit(self, photos: Any, backgrounds: Any, masks: Any = None) -> Self:
        """Learn from photos with the object, and photos without it or a file from ``save_background``.

        ``masks`` covers some of the photos: a folder, a mapping from photo index, or a sequence
        with ``None`` for the others. Non-zero is foreground.
        """
        patches = self.size and max(2, round(self.size / 14)) ** 2
        preset = self._new_preset(
            size=self.size, occlusion=self.occlusion or None, min_patches=patches, max_patches=patches
        )
        names, sources = gather(photos, without=[masks, backgrounds])
        if len(names) < 2:
            raise InputError(
                "Training needs at least 2 photos of the object, and does well with a few hundred."
            )
        given, problems = _given_masks(masks, names, sources)
        self._give_background(preset, backgrounds, problems + unreadable(sources))
        return self._adopt(preset.fit(Lazy(as_photo, sources), given or None), [BACKGROUND, "foreground"])

    def _give_background(self, preset: Any, backgrounds: Any, problems: list[str]) -> None:
        saved = isinstance(backgrounds, str | Path) and Path(backgrounds).suffix == ".safetensors"
        sources = [] if saved else gather(backgrounds)[1]
        refuse("Photos or masks that cannot be used", list(dict.fromkeys(problems + unreadable(sources))))
        if saved:
            preset.set_background(self._read_background(Path(backgrounds)))
        else:
            preset.fit_background(Lazy(as_photo, sources))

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

    def set_background(self, backgrounds: Any) -> Self:
        """Replace the background model, from photos or a saved one, without retraining the foreground."""
        check_is_fitted(self, "preset_")
        self._give_background(self.preset_, backgrounds, [])
        return self

    def predict_proba(self, photos: Any, completed: bool = False) -> Any:
        """Each pixel's probability of showing the object; if ``completed``, hidden parts count too."""
        check_is_fitted(self, "preset_")
        maps = [self.preset_.predict_proba(as_photo(source))[completed] for source in gather(photos)[1]]
        return maps[0] if is_one_photo(photos) else maps

    def _allowed(self, names: list[str], tags: Any) -> tuple[Sequence[None], list[str]]:
        if tags is not None:
            raise InputError("A foreground model has no tags to choose among; leave the tags out.")
        return [None] * len(names), []

    def _masks(self, photo: np.ndarray, allowed: np.ndarray | None) -> dict[str, np.ndarray]:
        visible, completed = ((p > 0.5).view(np.uint8) for p in self.preset_.predict_proba(photo))
        return {"masks": visible, "completed": completed | visible}

    def _extras(self) -> list[str]:
        return ["completed"] if self.preset_.occlusion else []
