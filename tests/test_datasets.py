"""Downloads from a loopback server, and the readers on miniature copies of the publishers' layouts."""

import hashlib
import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from wrbmlib import InputError
from wrbmlib.datasets.dataset import Split
from wrbmlib.datasets.download import Source, provide
from wrbmlib.datasets.faces import faces
from wrbmlib.datasets.scenes import scenes
from wrbmlib.datasets.table import load_dataset
from wrbmlib.files.masks import write_mask


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Publishes one file, behind a first mirror that lacks it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (www := tmp_path / "www").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=www)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def publish(name, data):
            (www / name).write_bytes(data)
            urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in ("gone", name)]
            return Source(name, urls, f"md5:{hashlib.md5(data).hexdigest()}", "set", "lists/all.txt")

        yield publish
        server.shutdown()


def archive(name, members):
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as file:
            for member in members:
                file.writestr(member, "x")
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as file:
            for member in map(tarfile.TarInfo, members):
                member.size = 1
                file.addfile(member, io.BytesIO(b"x"))
    return buffer.getvalue()


@pytest.mark.parametrize(("name", "top"), [("a.tgz", "set/"), ("a.zip", "set/"), ("a.zip", "")])
def test_the_next_mirror_is_used_and_nothing_is_fetched_twice(serve, tmp_path, name, top):
    source = serve(name, archive(name, [f"{top}lists/all.txt", f"{top}photos/1.jpg"]))
    folder = provide([source], tmp_path / "data")
    assert (folder / "photos/1.jpg").read_text() == (folder / "lists/all.txt").read_text() == "x"
    (tmp_path / "data/archives" / name).unlink()
    assert provide([source._replace(urls=[])], tmp_path / "data") == folder


@pytest.mark.parametrize("fault", ["dead", "checksum", "broken", "escapes", "other content"])
def test_a_failure_says_which_file_to_put_where_and_doing_so_works(serve, tmp_path, fault):
    good = archive("a.tgz", ["lists/all.txt"])
    faulty = {
        "broken": good[:40],
        "escapes": archive("a.tgz", ["lists/all.txt", "../../escaped"]),
        "other content": archive("a.tgz", ["readme"]),
    }
    source = serve("a.tgz", faulty.get(fault, good))
    source = source._replace(
        **{"dead": {"urls": source.urls[:1]}, "checksum": {"checksum": "md5:" + "0" * 32}}.get(fault, {})
    )
    with pytest.raises(InputError, match=f"copy of a.tgz at {tmp_path / 'data/archives/a.tgz'}"):
        provide([source], tmp_path / "data")
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["archives"]
    (tmp_path / "data/archives/a.tgz").write_bytes(good)
    assert (provide([serve("a.tgz", good)._replace(urls=[])], tmp_path / "data") / "lists/all.txt").exists()


def test_a_mirror_stands_in_for_a_file_that_is_gone(serve, tmp_path):
    mirror = serve("b.zip", archive("b.zip", ["set/lists/all.txt"]))
    source = mirror._replace(file="a.zip", urls=mirror.urls[:1], mirror=mirror)
    assert (provide([source], tmp_path / "data") / "lists/all.txt").read_text() == "x"


def test_wrbm_data_is_never_written(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_DATA", str(tmp_path / "given"))
    with pytest.raises(InputError, match="WRBM_DATA.*all.txt is missing"):
        provide([serve("a.zip", archive("a.zip", ["lists/all.txt"]))], tmp_path / "data")
    assert [path.name for path in tmp_path.iterdir()] == ["www"]


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Makes room for a file under WRBM_DATA; a .jpg is written."""
    monkeypatch.setenv("WRBM_DATA", str(tmp_path))

    def place(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jpg"):
            Image.new("RGB", (3, 1)).save(tmp_path / name)
        return tmp_path / name

    return place


def test_lmo_reader(put):
    for name, labels in {"a": [1, 2, 0], "b": [2, 2, 0], "blank": [0, 0, 0]}.items():
        put(f"SiftFlowDataset/Images/x/{name}.jpg")
        content = {"S": np.array([labels], np.uint16), "names": np.array(["sea", "sky"], object)}
        savemat(put(f"SiftFlowDataset/SemanticLabels/x/{name}.mat"), content)
    put("SiftFlowDataset/TestSet1.txt").write_text("x\\b.jpg\r\n")
    data = load_dataset("lmo", None)
    assert (data.classes, data.background) == (["sea", "sky"], False)
    assert (data.train.tags.tolist(), data.test.masks[0].tolist()) == ([[True, True]], [[1, 1, 255]])


def test_voc_reader_takes_indices_and_255_is_no_class(put):
    for split, labels in {"trainval": [15, 255, 15], "test": [0, 1, 255]}.items():
        put(f"VOCdevkit/VOC2007/JPEGImages/{split}.jpg")
        write_mask(
            put(f"VOCdevkit/VOC2007/SegmentationClass/{split}.png"), np.array([labels]), ["background"]
        )
        put(f"VOCdevkit/VOC2007/ImageSets/Segmentation/{split}.txt").write_text(split)
    data = load_dataset("voc", None)
    assert data.train.names[0] == ["background", "person"]
    assert data.test.areas.sum() == 2


def test_faces_with_and_without_part_labels(put):
    put("lfw/lfw_funneled/A_B/A_B_0001.jpg")
    assert "parts_test.txt" in faces(None).why_no_masks
    Image.fromarray(255 * np.eye(3, dtype=np.uint8)[None]).save(
        put("lfw/parts_lfw_funneled_gt_images/A_B/A_B_0001.ppm")
    )
    for split in ("train", "validation", "test"):
        put(f"lfw/parts_{split}.txt").write_text("A_B 1\n")
    data = faces(None)
    assert data.masks(data.splits["test"])[0].tolist() == [[True, True, False]]


def test_validation_photos_come_from_the_training_photos_alone():
    data = scenes(20, 5, height=24)
    cut = data.validation()
    trained, held, whole = (
        {photo.tobytes() for photo in split.photos} for split in (cut.train, cut.test, data.train)
    )
    assert len(held) == 4 and not trained & held and trained | held == whole


def test_class_names_are_spelt_as_tags_are():
    split = Split([np.zeros((1, 2, 3), np.uint8)], [np.uint8([[1, 1]])], ["Background", "Red  Kite"])
    assert split.names == [["background", "red kite"]]
