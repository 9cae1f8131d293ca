"""Mirrors and collections, on miniature repositories in the layouts of the real ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from wrbmlib.datasets.faces import PART_LABELS, faces
from wrbmlib.datasets.table import DATASETS, load_dataset
from wrbmlib.errors import Unavailable
from wrbmlib.files.names import find_photos
from wrbmlib.files.tags import read_tags


@pytest.fixture
def archived(tmp_path, monkeypatch):
    """Puts the files where a download of the source would be, as GitHub packs them."""
    monkeypatch.setattr("pooch.retrieve", lambda url, *_, **__: Path(tmp_path, "offline").read_bytes())

    def pack(source, files):
        for name, content in files.items():
            (path := tmp_path / "repository-commit" / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content)
            elif isinstance(content, dict):
                savemat(path, content)
            else:
                Image.fromarray(np.uint8(content)).save(path)
        target = tmp_path / "archives" / source.file.removesuffix(".tar.gz")
        shutil.make_archive(target, "gztar", tmp_path, "repository-commit")

    return pack


@pytest.fixture
def built(archived, tmp_path):
    def build(name, files):
        archived(DATASETS[name][1][0], files)
        return load_dataset(name, tmp_path)

    return build


def test_lmo_from_octaves_columns(built):
    labels = np.zeros((256, 256), int)
    labels[0, 1], labels[1, 0] = 1, 2
    text = "# by\n# name: S\n# type\n# ndims: 2\n 256 256\n" + "".join(f" {k}\n" for k in labels.T.flat)
    files = {
        "TestSet1.txt": "x\\b.jpg\n",
        "SemanticLabels/classes.mat": "# length: 3\nsea\n\n# length: 3\nsky\n",
    }
    for name in "ab":
        files |= {f"Images/x/{name}.jpg": labels, f"SemanticLabels/labels/{name}.mat": text + "\n\n"}
    data = built("lmo", {f"Data/SiftFlowDataset/{name}": content for name, content in files.items()})
    assert data.classes == ["sea", "sky"] and data.test.masks[0][:2, :2].tolist() == [[255, 0], [1, 255]]


def test_part_labels_from_lists_of_paths(archived, tmp_path):
    photo, mask = (
        "datasets/lfw_funneled/A_B/A_B_0012.jpg",
        "datasets/parts_lfw_funneled_gt_images/A_B_0012.ppm",
    )
    lists = {f"datasets/{split}.txt": f"../{photo}\t../{mask}\n" for split in ("train", "validation", "test")}
    archived(PART_LABELS, lists | dict.fromkeys((photo, mask), 255 * np.eye(3)[None]))
    data = faces(tmp_path)
    assert list(data.photo_files) == data.splits["test"] == ["A_B_0012"]
    assert data.masks(data.splits["test"])[0].tolist() == [[True, True, False]]


def test_steel_drops_turned_copies_and_is_a_folder_that_wrbm_reads(built, tmp_path):
    photos = list(np.random.default_rng(0).integers(255, size=(4, 6, 6)).repeat(8, 1).repeat(8, 2))
    photos.insert(2, np.rot90(photos[0])[::-1])
    files = {}
    for k, photo in enumerate(photos):
        name = f"{'test' if k < 2 else 'training'}/{k}"
        files |= {f"images/{name}.jpg": photo, f"annotations/{name}.png": np.full((48, 48), k % 4)}
    assert built("steel", files).test.names == [["background", "scratch"]]
    names = find_photos(folder := tmp_path / "collections/steel/train")
    assert dict(zip(names, read_tags(folder / "tags.csv", names)[0], strict=True)) == {
        "test_0.jpg": set(),
        "training_4.jpg": set(),
    }


def test_a_coffee_symptom_takes_its_leafs_one_disease(built):
    mask = np.array([[(0, 0, 0), (0, 176, 0), (255, 0, 0)]]).repeat(2, 0).repeat(2, 1)
    table = "id,miner,rust,phoma,cercospora\n1,0,1,0,0\n2,1,1,0,0\n3,0,0,0,1"
    files = {"classification/dataset/dataset.csv": table}
    for number, split in {1: "train", 2: "train", 3: "val", 4: "test"}.items():
        files[f"segmentation/dataset/images/{split}/{number}.jpg"] = mask
        files[f"segmentation/dataset/annotations/{split}/{number}_mask.png"] = mask
    data = built("coffee", files)
    assert [mask.tolist() for mask in (*data.train.masks, *data.test.masks)] == [[[0, 1, 3]], [[0, 1, 5]]]


def test_dubai_is_tiled_and_split_by_scene(built):
    mask = np.full((250, 1250, 3), (226, 169, 41))
    mask[:, :240] = 155
    names = (
        f"set/Tile {scene}/{kind}" for scene in (1, 2) for kind in ("images/p_001.jpg", "masks/p_001.png")
    )
    data = built("dubai", dict.fromkeys(names, mask))
    assert (data.train.names, data.test.names) == ([["water"]] * 2, [["water"]] * 4)
    assert data.test.photos[0].shape == (250, 250, 3)


def test_clothing_skips_blank_masks_before_it_thins(built):
    files = {"label_list.mat": {"label_list": np.array(["null", *"abcdef"], object)}}
    for k in range(1, 7):
        files[f"annotations/pixel-level/{k:04d}.mat"] = {
            "groundtruth": np.full((2, 2), k * (k != 1), np.uint8)
        }
        files[f"photos/{k:04d}.jpg"] = np.zeros((2, 2))
    data = built("clothing", files)
    assert [own[1] for own in data.train.names] == ["b", "e"] and data.test.names == [["background", "c"]]


def test_another_repository_is_refused_and_the_mirror_is_named(built):
    with pytest.raises(Unavailable, match=r"(?s)expected layout.*mirror failed too.*SiftFlowDataset.zip"):
        built("lmo", {"README.md": "Something else"})
