"""tags.csv as people and spreadsheets save it."""

import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wrbmlib import InputError
from wrbmlib.files.tags import read_tags, write_table

PHOTOS = ["a.jpg", "trip/café.JPG", "c.png"]
CLEAN = {"a.jpg": {"sky", "traffic light"}, "trip/café.JPG": {"sea"}, "c.png": set()}
ROWS = "a.jpg,sky;traffic light\ntrip/café.JPG,sea\nc.png,\n"


def read(tmp_path, text, encoding="utf-8", photos=PHOTOS):
    (tmp_path / "tags.csv").write_bytes(text.encode(encoding))
    return read_tags(tmp_path / "tags.csv", photos)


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
    ],
)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == (CLEAN, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,tags\na.jpg,sky sea\nc.png,sky\n", "line 2.*separated by spaces"),
        ("image,tags\na.jpg,sky sea\nc.png,sea sand\nb.png,sand sky\n", "separated by spaces"),
        ("file,labels\na.jpg,sky\n", "header"),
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
    st.lists(st.sets(st.text("abcé'=<&+1", min_size=1), max_size=4), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, tags, delimiter):
    path = tmp_path_factory.mktemp("tags") / "tags.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("image", "tags"), *zip(PHOTOS, map(",".join, tags), strict=True)]
        )
    assert read_tags(path, PHOTOS) == (dict(zip(PHOTOS, tags, strict=True)), [])


def test_formulas_stay_text_in_written_tables(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"tag": ["=1+1", "@x", "-2", "café"], "p": [-1.0, 0, 1, 2]}))
    assert (tmp_path / "t.csv").read_text("utf-8-sig").split() == [
        "tag,p",
        "'=1+1,-1",
        "'@x,0",
        "'-2,1",
        "café,2",
    ]
