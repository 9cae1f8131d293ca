"""tags.csv as people and spreadsheets save it."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wrbmlib import InputError
from wrbmlib.files.cells import near_twins
from wrbmlib.files.tables import write_table
from wrbmlib.files.tags import read_tags

PHOTOS = ["a.jpg", "trip/café.JPG", "c.png"]
CLEAN = {"a.jpg": {"sky", "traffic light"}, "trip/café.JPG": {"sea"}, "c.png": set()}
ROWS = "a.jpg,sky;traffic light\ntrip/café.JPG,sea\nc.png,\n"


def by_name(tags, photos=PHOTOS, **options):
    found, missing = read_tags(tags, photos, **options)
    return {name: own for name, own in zip(photos, found, strict=True) if own is not None}, missing


def read(tmp_path, text, encoding="utf-8", photos=PHOTOS, name="tags.csv", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return by_name(tmp_path / name, photos, **options)


@pytest.mark.parametrize(
    "text",
    [
        "image,tags\n" + ROWS,
        "\ufeffimage,tags\r\n" + ROWS.replace("\n", "\r\n"),
        "image,tags\r" + ROWS.replace("\n", "\r"),
        "image,tags\n" + ROWS.replace(";", "|"),
        "image,tags\n" + ROWS.replace(";", ","),
        'image,tags\na.jpg,"sky, traffic light"\ntrip/café.JPG,sea\nc.png',
        'image,tags\na.jpg,"sky\ntraffic light"\ntrip/café.JPG,sea\nc.png',
        "image;tags\n" + ROWS.replace(",", ";"),
        'sep=;\nimage;tags\na.jpg;"sky;traffic light"\ntrip/café.JPG;sea\nc.png;\n',
        "image\ttags\n" + ROWS.replace(",", "\t"),
        ("image,tags\n" + ROWS).upper(),
        ' Image , Tags \n a.jpg , " sky ;  traffic\xa0light " \n trip/café.JPG , sea; \n c.png , \n',
        "My photos,\n\n,\nimage,tags\n\n" + ROWS + ",\n\n",
        "image,tags\n" + ROWS.replace("trip/", ".\\trip\\"),
        "image,tags\n" + ROWS.replace("é", "e\u0301"),
        "image,tags\na,sky;traffic light\ntrip/café,sea\nc,\n",
        "image,tags\na.jpg,sky\ntrip/café.JPG,sea\nc.png,\nimage,tags\na.jpg,traffic light\n",
        "image,tags\na.jpg,\"['sky', 'traffic light']\"\ntrip/café.JPG,['sea']\nc.png,[]\n",
        "image,tags\na.jpg,sky、traffic light\ntrip/café.JPG,sea\nc.png,#N/A\n",
        "tags,image\nsky;traffic light,a.jpg\nsea,trip/café.JPG\n,c.png\n",
        ",image,tags,note,\n1,a.jpg,sky;traffic light,nice,\n2,trip/café.JPG,sea,,\n3,c.png,,dull,\n",
        "image,tags,tags2\na.jpg,sky,traffic light\ntrip/café.JPG,sea,\nc.png,,\n",
        "Name,Anna\nimage,tags\n" + ROWS,
        "image,tag,tag2\na.jpg,sky,traffic light\ntrip/café.JPG,sea,\nc.png,,\n",
        "image,tags,,\n" + ROWS.replace(";", ","),
        "ImageID,LabelName,Confidence\na,sky,1\na,traffic light,1\ntrip/café,sea,1\nc,sea,0\n",
        "image,choice,annotation_id\na.jpg,sky;traffic light,1\ntrip/café.JPG,sea,2\nc.png,,3\nd.png,,\n",
        "file_name,label\n" + ROWS,
        "Image ID,Categories\n" + ROWS,
        "id,image,choice\n"
        + "".join(
            f"7,/data/upload/1/{row}\n" for row in ["0a1b2c3d-a.jpg,sky;traffic light", "ffffffff-c.png,"]
        )
        + "8,/data/local-files/?d=my/trip/caf%C3%A9.JPG,sea",
        "image,tags\n" + "".join(f"C:\\my\\{row}\n" for row in ROWS.split("\n")[:3]),
        "image,tags\n" + ROWS.replace("trip/", ""),
        "image,tag 1,tag 2\na.jpg,sky,traffic light\ntrip/café.JPG,sea,\nc.png,,\n",
        "filename, sea, sky, traffic light, Unlabeled\na.jpg, 0, 1, 1, 0\n"
        "trip/café.JPG, 1, 0, 0, 0\nc.png, 0, 0, 0, 1\n",
        ",path,split,sea,sky,traffic light\n0,a.jpg,train,False,True,x\n"
        "1,trip/café.JPG,test,1.0,,\n2,c.png,test,,,no\n",
    ],
)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == (CLEAN, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,tags\na.jpg,sky sea\nc.png,sky\n", "line 2.*separated by spaces"),
        ("image,tags\na.jpg,sky sea\nc.png,sea sand\nb.png,sand sky\n", "separated by spaces"),
        ("picture,animal,size\na.jpg,sky,1\n", "columns found.*'picture', 'animal', 'size'"),
        ("Bild;Klasse\na.jpg;sky\n", "columns found.*'Bild', 'Klasse'"),
        ("file,label,labels\na.jpg,3,sky\n", "columns found"),
        ("file,label,class\na.jpg,3,sky\n", "columns found"),
        ("image,tags\na.jpg,sky;sea\nb.jpg,sand;sea\nc.png,sky sea\n", "line 4.*separated by spaces"),
        ("image,tags\na.jpg,sky/sea\nb.jpg,sea\nc.png,sky\n", "separated by '/'"),
        ("image,tags\na.jpg,\"['sky', 'se\"\n", "line 2.*bracket"),
        ("image,tags\na.jpg,{'box': [1]}\n", "line 2.*no list of tags"),
        ('image,tags\na.jpg,"[0, 1]"\nc.png,"[1, 0]"\n', "lists of 0 and 1"),
        ("", "header"),
        ("image,tags\na.jpg,sky sea\na.jpg,\nc.png,sky\n", "separated by spaces"),
        ('image,tags,note\na.jpg,sky,"big\nc.png,sea,\n', "line 2: a quote"),
        ("image,tags\n", "no photos"),
        ('image,tags\na.jpg,"sky\nc.png,sea\n', "quote"),
        ("image,tags,note\na.jpg,sky,sea,nice\n", "line 2.*more cells"),
    ],
)
def test_ambiguous_files_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, "image,tags\n" + ROWS, encoding)


def test_tags_with_spaces_need_no_separator(tmp_path):
    assert read(tmp_path, "image,tags\na.jpg,brown bear\nc.png,polar bear\n")[0]["c.png"] == {"polar bear"}
    assert read(tmp_path, 'image,tags\na.jpg,"hot dog;"\nc.png,dog\n')[0]["a.jpg"] == {"hot dog"}


def test_missing_and_ambiguous_names_are_all_reported(tmp_path):
    _, missing = read(tmp_path, "image,tags\nx.jpg,sky\na,sea\n../y.jpg,sea\n", photos=["a.jpg", "a.png"])
    assert [line.partition(":")[0] for line in missing] == ["x.jpg", "a", "../y.jpg"]
    assert "a.jpg or a.png" in missing[1]


@given(
    st.lists(
        st.sets(st.from_regex(r"[bcé=<1]('?[bcé=<1])*", fullmatch=True), max_size=4), min_size=3, max_size=3
    ),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, tags, delimiter):
    path = tmp_path_factory.mktemp("tags") / "tags.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("image", "tags"), *zip(PHOTOS, map(",".join, tags), strict=True)]
        )
    assert by_name(path) == (dict(zip(PHOTOS, tags, strict=True)), [])


def test_formulas_stay_text_in_written_tables(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"tag": ["=1+1", "@x", "-2", "café"], "p": [-1.0, 0, 1, 2]}))
    assert (tmp_path / "t.csv").read_text("utf-8-sig").split() == [
        "tag,p",
        "'=1+1,-1",
        "'@x,0",
        "'-2,1",
        "café,2",
    ]


@pytest.mark.parametrize(
    "cell",
    [
        str(np.array(["hot dog", "men's"])),
        repr(np.array(["hot dog", "men's"])),
        repr([np.str_("hot dog"), np.str_("men's")]),
        str(("hot dog", "men's")),
        """frozenset({'hot dog', "men's"})""",
        str({"choices": ["hot dog", "men's"]}),
        json.dumps({"choices": ["hot dog", "men's"]}),
        json.dumps([{"x": 1, "rectanglelabels": ["hot dog"]}, {"x": 2, "polygonlabels": ["men's"]}]),
        'c("hot dog", "men\'s")',
        "{hot dog,men's}",
        "hot dog; NA; -; men's;",
    ],
)
def test_printed_lists_are_read_as_their_items(cell):
    assert by_name({"a.jpg": cell}) == ({"a.jpg": {"hot dog", "men's"}}, [])


MISSING = "NA <NA> NaN None NULL n/a #N/A #REF! NaT (blank) [] () set() character(0) [nan] ? . --"


@pytest.mark.parametrize("cell", MISSING.split())
def test_no_word_for_a_missing_value_is_a_class(cell):
    assert by_name({"a.jpg": cell}) == ({"a.jpg": set()}, [])


def test_json_layouts(tmp_path):
    listed = {name: sorted(own) for name, own in CLEAN.items()}
    ids = {"sky": 5, "sea": 0, "traffic light": 9}
    coco = {
        "images": [{"id": 70 - i, "file_name": name} for i, name in enumerate(PHOTOS)],
        "categories": [{"id": id, "name": name} for name, id in (ids | {"unused": 1}).items()],
        "annotations": [
            {"image_id": 70 - i, "category_id": ids[tag]}
            for i, name in enumerate(PHOTOS)
            for tag in listed[name]
        ],
    }
    studio = [
        {
            "id": 1,
            "data": {"image": name},
            "annotations": [{"id": 2, "result": [{"value": {"choices": own}}]}],
        }
        for name, own in listed.items()
    ]
    studio[0]["annotations"][0]["result"].append({"value": {"text": ["a remark"]}})
    studio += [{"data": {"image": "d.png"}, "annotations": done} for done in ([], [{"was_cancelled": True}])]
    for data in (coco, studio, listed, {name: dict.fromkeys(own, True) for name, own in listed.items()}):
        assert read(tmp_path, json.dumps(data), name="a.json") == (CLEAN, [])
    lines = "".join(json.dumps({"file_name": name, "labels": own}) + "\n" for name, own in listed.items())
    assert read(tmp_path, lines, name="metadata.jsonl") == (CLEAN, [])
    for text in ("{", "3", '{"images": []}', "[1]"):
        with pytest.raises(InputError, match="a.json"):
            read(tmp_path, text, name="a.json")


@pytest.mark.parametrize(("joiner", "other"), [(" ", " "), (" ", ";"), ("/", "/"), (" and ", " and ")])
def test_the_advice_on_separators_leads_to_the_right_tags(joiner, other):
    table = pd.DataFrame({"image": PHOTOS, "tags": [f"sky{joiner}sea", f"sea{other}sand", "sky"]})
    with pytest.raises(InputError, match=f'--tag-separator "{joiner}"'):
        by_name(table)
    assert list(by_name(table, separator=joiner)[0].values()) == [{"sky", "sea"}, {"sea", "sand"}, {"sky"}]
    assert by_name(table, separator=";")[0]["a.jpg"] == {f"sky{joiner}sea"}


def test_the_advice_for_one_tag_keeps_the_files_own_separators():
    tags = {"a.jpg": "hot dog|hot", "c.png": "dog,cat"}
    with pytest.raises(InputError, match=r'if one, give --tag-separator "\|,"'):
        by_name(tags)
    assert by_name(tags, separator="|,")[0] == {"a.jpg": {"hot dog", "hot"}, "c.png": {"dog", "cat"}}


@given(st.permutations(range(4)), st.sampled_from([int, float, str, "category", "path", "index", "series"]))
def test_a_table_is_never_matched_by_position(order, kind):
    photos, table = (
        ["01.jpg", "10.jpg", "2.jpg", "3.jpg"],
        pd.DataFrame({"image": [1, 10, 2, 3], "tags": list("abcd")}),
    )
    if kind == "path":
        table["image"] = [Path("/elsewhere", name) for name in photos]
    table = table.iloc[order]
    if kind in ("index", "series"):
        table = table.set_index("image")["tags" if kind == "series" else ["tags"]]
    elif kind != "path":
        table = table.astype({"image": kind})
    assert read_tags(table, photos) == ([{"a"}, {"b"}, {"c"}, {"d"}], [])


def test_a_bare_column_is_not_matched_to_a_folder(tmp_path):
    with pytest.raises(InputError, match="whole table"):
        read_tags(pd.Series(["a", "b", "c"]), PHOTOS, tmp_path)


def test_paths_from_two_folders_never_add_up_on_one_photo():
    found, missing = by_name({"train/a.jpg": "sky", "test/a.jpg": "sea", "home/café.JPG": "sea"})
    assert found == {"a.jpg": {"sky"}} and "train/a.jpg also leads" in missing[0] and "no such" in missing[1]


def test_a_folder_for_each_class_unless_a_file_lists_the_tags(tmp_path):
    photos = {
        "test/Sea/3.jpg": "3",
        "seg_train/sea/1.jpg": "1",
        "seg_train/sky/2020/1.jpg": "1",
        "loose.jpg": "4",
    }
    for name, content in photos.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert read_tags(None, list(photos), tmp_path) == ([{"sea"}, {"sea", "sky"}, {"sea", "sky"}, None], [])
    for names in (
        ["loose.jpg"],
        ["images/1.jpg", "masks/1.png"],
        ["train/1.jpg", "test/1.jpg"],
        ["a/x/1", "a/y/1", "b/x/1", "b/y/1"],
    ):
        with pytest.raises(InputError, match="--tags"):
            read_tags(None, names, tmp_path)
    (tmp_path / "test/metadata.csv").write_text("file_name,label\nSea/3.jpg,boat\n")
    assert read_tags(None, list(photos), tmp_path) == ([{"boat"}, None, None, None], [])


def test_plurals_and_full_stops_are_paired():
    tags = ["cat", "cats", "cup.", "cup", "leaf", "leaves", "berry", "berries", "box", "boxes", "car", "care"]
    expected = [("berries", "berry"), ("box", "boxes"), ("cat", "cats"), ("cup", "cup."), ("leaf", "leaves")]
    assert near_twins(tags) == expected


def test_an_edited_table_is_kept_and_an_untouched_one_is_replaced(tmp_path):
    path, second = tmp_path / "t.csv", tmp_path / "t-2.csv"
    assert [write_table(path, pd.DataFrame({"a": [n]})) for n in (1, 2)] == [path, path]
    path.write_text("my notes")
    assert [write_table(path, pd.DataFrame({"a": [n]})) for n in (3, 4)] == [second, second]
    assert path.read_text() == "my notes" and second.read_text("utf-8-sig").split() == ["a", "4"]


def test_a_column_of_0_and_1_is_a_tag_whatever_its_title(tmp_path):
    found, _ = read(tmp_path, "file,date,label,class2,is_valid\na.jpg,1,0,1,0\nc.png,0,1,0,1\n")
    assert found == {"a.jpg": {"date", "class2"}, "c.png": {"label"}}
