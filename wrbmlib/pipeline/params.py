"""The sections of ``params.yaml``, which explains each setting. All are checked before a stage works."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, dataclass_transform

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from ruamel.yaml import YAML, YAMLError

from wrbmlib.cluster import Cluster
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.table import DATASETS
from wrbmlib.default.preset import DefaultPreset
from wrbmlib.errors import InputError, refuse
from wrbmlib.masked.preset import PixelForeground
from wrbmlib.masked.shape import ShapeModel
from wrbmlib.pipeline.checkpoints import fit_or_resume
from wrbmlib.pipeline.places import project_root
from wrbmlib.settings import Fraction, Settings
from wrbmlib.wrbm.preset import PaperPreset

Percent = Annotated[int, Field(ge=1, le=100)]


@dataclass_transform(kw_only_default=True)
def section(cls: Any) -> Any:
    """Like ``settings``, for settings whose values stand only in ``params.yaml``."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


@section
class Scoring(Settings):
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = field(default_factory=lambda: [0, 1, 2])
    split: Literal["validation", "test"] = "test"

    @property
    def fewer_seeds(self) -> list[int]:
        """The first two, for slow studies that give no headline."""
        return self.seeds[:2]

    def choose(self, data: Dataset, every: int = 5) -> Dataset:
        """The dataset with the chosen photos as its test photos."""
        return data.validation(every) if self.split == "validation" else data


@section
class Sweep(Settings):
    percents: list[Percent]
    false_tags: list[PositiveInt]
    repeats: PositiveInt
    dropped: list[Percent]
    paired_percents: list[Percent]
    paired_false_tags: list[PositiveInt]
    default_repeats: PositiveInt
    schedule: PositiveFloat


@section
class FairTrial(Settings):
    rates: list[PositiveFloat]
    alphas: list[PositiveFloat]
    betas: list[NonNegativeFloat]
    passes: PositiveFloat


@section
class AuditTrial(Settings):
    percent: Percent
    repeats: PositiveInt


@section
class Labels(Settings):
    datasets: list[str]
    photos: PositiveInt
    dab_radius: PositiveFloat
    forest_side: PositiveInt
    mosaic: PositiveInt


@section
class CueFit(Settings):
    datasets: Annotated[list[str], Field(min_length=2)]
    most_photos: PositiveInt
    fitted_photos: PositiveInt
    steps: PositiveInt


@section
class Doubt(Settings):
    datasets: list[str]
    faces: Literal["lfw", "cartoons"]
    n_faces: PositiveInt


@section
class ReviewTrial(Settings):
    datasets: list[str]
    photos: PositiveInt
    between: PositiveInt
    strokes: PositiveInt


@section
class Control(Settings):
    linear: dict[str, list[float]]
    background_bias: list[float]


@section
class OwnPhotos(Settings):
    folder: str
    photos: str = "photos"
    tags: str = "tags.csv"
    strokes: str = "strokes"
    masks: str | None = None
    background: bool = True
    preset: Literal["default", "paper"] = "default"
    foreground: str | None = None


@section
class MaskedTrial(Scoring):
    backgrounds: str
    sample_steps: PositiveInt
    checkpoint_seconds: NonNegativeFloat
    preset: PixelForeground

    def fitted(
        self,
        seed: int,
        images: np.ndarray,
        backgrounds: Sequence[np.ndarray],
        occlusion: bool = False,
        **model: Any,
    ) -> tuple[PixelForeground, np.ndarray]:
        """The preset after ``fit_or_resume``, with these changes to its ``MaskedRBM``, and the history."""
        preset = self.preset.changed(
            random_state=seed, occlusion=occlusion, verbose=False, model=self.preset.model | model
        )
        return preset, fit_or_resume(preset, images, backgrounds, self.checkpoint_seconds)


@section
class MaskedToys(MaskedTrial):
    n_backgrounds: PositiveInt
    n_train: PositiveInt
    n_test: PositiveInt


@section
class Recognition(Settings):
    sizes: list[PositiveInt]
    draws: PositiveInt


@section
class ShapeTrial(Scoring):
    faces: Literal["lfw", "cartoons"]
    size: PositiveInt
    model: ShapeModel


@section
class Claims(Settings):
    outliers: list[Annotated[float, Field(ge=0, lt=1)]]
    persistent_rates: list[PositiveFloat]
    longer: PositiveInt


@section
class MaskedFaces(MaskedTrial):
    faces: Literal["lfw", "cartoons"]


@section
class Matching(Settings):
    n_faces: PositiveInt
    draws: PositiveInt


@section
class MaskCurve(Scoring):
    faces: Literal["lfw", "cartoons"]
    n_train: PositiveInt
    n_scored: PositiveInt
    n_masks: list[NonNegativeInt]
    linear_c: PositiveFloat


@section
class ClassByClass(Scoring):
    box_side: Fraction
    centre_weight: float
    saliency_margin: float


SECTIONS: dict[str, type[Settings]] = {
    "scoring": Scoring,
    "cluster": Cluster,
    "paper": PaperPreset,
    "default": DefaultPreset,
    "control": Control,
    "labels": Labels,
    "cues": CueFit,
    "doubt": Doubt,
    "review": ReviewTrial,
    "noise": Sweep,
    "fair": FairTrial,
    "audit": AuditTrial,
    "own": OwnPhotos,
    "masked_toys": MaskedToys,
    "masked_recognition": Recognition,
    "masked_shapes": ShapeTrial,
    "masked_claims": Claims,
    "masked_faces": MaskedFaces,
    "masked_matching": Matching,
    "foreground_faces": MaskCurve,
    "foreground_objects": ClassByClass,
}


def _overlaid(base: Any, changes: Any) -> Any:
    """``base`` with nested ``changes`` laid over it."""
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in changes.items()}}


def read_params(run: str) -> dict[str, Any]:
    """``params.yaml`` for a run. It is read as YAML 1.2, as DVC does, so ``1e-5`` is a number."""
    if run not in ("demo", "full"):
        raise InputError(f"run is 'demo' or 'full', not {run!r}.")
    try:
        values = YAML(typ="safe", pure=True).load(project_root() / "params.yaml")
    except YAMLError as error:
        raise InputError(f"params.yaml is not valid YAML: {error}") from None
    demo = values.pop("demo", {})
    return _overlaid(values, demo) if run == "demo" else values


def check_params() -> None:
    """Name every unknown key and impossible value, of the full run and of the demo."""
    problems: list[str] = []
    for run in ("full", "demo"):
        sections = read_params(run)
        for key in ("datasets", "compared"):
            unknown = [name for name in sections.pop(key, []) if name not in DATASETS and run == "full"]
            problems += [f"{key}: {name!r} is not in wrbmlib/datasets/table.py" for name in unknown]
        for name, values in sections.items():
            try:
                if name not in SECTIONS:
                    raise InputError(f"{name}: no such section; there are {', '.join(SECTIONS)} and demo")
                SECTIONS[name].from_settings(values, name)
            except InputError as error:
                new = [line for line in str(error).splitlines() if line not in problems]
                problems += new if run == "full" else [f"demo.{line}" for line in new]
    refuse("Problems in params.yaml", problems)
