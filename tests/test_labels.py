"""The default preset, from tags, dabs and masks in any mix, on coloured squares."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wrbmlib import ForegroundSegmenter, InputError, Segmenter
from wrbmlib.cli import main
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.masks import read_mask
from wrbmlib.segmenters.advice import verdict

CLASSES = ["background", "blue", "green", "red"]
# In mid-grey, which it standardises to zero, the untrained backbone sees only position.
COLOURS = np.array([(200, 200, 190), (40, 60, 220), (40, 200, 60), (220, 40, 40)])
KINDS = [(1, 2), (2, 3), (3, 1), (1, 0), (2, 0), (3, 0)]


def squares(count, kinds=KINDS, seed=0, side=84, size=28):
    """Photos with a square in each half, and their masks. ``kinds`` gives the squares' classes in turn."""
    rng, masks = np.random.default_rng(seed), np.zeros((count, side, side), np.uint8)
    for k, mask in enumerate(masks):
        for half, kind in zip(rng.permutation(2), kinds[k % len(kinds)], strict=True):
            y, x = rng.integers(side - size), half * side // 2 + rng.integers(side // 2 - size)
            mask[y : y + size, x : x + size] = kind
    return list(np.uint8(COLOURS[masks] + rng.integers(-8, 9, (*masks.shape, 3)))), masks


def tags_of(masks, without=()):
    return [[CLASSES[k] for k in np.unique(mask) if k and k not in without] for mask in masks]


def dabbed(mask):
    """A 5 x 5 dab in the middle of each square, and one on the background."""
    dabs = np.full_like(mask, 255)
    dabs[-5:, 40:45] = np.where(mask[-5:, 40:45], 255, 0)
    for k in np.unique(mask[mask > 0]):
        y, x = np.argwhere(mask == k).mean(0).astype(int)
        dabs[y - 2 : y + 3, x - 2 : x + 3] = k
    return dabs


PHOTOS, MASKS = squares(18)
TAGS = tags_of(MASKS)
NEW_PHOTOS, NEW_MASKS = squares(3, seed=1)


def worst_iou(model, classes=CLASSES[1:], photos=NEW_PHOTOS, masks=NEW_MASKS):
    """The least IoU of these classes, matched by name, on photos that the model has not seen."""
    found, true = np.take(model.classes_, model.predict(photos)), np.take(CLASSES, masks)
    return min(np.sum((found == k) & (true == k)) / np.sum((found == k) | (true == k)) for k in classes)


@pytest.fixture(scope="module")
def new(backbone):
    def build(patches=None, **settings):
        options = {"features": {"backbone": patches or {"min_patches": 144}}, "model": {"n_updates": 60}}
        return Segmenter(backbone=backbone, options=options, **settings)

    return build


@pytest.fixture(scope="module")
def tagged(new):
    return new().fit(PHOTOS, TAGS)


def write(folder, pictures, classes=()):
    folder.mkdir(parents=True)
    for k, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{k}.png")
    if classes:
        (folder / "classes.txt").write_text("\n".join(classes))
    return folder


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "photos", PHOTOS[:12])


@pytest.fixture
def tags(tmp_path):
    lines = [f"{k}.png,{';'.join(own)}" for k, own in enumerate(TAGS[:12])]
    (tmp_path / "tags.csv").write_text("\n".join(["image,tags", *lines]))
    return tmp_path / "tags.csv"


@pytest.fixture
def train(photos, backbone, tmp_path):
    """``wrbm train`` on the photos, into m.safetensors."""
    command = ["train", photos, "--backbone", backbone, "--out", tmp_path / "m.safetensors"]
    return lambda *options: main(list(map(str, [*command, *options])))


def test_tags_alone(tagged):
    assert tagged.classes_ == CLASSES and worst_iou(tagged) > 0.85


def test_tags_and_masks_with_their_own_order_of_classes(train, tags, tmp_path, capsys):
    masks = write(tmp_path / "masks", 3 - MASKS[:3], CLASSES[::-1])
    assert train("--tags", tags, "--masks", masks) == 0
    model = Segmenter.load(tmp_path / "m.safetensors")
    assert model.classes_ == CLASSES and worst_iou(model) > 0.85
    quality = re.fullmatch(r"Estimated quality: (\d+) of 100.*", capsys.readouterr().out.splitlines()[-1])
    assert int(quality[1]) == round(model.quality_[1:].mean()) > 50


@pytest.mark.parametrize("name", ["masks", "drawn"])
def test_masks_alone_in_a_folder_among_the_photos(train, photos, tmp_path, name):
    assert train("--masks", write(photos / name, MASKS[:3], CLASSES)) == 0
    assert worst_iou(Segmenter.load(tmp_path / "m.safetensors")) > 0.85
    assert not (tmp_path / "m.tag-report.csv").exists()


def test_dabs_alone(new, photos, tmp_path):
    model = new().fit(photos, masks=write(tmp_path / "dabs", map(dabbed, MASKS[:6]), CLASSES))
    assert worst_iou(model) > 0.8


