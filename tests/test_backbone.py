"""Loading the backbone, and telling one from another."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from scipy.stats import zscore

from wrbmlib import InputError, Segmenter
from wrbmlib.datasets.scenes import scenes
from wrbmlib.default import backbone as module
from wrbmlib.default import network
from wrbmlib.default.arithmetic import Arithmetic
from wrbmlib.default.backbone import Backbone

PHOTOS = list(scenes(3, 1).train.photos)


def saved_again(backbone, folder, rename=str):
    weights = shutil.copytree(backbone, folder) / "model.safetensors"
    arrays = {rename(name): array.copy() for name, array in load_file(weights).items()}
    save_file(arrays, weights, {"format": "pt", "note": "a copy"})
    return str(folder)


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("family", ["dinov2", "dinov2_with_registers"])
def test_our_network_agrees_with_that_of_transformers(tmp_path, family, gated, rounded):
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3, "patch_size": 8}
    config = AutoConfig.for_model(family, use_swiglu_ffn=gated, qkv_bias=not gated, image_size=40, **sizes)
    theirs = AutoModel.from_config(config, attn_implementation="eager").eval().requires_grad_(False)
    for parameter in theirs.parameters():  # No scale stays 1, and no bias 0.
        parameter += 0.1 * torch.randn_like(parameter)
    theirs.save_pretrained(tmp_path)
    photo = PHOTOS[0][:24, :56]
    pixels = torch.tensor((photo / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).permute(2, 0, 1)
    wanted = theirs(pixels[None].float(), output_attentions=True, output_hidden_states=True)
    ours = Backbone(str(tmp_path), min_patches=1, early_layers=[0.5], rounded=rounded).describe(photo, "cpu")
    attention = wanted.attentions[-1][0, :, 0, -21:].T
    pairs = [
        (ours.features[:, :, 0], zscore(wanted.hidden_states[1][0, -21:], 1)),
        (ours.features[:, :, 1], wanted.last_hidden_state[0, -21:]),
        (ours.summary, wanted.last_hidden_state[0, 0]),
        (ours.attention, (attention / attention.mean(0)).mean(1)),
    ]
    for own, right in pairs:
        np.testing.assert_allclose(own.ravel(), np.ravel(right), atol=0.1 if rounded else 0.003)


@pytest.mark.skipif(not Arithmetic.fastest(torch.device("cpu")).steps, reason="needs AVX2")
@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_eight_bit_sums_do_not_overflow(instructions):
    code = """
