"""Files of format 1, which held two separate default models, as files of today's one."""

from typing import Any

import numpy as np

from wrbmlib.default.examples import Rows
from wrbmlib.default.familiar import Landmarks
from wrbmlib.default.foreground import with_background
from wrbmlib.default.labeller import LARGE
from wrbmlib.default.model import GatedWRBM
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.rbm.arrays import State, nest, unnest

_OBJECT_CENTRING = 0.3  # What format 1's foreground models and backgrounds took from their features.
_HIGHER = 0.14  # Label blocks are surer than the patchwise RBM was, so its usual threshold becomes a half.


def upgraded(header: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """A model's header and arrays. It reads only the backbone's last layer, as it always did."""
    old, n_labels = header["preset"], len(header["classes"])
    preset, state = (_tags if header["kind"] == "tag" else _object)(old, state)
    preset["features"]["backbone"] |= {"early_layers": []}
    state |= nest(features=nest(landmarks=Landmarks.none()._asdict())) | {
        "has_background": np.array(header["classes"][0] == BACKGROUND),
        "presence": np.zeros(0, np.float32),
        "sizes": np.full(n_labels, LARGE, np.float32),
        "tile": np.zeros(2, int),
        "quality": np.full(n_labels, np.nan, np.float32),
    }
    return header | {"preset": preset}, state


def _tags(old: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """The RBM is the same one."""
    features = {"backbone": old["features"]["backbone"], "centring": old["model"]["centring"]}
    model = {name: old["model"][name] for name in ("hidden_units", "temperature")}
    renamed = {name.replace("whitening", "layer0"): array for name, array in state.items()}
    return {"features": features, "model": model}, renamed


def _object(old: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """The label blocks learn from the patches that the model remembered. Its joint RBM completes shapes."""
    visible, share, weight = (state[f"memory.{name}"] for name in ("features", "target", "weight"))
    memory = Rows(visible, np.stack([1 - share, share], 1), weight, np.zeros(len(weight), int))
    background, width = unnest(state, "background") | {"backbone": state["backbone"]}, visible.shape[1]
    rows = with_background(memory, background["groups.features"], background["groups.area"])
    unchanged = {"mean": np.zeros(width, np.float32), "axes": np.eye(width, dtype=np.float32)}
    preset = {
        "features": {"backbone": old["backbone"], "centring": _OBJECT_CENTRING},
        "occlusion": old["occlusion"],
        "completion": {"cover": old["model"]["cover"]},
    }
    masked, unmasked = old["model"]["masked_threshold"], old["model"]["threshold"] + _HIGHER
    threshold = np.array(masked if state["n_masks"][0] else unmasked)
    return preset, {"threshold": threshold} | nest(
        features=nest(layer0=unchanged) | {"backbone": state["backbone"]},
        model=GatedWRBM(device="cpu").fit(*rows[:3]).get_state(),
        memory=memory._asdict(),
        background=upgraded_background(background),
        completion=unnest(state, "foreground"),
    )


def upgraded_background(state: State) -> State:
    """A saved background's groups, with their photo's mean put back."""
    features, area = state["groups.features"].astype(np.float32), state["groups.area"]
    features += _OBJECT_CENTRING / (1 - _OBJECT_CENTRING) * area[:, None] @ features
    layers: State = {"features": features[:, :, None].astype(np.float16), "early_layers": np.zeros(0)}
    return layers | {"area": area, "backbone": state["backbone"]}
