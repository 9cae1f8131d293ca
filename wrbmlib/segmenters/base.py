"""What ``Segmenter`` and ``ForegroundSegmenter`` share: presets, model files and output folders."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.modelfile import checksum, read_model, write_model
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.picture import side_by_side
from wrbmlib.files.results import Run, write_results
from wrbmlib.files.sources import folder_of, gather, is_one_photo
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, pick_device
from wrbmlib.scores import KNOWN, UNKNOWN
from wrbmlib.segmenters.nested import PREFIX, with_option
from wrbmlib.settings import Seed, Settings, settings

Task = tuple[np.ndarray, np.ndarray | None]
"""A photo, and the classes that it may get (``None`` for all)."""

UNREADABLE = "Missing or unreadable photos"
_MUCH_LARGER = 3.5  # Times the pixels; a mosaic of two by two is.


def _backbone(preset: Any) -> Any:
    """The preset's ``Backbone``, if it has one."""
    return preset.get_params().get(preset.ARGUMENTS.get("backbone"))


def _mapper(tiles: bool) -> Mapper:
    """A photo gets one thread, so it has the same answer alone and among others. Its tiles take the cores."""
    return map if tiles else thread_map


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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With ``deep``, also each setting of the preset, such as ``options__model__rare_boost``."""
        params = super().get_params(deep)
        with suppress(InputError, KeyError, TypeError):  # ``fit`` says what is wrong with them.
            inner = self._preset_of(self.options or {}).get_params() if deep else {}
            params |= {PREFIX + name: own for name, own in inner.items() if not isinstance(own, Settings)}
        return params

    def set_params(self, **params: Any) -> Self:
        """Takes the names that ``get_params`` gives. They take effect in the next ``fit``."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith(PREFIX)}
        options = super().set_params(**params).options
        for name, value in nested.items():
            options = with_option(options, name.split("__")[1:], value)
        if nested:
            self._preset_of(options)
        self.options = options
        return self

    def _preset_of(self, values: Mapping[str, Any]) -> Any:
        return resolve_name(self.PRESETS[self.preset]).from_settings(values, "options")

    def _build(self, values: Mapping[str, Any], saved: bool = False, **arguments: Any) -> Any:
        """The preset with these nested settings, overridden by the arguments that are not ``None``."""
        self.check_settings()
        pick_device(self.device)
        preset = self._preset_of(values)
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

    def _restore(self, header: dict[str, Any], state: State) -> Self:
        """The inverse of ``_contents``."""
        saved = state
        if header["version"] == 1 and self.preset == "default":
            self.options = None  # They had other names.
            header, state = resolve_name("wrbmlib.default.migration:upgraded")(header, state)
        return self._adopt(
            self._build(header["preset"], saved=True).set_state(state), header["classes"], saved
        )

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file."""
        write_model(Path(path), *self._contents())

    @classmethod
    def load(cls, path: str | Path, backbone: str | Path | None = None, device: str | None = None) -> Self:
        """Read a model that ``save`` wrote. ``backbone`` says where its backbone is on this machine."""
        header, state = read_model(Path(path), cls.KIND)
        model = cls.from_settings(header["settings"])
        model.backbone, model.device = backbone, device
        return model._restore(header, state)

    @abstractmethod
    def _allowed(
        self, names: list[str], tags: Any, folder: Path | None
    ) -> tuple[Sequence[np.ndarray | None], list[str]]:
        """The classes that each photo may get (``None`` for all), and listed photos that are missing."""

    @abstractmethod
    def _label_as_published(self, photo: np.ndarray, allowed: np.ndarray | None) -> Labelled:
        """What the ``paper`` preset says about one photo."""

    def _label(self, tiles: bool, photo: np.ndarray, allowed: np.ndarray | None) -> Labelled:
        if self.preset == "paper":
            return self._label_as_published(photo, allowed)
        if tiles:
            return self.preset_.tiled(photo, allowed)
        return self.preset_.assess(photo, self.preset_.describe(photo), allowed)

    def _extras(self) -> list[str]:
        """The kinds of files that only this model's results have."""
        return []

    def _tasks(self, photos: Any, tags: Any, tiles: bool = False) -> tuple[dict[str, Any], Iterator[Task]]:
        """Check the input now, and read one photo at a time later. Also gives the sources by name."""
        check_is_fitted(self, "preset_")
        if tiles and (self.preset == "paper" or self._extras()):
            raise InputError("Tiles need a model of the default preset, trained without --occlusion.")
        names, sources = gather(photos)
        allowed, missing = self._allowed(
            names,
            [tags] if is_one_photo(photos) and isinstance(tags, list | set | tuple) else tags,
            folder_of(photos),
        )
        refuse(UNREADABLE, missing + (unreadable(sources) if len(sources) > 1 else []))

        def tasks() -> Iterator[Task]:
            usual, shrunk = 0 if self._extras() else np.prod(getattr(self.preset_, "tile_", 0)), 0
            for photo, own in zip(map(as_photo, sources), allowed, strict=True):
                shrunk += 0 < _MUCH_LARGER * usual < photo[..., 0].size
                yield photo, own
            if shrunk and not tiles:
                log.warning(
                    "%d photos are much larger than the training photos, and were shrunk. If things in them "
                    "have the same size in pixels as in training, use --tiles.",
                    shrunk,
                )

        return dict(zip(names, sources if isinstance(sources, list) else repeat(None), strict=False)), tasks()

    def _each(self, work: Callable[..., Any], photos: Any, tags: Any, tiles: bool = False) -> Any:
        """``work(photo, allowed)`` for each photo, or for the one."""
        sources, tasks = self._tasks(photos, tags, tiles)
        results = _mapper(tiles)(lambda task: work(*task), tasks)
        found = list(progress(results, "Segmenting", len(sources)))
        return found[0] if is_one_photo(photos) else found

    def predict(self, photos: Any, tags: Any = None, tiles: bool = False) -> Any:
        """A mask of indices into ``classes_`` for each photo, at its upright size; for one photo, its mask.

        With ``tags``, a photo is labelled only with its own tags and the background. With ``tiles``, it is
        seen piece by piece, at the scale of the training photos.
        """
        return self._each(lambda *task: self._label(tiles, *task).mask, photos, tags, tiles)

    def show(self, photo: Any, tags: Any = None, tiles: bool = False) -> Image.Image:
        """A picture of one photo beside its mask, with a legend. A notebook shows it as a cell's value."""
        if not is_one_photo(photo):
            raise InputError("show takes one photo: an existing file, a Pillow image or an array.")
        return self._each(
            lambda own, allowed: side_by_side(own, self._label(tiles, own, allowed), self.classes_),
            photo,
            tags,
            tiles,
        )

    def segment(
        self,
        photos: Any,
        out: str | Path,
        tags: Any = None,
        cutouts: bool = False,
        tiles: bool = False,
        export: str | Sequence[str] = (),
        mapper: Mapper | None = None,
    ) -> None:
        """Write masks, ``photos.csv`` and ``index.html`` into a folder, with a photo on each core in memory.

        export: any of ``coco``, ``yolo`` and ``cvat``.
        mapper: can spread the photos over a cluster.
        """
        sources, tasks = self._tasks(photos, tags, tiles)
        if cutouts and self.classes_[0] != BACKGROUND:
            raise InputError("Cut-outs need a background to remove, and this model was trained without one.")
        protocol, extras = UNKNOWN if tags is None else KNOWN, self._extras() + ["cutouts"] * cutouts
        run = Run(self._identity, self.classes_, protocol, partial(self._label, tiles), extras)
        exports = [export] if isinstance(export, str) else export or ()
        entries = write_results(Path(out), run, sources, tasks, exports, mapper or _mapper(tiles))
        if kept := sum("corrected" in entry for entry in entries.values()):
            log.info("Kept %d masks that were edited. Delete one to have it made anew.", kept)
        if strange := sum(entry["unfamiliar"] for entry in entries.values()):
            log.warning(
                "%d photos are unlike those that the model learnt from; do not trust their masks.", strange
            )
        log.info("Labelled %d photos (%s). Open %s", len(sources), protocol, Path(out, "index.html"))