def test_a_class_that_is_only_drawn(new):
    model = new().fit(PHOTOS, tags_of(MASKS, without=[2]), masks=MASKS[:2], mask_classes=CLASSES)
    assert model.classes_ == CLASSES and worst_iou(model) > 0.85


def test_a_photo_that_has_a_mask_and_no_tags_is_learnt_from(new, photos):
    listed = {f"{k}.png": own for k, own in enumerate(TAGS[:12]) if "green" not in own}
    model = new().fit(photos, listed, masks={0: MASKS[0], 1: MASKS[1]}, mask_classes=CLASSES)
    assert worst_iou(model) > 0.85 and set(model.tag_report_.image) == set(listed)


@pytest.mark.parametrize("classes", [(), ("background", "red")], ids=["no list", "list"])
def test_black_and_white_masks_show_the_only_tag(new, tmp_path, classes):
    photos, masks = squares(8, [(3, 1), (3, 2)])
    folder = write(tmp_path / "masks", masks[:2] == 3, classes)
    model = new().fit(write(tmp_path / "photos", photos), ["red"] * 8, masks=folder)
    assert model.classes_ == ["background", "red"] and worst_iou(model, ["red"]) > 0.85


def test_masks_as_arrays_go_by_index_or_name(new, photos):
    names = sorted(path.name for path in photos.iterdir())
    rows = [names.index(name) for name in ("1.png", "2.png")]
    by_index = dict(zip(rows, MASKS[1:3], strict=True))
    ways = by_index, {"1": MASKS[1].astype(int), "2.png": MASKS[2]}, [by_index.get(k) for k in range(12)]
    files = [photos / name for name in names]
    first, *others = (new().fit(files, masks=way, mask_classes=CLASSES) for way in ways)
    assert worst_iou(first) > 0.85
    assert all(np.array_equal(other.predict(NEW_PHOTOS), first.predict(NEW_PHOTOS)) for other in others)


@pytest.mark.parametrize(
    ("masks", "classes", "options", "message"),
    [
        (MASKS[:1, :50], CLASSES, [], r"0.png.*\(50, 84\).*\(84, 84\)"),
        (MASKS[:1], (), [], "no class list"),
        (MASKS[:1], CLASSES[:2], [], "0.png: holds the index 2"),
        (MASKS[:13], CLASSES, [], "12.png: no such photo"),
        (MASKS[:1], ["background", "cat", "dog"], [], r"blue, green, red.*cat, dog.*no class in common"),
        (MASKS[:1], CLASSES, ["--preset", "paper"], "paper preset learns from tags alone"),
        (MASKS[:1], CLASSES, ["--no-background"], "masks have a background; leave out --no-background"),
    ],
)
def test_masks_that_cannot_be_used(train, tags, tmp_path, capsys, masks, classes, options, message):
    assert train("--tags", tags, "--masks", write(tmp_path / "masks", masks, classes), *options) == 1
    assert re.search(message, capsys.readouterr().err) and not (tmp_path / "m.safetensors").exists()


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (None, "Give the photos' tags, or masks"),
        ({18: MASKS[0]}, "mask 18: no such photo"),
        ({0: MASKS[0] + 3}, "mask 0: holds 4"),
        ({0: PHOTOS[0] * 0}, "mask 0: its .height, width."),
        ({0: np.where(MASKS[0], MASKS[0], 255)}, "show no background"),
        ({0: np.full_like(MASKS[0], 255)}, "Training needs"),
    ],
)
def test_arrays_that_cannot_be_used(new, masks, message):
    with pytest.raises(InputError, match=message):
        new().fit(PHOTOS, masks=masks, mask_classes=CLASSES)


def test_a_mask_that_is_all_unlabelled_changes_nothing(new, tagged):
    model = new().fit(PHOTOS, TAGS, masks={3: np.full_like(MASKS[0], 255)})
    assert np.array_equal(model.predict(NEW_PHOTOS), tagged.predict(NEW_PHOTOS))


def test_tags_that_are_always_together_are_named_and_dabs_part_them(new, caplog):
    photos, masks = squares(12, [(1, 3), (2, 0), (0, 0), (1, 3)])
    new().fit(photos, tags_of(masks))
    assert re.search("cannot tell these apart.*: blue, red. Give a dab", caplog.text)
    caplog.clear()
    model = new().fit(photos, tags_of(masks), masks={k: dabbed(masks[k]) for k in (0, 3)})
    assert "cannot tell" not in caplog.text and worst_iou(model) > 0.85


def test_a_tag_on_every_photo_is_named(new, caplog):
    new().fit(PHOTOS[:4], [[*own, "paper"] for own in TAGS[:4]])
    assert "'paper' is on nearly every photo" in caplog.text


def test_shuffled_tags_get_a_low_estimate_of_quality(new, tagged):
    photos, masks = squares(60)
    model = new().fit(photos, tags_of(np.random.default_rng(0).permutation(masks)))
    assert model.quality_[1:].mean() < 50 and "Hardly learnt" in verdict(model.quality_)
    assert tagged.quality_[1:].mean() > 50 and "Hardly learnt" not in verdict(tagged.quality_)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("shape", [(3, 50), (1, 1), (40, 40)])
