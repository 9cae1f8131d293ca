from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from wrbmlib import InputError
from wrbmlib.datasets.scenes import scenes
from wrbmlib.default import network
from wrbmlib.default.arithmetic import Arithmetic
from wrbmlib.default.backbone import Backbone
from wrbmlib.parallel import thread_map


@pytest.mark.parametrize("count", [0, 1, 2, 100])
def test_results_keep_their_order(count):
    assert list(thread_map(str, range(count))) == list(map(str, range(count)))


def test_items_are_read_only_a_little_ahead():
    read = []
    items = (read.append(i) or i for i in range(500))
    assert np.median(list(thread_map(lambda i: len(read) - i, items))) < 50


def test_errors_of_reading_and_of_work_come_through_and_threads_are_restored():
    def check(i):
        if i == 9:
            raise InputError("photo 9")

    threads = torch.get_num_threads()
    for work, items in [(check, range(20)), (str, map(check, range(20)))]:
        with pytest.raises(InputError, match="photo 9"):
            list(thread_map(work, items))
        assert torch.get_num_threads() == threads


def test_photos_that_share_the_backbone_do_not_mix(backbone):
    cpu = torch.device("cpu")
    run = partial(network.load(Path(backbone), cpu, Arithmetic.fastest(cpu)).run, depths=[0.5])
    photos = [Backbone(backbone, min_patches=60).shrink(photo) for photo in scenes(16, 1).train.photos]
    together, alone = (list(mapper(run, photos)) for mapper in (thread_map, map))
    torch.testing.assert_close(together, alone, atol=0.01, rtol=0.01)
