"""Finding pictures, and matching typed names to them."""

import json

from hypothesis import given
from hypothesis import strategies as st

from wrbmlib.files.names import Finder, find_photos, mask_names, stem


def test_stray_files_and_our_own_output_are_not_photos(tmp_path):
    stray = [
        ".DS_Store",
        "._a.jpg",
        "Thumbs.db",
        "__MACOSX/a.jpg",
        ".git/a.png",
        "out/wrbm.json",
        "out/masks/a.png",
    ]
    for name in ["a.JPG", "été/b.png", "masks/c.png", *stray]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    record = {"model": "", "protocol": "", "photos": {"a.jpg": {"hashes": {"masks/a.png": ""}}}}
    (tmp_path / "out/wrbm.json").write_text(json.dumps(record))
    (tmp_path / "été/loop").symlink_to(tmp_path)
    assert find_photos(tmp_path) == ["a.JPG", "masks/c.png", "été/b.png"]
    assert find_photos(tmp_path, without=[tmp_path / "masks"]) == ["a.JPG", "été/b.png"]


@given(st.sets(st.sampled_from(["a.jpg", "a.png", "a.jpg.png", "b.jpg", "d/a.jpg", "a.b.jpg", "c.JPG"])))
def test_each_photo_has_its_own_mask_name_which_leads_back_to_it(photos):
    photos = sorted(photos)
    assert [Finder(photos)(stem(name)) for name in mask_names(photos)] == photos
