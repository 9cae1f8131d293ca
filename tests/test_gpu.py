"""The same code on a CUDA GPU gives the CPU's results, and its models load on a CPU."""

import numpy as np
import pytest
import torch

from wrbmlib import BernoulliRBM, BetaRBM, ForegroundSegmenter, GaussianRBM, Segmenter
from wrbmlib.datasets.scenes import scenes
from wrbmlib.default.backbone import Backbone
from wrbmlib.scores import confusion, summarise

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, BetaRBM])
def test_rbms(kind):
    X = np.random.default_rng(0).random((200, 12))
    gpu = kind(n_components=8, n_iter=2, random_state=0).fit(X)
    assert gpu.machine_.weights.is_cuda
    np.testing.assert_allclose(
        kind(device="cpu").set_state(gpu.get_state()).transform(X), gpu.transform(X), atol=1e-4
    )


def test_backbone(backbone):
    network, photo = Backbone(backbone, rounded=False), scenes(1, 1).test.photos[0]
    cpu, gpu = (network.describe(photo, device).features for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=0.05)


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_segmenter(preset, backbone, tmp_path):
    data = scenes(60, 10)
    tags = [np.compress(own, data.classes).tolist() for own in data.train.tags]
    order = np.argsort(data.classes).astype(np.uint8)
    masks = {}
    for device in ("cpu", "cuda"):
        model = Segmenter(preset, backbone, device=device, background=False).fit(data.train.photos, tags)
        masks[device] = np.array(model.predict(data.test.photos))
    cpu, gpu = (
        summarise(confusion(data.test.masks, order[own], 9))["pixel accuracy"] for own in masks.values()
    )
    assert gpu == pytest.approx(cpu, abs=5) and gpu > 70
    model.save(tmp_path / "m.safetensors")
    loaded = Segmenter.load(tmp_path / "m.safetensors", device="cpu")
    assert np.mean(loaded.predict(data.test.photos) == masks["cuda"]) > 0.999


@pytest.mark.parametrize(("preset", "size"), [("paper", 12), ("default", 140)])
def test_foreground_segmenter(preset, size, backbone, tmp_path):
    backgrounds = np.random.default_rng(0).integers(30, 90, (24, 48, 48, 3), np.uint8)
    photos, truth = backgrounds[::-1].copy(), np.zeros((48, 48), bool)
    truth[12:36, 12:36] = True
    photos[:, truth] = 240, 200, 90
    model = ForegroundSegmenter(preset, backbone, device="cuda", size=size, occlusion=True)
    model.fit(photos, backgrounds, {0: truth}).save(tmp_path / "m.safetensors")
    for each in (model, ForegroundSegmenter.load(tmp_path / "m.safetensors", device="cpu")):
        assert np.mean(each.predict(photos[1]) == truth) > 0.9