def test_two_blank_photos_give_a_model(new, shape, background):
    photo = np.zeros((*shape, 3), np.uint8)
    model = new(background=background).fit([photo] * 2, ["a", "b"])
    assert all(np.isfinite(array).all() for array in model.preset_.model.get_state().values())
    assert model.predict(photo).shape == model.predict(photo, tiles=True).shape == shape
    assert set(np.take(model.classes_, model.predict(photo, ["b"])).flat) <= {"background", "b"}


def test_one_mask_is_enough_for_a_model_but_not_for_an_estimate(new):
    model = new().fit(PHOTOS[:1], masks=MASKS[:1], mask_classes=CLASSES)
    assert worst_iou(model, ["blue", "green"], *squares(2, [(1, 2)], 1)) > 0.85
    assert "too few photos" in verdict(model.quality_)


@pytest.mark.parametrize(("size", "closer"), [(14, True), (100, False)])
def test_the_resolution_rises_only_for_tiny_classes_in_large_photos(new, tmp_path, caplog, size, closer):
    caplog.set_level(logging.INFO, "wrbmlib")
    photos, masks = squares(27, side=280, size=size)
    model = new({"min_patches": 100, "max_patches": 100}).fit(photos[:24], tags_of(masks[:24]))
    model.save(tmp_path / "m.safetensors")
    loaded = Segmenter.load(tmp_path / "m.safetensors")
    assert ("classes are small" in caplog.text) == closer
    assert loaded.preset_.features.backbone.max_patches in ((200, 400) if closer else (100,))
    assert worst_iou(loaded, photos=photos[24:], masks=masks[24:]) > 0.6


def test_the_estimate_is_not_low_for_small_things_that_are_found(backbone):
    photos, masks = squares(63, side=280, size=20)
    model = Segmenter(backbone=backbone).fit(photos[:60], tags_of(masks[:60]))
    assert worst_iou(model, photos=photos[60:], masks=masks[60:]) > 0.8
    assert "Hardly learnt" not in verdict(model.quality_)


def test_a_tag_that_was_placed_nowhere_is_named(backbone):
    options = {"hints": {"tag_bias": -100.0}}
    model = Segmenter(backbone=backbone, options=options).fit(PHOTOS, TAGS)
    assert not np.any(model.predict(NEW_PHOTOS))
    assert "Hardly learnt" in verdict(model.quality_)


def mosaic(tiles):
    return np.vstack([np.hstack(tiles[k : k + 3]) for k in (0, 3)])


def test_a_mosaic_in_tiles_agrees_with_its_tiles_one_by_one(tagged, tmp_path, caplog):
    tiles = squares(6, seed=2)[0]
    tagged.save(tmp_path / "m.safetensors")
    command = ["segment", str(tmp_path / "m.safetensors"), str(write(tmp_path / "large", [mosaic(tiles)]))]
    assert main([*command, "--out", str(tmp_path / "tiled"), "--tiles"]) == 0
    assert np.mean(read_mask(tmp_path / "tiled/masks/0.png") == mosaic(tagged.predict(tiles))) > 0.97
    assert "use --tiles" not in caplog.text
    assert main([*command, "--out", str(tmp_path / "whole")]) == 0
    assert "use --tiles" in caplog.text
    assert set(tagged.predict(mosaic(tiles), ["red"], tiles=True).flat) == {0, 3}
    assert np.mean(tagged.predict(tiles[0][:60], tiles=True) == tagged.predict(tiles[0][:60])) > 0.999


def test_a_foreground_model_sees_tiles_too(backbone):
    photos, masks = squares(6, [(3, 0)])
    model = ForegroundSegmenter(backbone=backbone, size=168).fit(photos, masks=masks[:2])
    assert np.mean(model.predict(mosaic(photos), tiles=True) == (mosaic(masks) > 0)) > 0.97


@pytest.mark.parametrize("name", ["tag-paper", "foreground-paper"])
def test_the_paper_preset_has_no_tiles(name, tmp_path, capsys):
    released = Path(__file__).parent / "released"
    arguments = [released / f"format-1/{name}.safetensors", released / "photo.png", "--out", tmp_path / "out"]
    assert main(["segment", *map(str, arguments), "--tiles"]) == 1
    assert "default preset" in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("values", [[0], [0, 1]])
def test_strokes_of_two_classes_are_not_taken_for_an_object_in_white(tmp_path, values, listed):
    mask = np.full((40, 40), 255, np.uint8)
    mask[0, : len(values)] = values
    Image.fromarray(mask).save(tmp_path / "a.png")
    if listed:
        (tmp_path / "classes.txt").write_text("background\ncat\n")
    for masks in (tmp_path, [mask]):
        for one_object in (False, True):
            assert np.array_equal(Drawn(masks, ["a.jpg"], ["background", "cat"], one_object)[0], mask)
