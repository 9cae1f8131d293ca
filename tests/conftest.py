import shutil

import pytest
import torch
from hypothesis import settings

from wrbmlib.datasets.scenes import scenes, write_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WRBM_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("WRBM_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """The folder of a tiny untrained DINOv2. Its features carry little more than colour."""
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("backbone")
    config = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """A user's folder of generated scenes: photos/, tags.csv and masks/. Do not write to it."""
    folder = tmp_path_factory.mktemp("collection")
    write_folder(scenes(n_train=60, n_test=1, background=True, height=72), folder)
    return folder


@pytest.fixture
def page():
    """A tab of Chromium."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 1280, "height": 1000})
        browser.close()
