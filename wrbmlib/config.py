"""The sections of ``params.yaml``, so that the whole file can be checked before any stage works."""

from wrbmlib.base import Settings
from wrbmlib.cluster import Cluster
from wrbmlib.errors import InputError, refuse
from wrbmlib.experiments import masked_faces, masked_toys
from wrbmlib.experiments.foreground_faces import MaskCurve
from wrbmlib.experiments.foreground_objects import ClassByClass
from wrbmlib.experiments.noise import AuditTrial, Sweep
from wrbmlib.experiments.own import OwnPhotos
from wrbmlib.experiments.scoring import Scoring
from wrbmlib.presets.default import DefaultPreset
from wrbmlib.presets.layers import FeatureForeground
from wrbmlib.presets.paper import PaperPreset
from wrbmlib.stage import read_params

SECTIONS: dict[str, type[Settings]] = {
    "scoring": Scoring,
    "cluster": Cluster,
    "paper": PaperPreset,
    "default": DefaultPreset,
    "noise": Sweep,
    "audit": AuditTrial,
    "own": OwnPhotos,
    "masked_toys": masked_toys.ToyExperiment,
    "masked_recognition": masked_toys.Recognition,
    "masked_occlusion": masked_toys.Occlusion,
    "masked_faces": masked_faces.FaceExperiment,
    "masked_matching": masked_faces.Matching,
    "foreground": FeatureForeground,
    "foreground_faces": MaskCurve,
    "foreground_objects": ClassByClass,
}


def check_params() -> None:
    """Name every unknown key and impossible value, of the full run and of the demo."""
    problems: list[str] = []
    for run in ("full", "demo"):
        for section, values in read_params(run).items():
            try:
                if section not in SECTIONS:
                    raise InputError(f"{section}: no such section; there are {', '.join(SECTIONS)} and demo")
                SECTIONS[section].from_settings(values, section)
            except InputError as error:
                new = [line for line in str(error).splitlines() if line not in problems]
                problems += new if run == "full" else [f"demo.{line}" for line in new]
    refuse("Problems in params.yaml", problems)
