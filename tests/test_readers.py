"""Exports in readers that are too large to depend on. ``.ci/run`` installs them for this file alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_exports import MASKS, assert_gives, export, rings

supervision, datumaro = map(pytest.importorskip, ("supervision", "datumaro"))


@pytest.mark.parametrize("name", ["yolo", "coco"])
@given(MASKS | st.builds(rings))
def test_supervision(tmp_path_factory, name, mask):
    folder = export(export(tmp_path_factory.mktemp("out"), mask, "yolo"), mask, "coco")
    paths = {"yolo": ["yolo/images", "yolo/labels", "yolo/data.yaml"], "coco": ["yolo/images", "coco.json"]}
    read = getattr(supervision.DetectionDataset, f"from_{name}")
    data = read(*(str(folder / path) for path in paths[name]), force_masks=True)
    [(_, _, found)] = data
    assert_gives(mask, [(data.classes[found.class_id[k]], found.mask[k]) for k in range(len(found))])


@given(MASKS | st.builds(rings))
def test_datumaro_reads_cvat(tmp_path_factory, mask):
    folder = export(tmp_path_factory.mktemp("out"), mask, "cvat")
    data = datumaro.Dataset.import_from(str(folder / "cvat"), "cvat")
    [item], labels = data, data.categories()[datumaro.AnnotationType.label]
    assert_gives(mask, [(labels[own.label].name, np.asarray(own.image)) for own in item.annotations])
