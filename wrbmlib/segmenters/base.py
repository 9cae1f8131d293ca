"""What ``Segmenter`` and ``ForegroundSegmenter`` share: presets, model files and output folders."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.modelfile import checksum, read_model, write_model
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.results import write_results
from wrbmlib.files.sources import folder_of, gather, is_one_photo
from wrbmlib.rbm.arrays import State, pick_device
from wrbmlib.scores import KNOWN, UNKNOWN
from wrbmlib.settings import Seed, Settings, settings

UNREADABLE = "Missing or unreadable photos"
_MUCH_LARGER = 3.5  # Times the pixels; a mosaic of two by two is.


def _backbone(preset: Any) -> Any:
    """The preset's ``Backbone``, if it has one."""
    return preset.get_params().get(preset.ARGUMENTS.get("backbone"))


@settings
class PhotoModel(Settings, ABC):
    """Photos may be a folder, one photo, or a sequence of paths, Pillow images, arrays or tensors.

    preset: ``default`` is the best that we have. ``paper`` is the published method, and needs no download.
    backbone: a folder or hub name to take DINOv2 from.
    options: nested settings of the preset, as in ``params.yaml``. The other arguments override them.
    device: by default a CUDA GPU if there is one.
    """

    preset: Literal["default", "paper"] = "default"
    backbone: str | Path | None = None
    options: dict[str, Any] | None = None
    random_state: Seed = 0
    device: str | None = None

    KIND: ClassVar[str]
    PRESETS: ClassVar[dict[str, str]]
    """Each preset's class, imported when it is used. Its ``ARGUMENTS`` say which setting an argument sets."""
    _TRAINING_ONLY: ClassVar[tuple[str, ...]] = ("backbone", "device")

    def _build(self, values: Mapping[str, Any], saved: bool = False, **arguments: Any) -> Any:
        """The preset with these nested settings, overridden by the arguments that are not ``None``."""
        self.check_settings()
        pick_device(self.device)
        preset = resolve_name(self.PRESETS[self.preset]).from_settings(values, "options")
        for name, value in (arguments | {"device": self.device}).items():
            if value is not None:
                preset.set_params(**{preset.ARGUMENTS[name]: value})
        if self.backbone and (network := _backbone(preset)):
            # A folder goes by its full path, so that a model finds it from anywhere.
            name = str(Path(self.backbone).resolve() if Path(self.backbone).is_dir() else self.backbone)
            if saved and name != network.name:
                network.revision = None  # A saved commit belongs to the hub name that it was saved with.
            network.name = name
        elif self.backbone:
            log.warning("The %s preset has no backbone, so %s is not used.", self.preset, self.backbone)
        return preset

    def _new_preset(self, **arguments: Any) -> Any:
        return self._build(self.options or {}, random_state=self.random_state, **arguments)

    def _adopt(self, preset: Any, classes: list[str], state: State | None = None) -> Self:
        """``state`` is that of a model's file. Result folders know a model by its hash, in every release."""
        self.preset_, self.classes_ = preset, classes
        vars(preset).pop("lessons_", None)  # The training patches, which are large.
        self._identity = fingerprint(checksum({}, state or preset.get_state()), classes)
        return self

    @property
    def quality_(self) -> pd.Series:
        """Each class's estimated IoU in percent; docs/default.md has the method. NaN if it is unknown."""
        return pd.Series(getattr(self.preset_, "quality_", np.nan), self.classes_)

    def _contents(self) -> tuple[dict[str, Any], State]:
        check_is_fitted(self, "preset_")
        preset = clone(self.preset_).set_params(**{self.preset_.ARGUMENTS["device"]: None})
        if network := _backbone(preset):
            network.revision = network.commit()
        own = {key: value for key, value in self.to_settings().items() if key not in self._TRAINING_ONLY}
        header = {
            "kind": self.KIND,
            "settings": own,
            "preset": preset.to_settings(),
            "classes": self.classes_,
        }
        return header, self.preset_.get_state()

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file."""
        write_model(Path(path), *self._contents())

    @classmethod
    def load(cls, path: str | Path, backbone: str | Path | None = None, device: str | None = None) -> Self:
        """Read a model that ``save`` wrote. ``backbone`` says where its backbone is on this machine."""
        header, saved = read_model(Path(path), cls.KIND)
        state = saved
        if header["version"] == 1 and header["settings"]["preset"] == "default":
            header, state = resolve_name("wrbmlib.default.migration:upgraded")(header, state)
        model = cls.from_settings(header["settings"]).set_params(backbone=backbone, device=device)
        preset = model._build(header["preset"], saved=True).set_state(state)
        return model._adopt(preset, header["classes"], saved)

    @abstractmethod
    def _allowed(
        self, names: list[str], tags: Any, folder: Path | None
    ) -> tuple[Sequence[np.ndarray | None], list[str]]:
        """The classes that each photo may get (``None`` for all), and listed photos that are missing."""

    @abstractmethod
    def _masks(self, photo: np.ndarray, allowed: np.ndarray | None) -> dict[str, np.ndarray]:
        """One photo's masks, by the folder that they are written to."""

    def _extras(self) -> list[str]:
        """Those folders, other than ``masks``."""
        return []

    def _stream(
        self, photos: Any, tags: Any, tiles: bool
    ) -> tuple[dict[str, Path | None], Iterator[tuple[np.ndarray, Mapping[str, np.ndarray]]]]:
        """Check the input now, and label one photo at a time later."""
        check_is_fitted(self, "preset_")
        if tiles and (self.preset == "paper" or self._extras()):
            raise InputError("Tiles need a model of the default preset, trained without --occlusion.")
        names, sources = gather(photos)
        allowed, missing = self._allowed(
            names,
            [tags] if is_one_photo(photos) and isinstance(tags, list | set | tuple) else tags,
            folder_of(photos),
        )
        refuse(UNREADABLE, missing + unreadable(sources))

        def results() -> Iterator[tuple[np.ndarray, Mapping[str, np.ndarray]]]:
            usual, shrunk = 0 if self._extras() else np.prod(getattr(self.preset_, "tile_", 0)), 0
            for source, own in zip(tqdm(sources, "Segmenting", leave=False, delay=1), allowed, strict=True):
                photo = as_photo(source)
                shrunk += 0 < _MUCH_LARGER * usual < photo[..., 0].size
                yield photo, {"masks": self.preset_.tiled(photo, own)} if tiles else self._masks(photo, own)
            if shrunk and not tiles:
                log.warning(
                    "%d photos are much larger than the training photos, and were shrunk. If things in them "
                    "have the same size in pixels as in training, use --tiles.",
                    shrunk,
                )

        paths = sources if isinstance(sources, list) else [None] * len(names)
        return {n: p if isinstance(p, Path) else None for n, p in zip(names, paths, strict=True)}, results()

    def predict(self, photos: Any, tags: Any = None, tiles: bool = False) -> Any:
        """A mask of indices into ``classes_`` for each photo, at its upright size; for one photo, its mask.

        With ``tags``, a photo is labelled only with its own tags and the background. With ``tiles``, it is
        seen piece by piece, at the scale of the training photos.
        """
        masks = [masks["masks"] for _, masks in self._stream(photos, tags, tiles)[1]]
        return masks[0] if is_one_photo(photos) else masks

    def segment(
        self, photos: Any, out: str | Path, tags: Any = None, cutouts: bool = False, tiles: bool = False
    ) -> None:
        """Write ``masks/``, ``classes.txt`` and ``index.html`` into a folder, keeping one photo in memory."""
        names, results = self._stream(photos, tags, tiles)
        if cutouts and self.classes_[0] != BACKGROUND:
            raise InputError("Cut-outs need a background to remove, and this model was trained without one.")
        protocol = UNKNOWN if tags is None else KNOWN
        extras = self._extras() + ["cutouts"] * cutouts
        write_results(Path(out), names, results, self.classes_, self._identity, protocol, extras)
        log.info("Labelled %d photos (%s). Open %s", len(names), protocol, Path(out, "index.html"))