import torch
from wrbmlib.default.arithmetic import Arithmetic
x, weight = torch.ones(3, 256) * torch.tensor([[1e-3], [1], [1e4]]), torch.ones(2, 256)
x[:, 0], weight[1] = 0, -1
linear = Arithmetic.fastest(torch.device("cpu")).linear(weight, torch.zeros(2))
torch.testing.assert_close(linear(x), x @ weight.T, rtol=.01, atol=0)
"""
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}, check=True
    )


@pytest.mark.skipif(not Arithmetic.fastest(torch.device("cpu")).steps, reason="needs AVX2")
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 70), st.integers(-3, 3), st.integers(-50, 50), st.integers(0, 99))
def test_rounded_products_are_near_the_exact_ones(tokens, power, shift, seed):
    random = torch.manual_seed(seed)
    query, key, value = torch.randn(3, 2, tokens, 16, generator=random)
    rounded = Arithmetic.fastest(torch.device("cpu"))._replace(bfloat16=True)
    wanted = (query.double() @ (key.double() + shift).mT).softmax(2) @ value.double()
    assert (rounded.attend(query, key + shift, value) - wanted).abs().max() < 0.1
    rows = (query[0] + shift) * 10.0**power  # All negative, all positive, or mixed.
    error = rounded.linear(torch.eye(16), torch.zeros(16))(rows) - rows
    assert (error.abs().amax(1) <= (rows.amax(1) - rows.amin(1)) / 240).all()


def test_a_model_of_one_arithmetic_works_with_another(backbone):
    data = scenes(4, 2, background=True, height=60)
    model = Segmenter(backbone=backbone).fit(
        data.train.photos, masks=data.train.masks, mask_classes=data.classes
    )
    rounded = model.predict(data.test.photos)
    model.preset_.features.backbone.rounded = False
    assert np.mean(np.equal(model.predict(data.test.photos), rounded)) > 0.99


def test_training_again_with_more_photos_on_several_threads(backbone, collection, tmp_path):
    """The first photo is cached, so that the threads all come to load the network, in a new process."""
    lines = (collection / "tags.csv").read_text().splitlines(keepends=True)
    code = "import sys, torch, wrbmlib.cli; torch.set_num_threads(4); sys.exit(wrbmlib.cli.main())"
    environment = os.environ | {"WRBM_CACHE": str(tmp_path), "PYTHONIOENCODING": "cp1252"}
    for count in (3, 12):
        (tmp_path / "tags.csv").write_text("".join(lines[:count]) + "0000.png,猫\n", "utf-8")
        options = [
            "--tags",
            tmp_path / "tags.csv",
            "--backbone",
            backbone,
            "--out",
            tmp_path / "m.safetensors",
        ]
        command = [sys.executable, "-c", code, "train", collection / "photos", *options]
        assert b"\\u732b" in subprocess.check_output(command, env=environment)
    assert (tmp_path / "m.tag-report.csv").read_text("utf-8").count("猫") == 11


@pytest.mark.parametrize("part", ["encoder", "layernorm"])
def test_weights_under_other_names_are_refused(backbone, tmp_path, part):
    Backbone(backbone).describe(PHOTOS[0])
    renamed = saved_again(backbone, tmp_path / "renamed", lambda name: name.replace(part, "blocks"))
    with pytest.raises(InputError, match="names of .* do not match"):
        Backbone(renamed).describe(PHOTOS[0])


def test_the_same_weights_serve_under_another_hub_name(backbone, tmp_path, monkeypatch):
    hub = {"one/net": saved_again(backbone, tmp_path / "commit1"), "two/net": backbone}

    def download(name, file, revision):
        if revision not in (None, Path(hub[name]).name):
            raise OSError("no such revision")
        return Path(hub[name], file)

    monkeypatch.setattr(module, "hf_hub_download", download)
    model = Segmenter(backbone="one/net", options={"model": {"n_updates": 5}}).fit(PHOTOS, ["a", "a;b", "a"])
    model.save(tmp_path / "m.safetensors")
    loaded = Segmenter.load(tmp_path / "m.safetensors", "two/net")
    assert np.array_equal(loaded.predict(PHOTOS), model.predict(PHOTOS))


def test_a_deeper_network_with_registers_and_another_patch_size(tmp_path):
    from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

    torch.manual_seed(0)
    config = Dinov2WithRegistersConfig(
        hidden_size=24, num_hidden_layers=3, num_attention_heads=2, patch_size=8
    )
    Dinov2WithRegistersModel(config).save_pretrained(tmp_path)
    patches = Backbone(str(tmp_path), min_patches=1).describe(np.zeros((40, 72, 3), np.uint8))
    assert patches.features.shape == (5, 9, 3, 24) and patches.attention.shape == (5, 9)
    data = scenes(4, 1, background=True, height=60).train
    model = Segmenter(backbone=tmp_path).fit(data.photos, masks=data.masks, mask_classes=data.classes)
    names = np.take(model.classes_, model.predict(data.photos))
    assert np.mean(names == np.take(data.classes, data.masks)) > 0.95


def test_features_are_computed_anew_when_their_code_changes(backbone, tmp_path, monkeypatch):
    runs, run = [], network.Network.run
    monkeypatch.setenv("WRBM_CACHE", str(tmp_path))
    monkeypatch.setattr(network.Network, "run", lambda *args: runs.append(1) or run(*args))
    monkeypatch.setattr(module, "_recipe", module._recipe.__wrapped__)
    for source, expected in (("old", 1), ("old", 1), ("new", 2)):
        (copy := tmp_path / "network.py").write_text(source)
        monkeypatch.setattr(network, "__file__", str(copy))
        Backbone(backbone).describe(PHOTOS[0])
        assert len(runs) == expected
