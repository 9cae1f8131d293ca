"""From photos of one kind of object to a model that cuts it out."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.modelfile import read_model, write_model
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Lazy, content, gather
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.rbm.arrays import State
from wrbmlib.segmenters.base import PhotoModel
from wrbmlib.settings import settings

_UNUSABLE = "Photos or masks that cannot be used"
_CLASSES = [BACKGROUND, "foreground"]


def _is_saved(backgrounds: Any) -> bool:
    return isinstance(backgrounds, str | Path) and Path(backgrounds).suffix == ".safetensors"


@settings
class ForegroundSegmenter(PhotoModel):
    """Separates one kind of object from its surroundings. ``PhotoModel`` describes the other settings.

    size: the side, in pixels, at which the model sees a photo. By default the ``paper`` preset
        takes 32, or less for smaller photos, and the ``default`` preset chooses it from the photos.
    occlusion: add a layer in front of the object, and so complete its hidden parts.
    """

    size: Annotated[int, Field(ge=4, le=1024)] | None = None
    occlusion: bool = False

    KIND: ClassVar[str] = "foreground"
    PRESETS: ClassVar = {
        "default": "wrbmlib.default.foreground:ObjectPreset",
        "paper": "wrbmlib.masked.preset:PixelForeground",
    }

    def fit(
        self, photos: Any, backgrounds: Any = None, masks: Any = None, mapper: Mapper | None = None
    ) -> Self:
        """Learn from photos with the object, and any photos without it or a file from ``save_background``.

        ``masks`` covers some of the photos: a folder, a mapping from photo index, or a sequence
        with ``None`` for the others. Non-zero is foreground. ``mapper`` can spread the ``default`` preset's
        feature extraction over a cluster.
        """
        preset = self._new_preset(occlusion=self.occlusion or None, size=self.size)
        if backgrounds is None and self.preset == "paper":
            raise InputError("The paper preset needs photos without the object; give --backgrounds.")
        (names, sources), mapper = gather(photos, without=[masks, backgrounds]), mapper or thread_map
        if len(names) < 2:
            raise InputError(
                "Training needs at least 2 photos of the object, and does well with a few hundred."
            )
        given = self._checked(Drawn(masks, names, _CLASSES, one_object=True), sources)
        if self.preset == "paper" and not self.size and "size" not in (self.options or {}):
            preset.size = self._small_size(sources, backgrounds, preset.size)
        if backgrounds is not None:
            self._give_background(preset, backgrounds, [photos, masks], sources, mapper)
        if self.preset == "paper":
            preset.fit(Lazy(as_photo, sources), {row: mask == 1 for row, mask in given.items()} or None)
        else:
            preset.fit_object(Lazy(as_photo, sources), given, mapper)
        return self._adopt(preset, _CLASSES.copy())

    def _small_size(self, sources: Sequence[Any], backgrounds: Any, usual: int) -> int:
        """That of a saved background. Otherwise small photos are not enlarged, which would add nothing."""
        if _is_saved(backgrounds):
            return int(self._read_background(Path(backgrounds))["image_shape"][0])
        side = 0
        for source in sources:
            if (side := max(side, *as_photo(source).shape[:2])) >= usual:
                return usual
        return side

    def _checked(self, given: Drawn, sources: Sequence[Any]) -> Drawn:
        shown, any_whole = given.shown(sources), False
        for row in shown:
            mask = given[row]
            any_whole |= UNLABELLED not in mask
            if self.preset == "paper" and np.mean(mask == UNLABELLED) > 0.5:
                given.problems.append(
                    f"{given.name(row)}: most of it is unlabelled (255); label the whole photo"
                )
            if (np.concatenate([mask[[0, -1]].ravel(), mask[:, [0, -1]].ravel()]) == 1).all():
                log.warning(
                    "%s marks its photo's whole border as object. The object must be white.", given.name(row)
                )
        if any_whole and len(seen := set().union(*shown.values())) == 1:
            given.problems.append(
                f"every mask is all {'background' if BACKGROUND in seen else 'object'}; "
                "draw the object white on black"
            )
        refuse(_UNUSABLE, list(dict.fromkeys(given.problems + unreadable(sources))))
        return given

    def _give_background(
        self,
        preset: Any,
        backgrounds: Any,
        without: list[Any],
        objects: Sequence[Any],
        mapper: Mapper = thread_map,
    ) -> None:
        """No photo of the object is a background, though it lies among them or has a copy there."""
        if _is_saved(backgrounds):
            preset.set_background(self._read_background(Path(backgrounds)))
            return
        sources = gather(backgrounds, without)[1]
        refuse(_UNUSABLE, unreadable(sources))
        known = set(map(content, objects))
        rows = [row for row, source in enumerate(sources) if not known or content(source) not in known]
        if not rows and preset is getattr(
            self, "preset_", None
        ):  # The backgrounds themselves are being segmented.
            rows = list(range(len(sources)))
        if not rows:
            raise InputError("Every background is also a photo of the object; give photos without it.")
        if len(rows) < len(sources):
            log.warning(
                "Left out %d backgrounds that are also photos of the object.", len(sources) - len(rows)
            )
        photos = Lazy(as_photo, Lazy(sources.__getitem__, rows))
        preset.fit_background(*[photos] if self.preset == "paper" else [photos, mapper])

    def _read_background(self, path: Path) -> State:
        header, state = read_model(path, BACKGROUND)
        if header["preset"] != self.preset:
            raise InputError(
                f"{path} is a background for the {header['preset']} preset, not the {self.preset} one."
            )
        if header["version"] == 1 and self.preset == "default":
            return resolve_name("wrbmlib.default.migration:upgraded_background")(state)
        return state

    def save_background(self, path: str | Path) -> None:
        """Write the background model alone, to serve other foregrounds."""
        check_is_fitted(self, "preset_")
        write_model(Path(path), {"kind": BACKGROUND, "preset": self.preset}, self.preset_.get_background())

    def set_background(self, backgrounds: Any, without: Any = None) -> Self:
        """Replace the background, from photos or a saved one. The training photos are not needed.

        ``without`` gives photos of the object, which are left out if they lie among the backgrounds.
        """
        check_is_fitted(self, "preset_")
        self._give_background(
            self.preset_, backgrounds, [without], [] if without is None else gather(without)[1]
        )
        return self._adopt(self.preset_, self.classes_)

    def predict_proba(self, photos: Any, completed: bool = False) -> Any:
        """Each pixel's probability of showing the object; if ``completed``, hidden parts count too."""
        return self._each(lambda photo, _: self.preset_.predict_proba(photo)[completed], photos, None)

    def _allowed(self, names: list[str], tags: Any, folder: Path | None) -> tuple[Sequence[None], list[str]]:
        if tags is not None:
            raise InputError("A foreground model has no tags to choose among; leave the tags out.")
        return [None] * len(names), []

    def _label_as_published(self, photo: np.ndarray, allowed: np.ndarray | None) -> Labelled:
        visible, completed = self.preset_.predict_proba(photo)
        mask, doubt = (visible > 0.5).view(np.uint8), float(np.minimum(visible, 1 - visible).mean())
        return Labelled(mask, doubt, completed=mask | (completed > 0.5))

    def _extras(self) -> list[str]:
        return ["completed"] if self.preset_.occlusion else []
