"""Masks as drawing tools save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from wrbmlib import InputError
from wrbmlib.evaluation import evaluate
from wrbmlib.files.classes import write_classes
from wrbmlib.files.masks import MaskFolder, palette, read_mask, write_mask
from wrbmlib.files.names import find_photos
from wrbmlib.files.objects import object_pixels, read_foreground

PHOTO = np.kron(
    [[[200, 30, 30], [30, 200, 30], [0, 0, 0]], [[30, 30, 200], [255] * 3, [90] * 3]], np.ones((16, 16, 1))
)
PHOTO = PHOTO.astype(np.uint8)
GREY = PHOTO[..., 0]


def test_palette_masks_keep_their_indices_and_have_distinct_colours(tmp_path):
    mask = np.arange(256, dtype=np.uint8).reshape(16, 16)
    write_mask(tmp_path / "m.png", mask, ["background"])
    assert Image.open(tmp_path / "m.png").mode == "P"
    assert np.array_equal(read_mask(tmp_path / "m.png"), mask)
    assert len(np.unique(palette(["background"]), axis=0)) == 256
    Image.fromarray(PHOTO).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="colours, not class indices"):
        read_mask(tmp_path / "m.png")


def test_foreground_masks_however_they_were_drawn(tmp_path):
    inside = GREY == 200
    white = 255 * inside.astype(np.uint8)
    images = {
        "bits.png": Image.fromarray(inside),
        "ones.png": Image.fromarray(inside.astype(np.uint8)),
        "deep.png": Image.fromarray(256 * inside.astype(np.uint16)),
        "opaque.png": Image.fromarray(white).convert("RGBA"),
        "palette.png": Image.fromarray(white).convert("RGB").quantize(),
        "black-on-clear.png": Image.fromarray(np.dstack([0 * PHOTO, white])),
        "cut-out.png": Image.fromarray(
            np.dstack([np.arange(PHOTO.size, dtype=np.uint8).reshape(PHOTO.shape) // 99, white])
        ),
        "lossy.webp": Image.fromarray(white),
        "lossy.jpg": Image.fromarray(white),
    }
    for name, image in images.items():
        image.save(tmp_path / name)
        assert np.array_equal(read_foreground(tmp_path / name), inside), name


NAMES, COLOURS = ["background", "cat", "cup"], np.uint8([[0, 0, 0], [200, 40, 90], [60, 60, 220]])
TRUTH = {"1": np.uint8([[0, 1, 2]]), "2": np.uint8([[2, 2, 0]])}
LABELMAP = "# label:color_rgb:parts:actions\ncat:200,40,90::\nbackground:0,0,0::\ncup:60,60,220::\n"


def indexed(mask):
    image = Image.fromarray(mask)
    image.putpalette(COLOURS.tobytes())
    return image


def coloured(mask):
    return Image.fromarray(COLOURS[mask])


def exported(tmp_path, pattern, draw, lists):
    """Our result, which equals the truth, and the truth as another tool saves it."""
    for name, mask in TRUTH.items():
        write_mask(tmp_path / f"out/masks/{name}.png", mask, NAMES)
        (path := tmp_path / "true" / pattern.format(name)).parent.mkdir(parents=True, exist_ok=True)
        draw(mask).save(path)
    write_classes(tmp_path / "out", NAMES)
    for name, text in lists.items():
        (tmp_path / "true" / name).write_text(text)
    return tmp_path / "out", tmp_path / "true"


@pytest.mark.parametrize(
    ("pattern", "draw", "lists"),
    [
        ("{}.png", indexed, {"class_names.txt": "_background_\ncat\ncup"}),
        ("{}.png", coloured, {"labelmap.txt": LABELMAP}),
        ("SegmentationClass/{}.png", indexed, {"labelmap.txt": LABELMAP}),
        (
            "{}_mask.png",
            Image.fromarray,
            {"_classes.csv": "Pixel Value, Class\n0, background\n2, cup\n1, cat", "1.jpg": "", "2.jpg": ""},
        ),
    ],
)
def test_masks_of_labelme_cvat_and_roboflow(tmp_path, pattern, draw, lists):
    out, true = exported(tmp_path, pattern, draw, lists)
    assert evaluate(out, true).per_class.IoU.to_dict() == dict.fromkeys(NAMES, 100)
    masks = MaskFolder(true, ["1.jpg", "2.jpg"])
    assert masks.objects(masks.files["2.jpg"]).tolist() == [[1, 1, 0]]


def test_masks_beside_their_photos_are_not_photos_and_other_files_are_counted(tmp_path, caplog):
    for name in ("1.jpg", "1_mask.png", "gas_mask.png", "2.CR2", "3.cr2", ".DS_Store"):
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == ["1.jpg", "gas_mask.png"]
    assert "Passed over 3 files" in caplog.text and "2 .cr2, 1 _mask.png" in caplog.text


@pytest.mark.parametrize("draw", [coloured, lambda mask: coloured(mask).quantize()])
def test_colours_and_differing_palettes_are_refused_with_advice_that_works(tmp_path, draw):
    out, true = exported(tmp_path, "{}.png", draw, {"classes.txt": "\n".join(NAMES)})
    with pytest.raises(InputError, match="add a labelmap.txt"):
        evaluate(out, true)
    (true / "labelmap.txt").write_text(LABELMAP.replace("220", "221"))
    with pytest.raises(InputError, match="colour 60,60,220"):
        evaluate(out, true)
    (true / "labelmap.txt").write_text(LABELMAP)
    assert evaluate(out, true).scores.loc["masks"].tolist() == [100] * 3


@pytest.mark.parametrize("blur", [0.7, 3, 12])
def test_a_soft_mask_is_cut_at_half(tmp_path, blur):
    soft = cv2.GaussianBlur(np.float32(np.hypot(*np.mgrid[-40:40, -40:40]) < 25), (0, 0), blur)
    soft /= soft.max()
    level = (255 * soft).round().astype(np.uint8)
    for name, array in {
        "a.png": level,
        "b.png": np.dstack([level * 0, level]),
        "c.tif": soft,
        "d.png": level * np.uint16(257),
    }.items():
        Image.fromarray(array).save(tmp_path / name)
        assert np.mean(read_foreground(tmp_path / name) != (soft > 0.5)) < 0.002, name


def test_numbered_objects_are_not_taken_for_a_soft_mask():
    numbered = np.kron(np.arange(1, 226).reshape(15, 15), np.pad(np.ones((4, 4), int), 1))
    assert np.array_equal(object_pixels(numbered), numbered > 0)


@pytest.mark.parametrize("values", [np.uint8([1, 2]), np.uint8([[68, 1, 84], [253, 231, 36]])])
@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_a_mask_without_black_is_not_all_object(tmp_path, values, mode):
    image = Image.fromarray(values[(GREY == 200).astype(int)]).convert("RGB")
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="m.png: has no black"):
        read_foreground(tmp_path / "m.png")


def test_exif_rotation_applies_to_masks(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for array, read in [(GREY, read_mask), (GREY > 0, read_foreground)]:
        Image.fromarray(np.rot90(array)).save(tmp_path / "a.png", exif=exif)
        assert np.array_equal(read(tmp_path / "a.png"), array)


def test_touching_objects_faint_maps_and_colours_on_colours(tmp_path):
    assert object_pixels(np.kron(np.arange(144).reshape(12, 12), np.ones((5, 5), int))).mean() == 143 / 144
    assert not object_pixels(np.random.default_rng(0).uniform(0, 0.05, (9, 9))).any()
    for pixels in ([[255, 0, 0], [0, 0, 255]], [[68, 1, 84]] * 2):
        Image.fromarray(np.uint8([pixels])).save(tmp_path / "m.png")
        with pytest.raises(InputError, match="no black"):
            read_foreground(tmp_path / "m.png")


def test_an_object_that_is_1_in_some_masks_and_255_in_others_is_refused(tmp_path):
    for value in (1, 255):
        Image.fromarray(np.uint8([[0, value]])).save(tmp_path / f"{value}.png")
    write_classes(tmp_path, ["background", "thing"])
    with pytest.raises(InputError, match="with 1, but .*255.png with 255"):
        MaskFolder(tmp_path, ["1.jpg", "255.jpg"]).objects(tmp_path / "1.png")
    (tmp_path / "labelmap.txt").write_text("background:0,0,0::\nthing:255,255,255::")
    masks = MaskFolder(tmp_path, ["1.jpg", "255.jpg"])
    assert [masks.objects(path).tolist() for path in masks.files.values()] == [[[0, 1]]] * 2
