"""Placing tags among groups whose classes are planted."""

import numpy as np
import pytest
import torch

from wrbmlib.datasets.scenes import scenes
from wrbmlib.default.drawn import DrawnGroups
from wrbmlib.default.groups import Groups
from wrbmlib.default.hints import Hints, by_rarity, look_alike_cues
from wrbmlib.default.preset import DefaultPreset


def planted(kinds, n_photos=60):
    """Groups of 12 a photo, their true classes, and the tags. ``kinds(rng)`` gives a photo's classes."""
    rng = np.random.default_rng(0)
    truth = np.stack([np.resize(kinds(rng), 12) for _ in range(n_photos)])
    features = rng.normal(size=(5, 64))[truth] + 0.4 * rng.normal(size=(*truth.shape, 64))
    even = torch.zeros(truth.shape)
    groups = Groups(torch.tensor(features).float(), even + 1 / 12, even, even, even + 0.5)
    return groups, truth, torch.tensor((truth[..., None] == np.arange(5)).any(1)).float()


def place(groups, tags, background, more):
    return Hints().place(groups, tags, background, look_alike_cues(groups, tags, background) | more)


def strokes(groups, truth, rows):
    """A dab of each class that these photos show, on one of its groups."""
    patches = torch.zeros(len(rows), 12, 5)
    for own, row in zip(patches, rows, strict=True):
        labels, first = np.unique(truth[row], return_index=True)
        own[first, labels] = 1
    return DrawnGroups(groups.features[rows], patches, patches.sum(2) / 4, 0.01, torch.tensor(rows))


@pytest.mark.parametrize("background", [False, True])
def test_tags_alone_give_each_group_its_class(background):
    first = int(background)
    groups, truth, tags = planted(lambda rng: [0] * first + [*rng.choice(range(first, 5), 2, replace=False)])
    guess = place(groups, tags, background, {})
    assert np.mean(guess.argmax(2).numpy() == truth) > 0.97
    assert not (guess * (1 - tags[:, None])).any()
    np.testing.assert_allclose(guess.sum(2), 1, atol=1e-5)


@pytest.mark.parametrize("n_drawn", [1, 3])
def test_strokes_tell_apart_two_tags_that_are_always_together(n_drawn):
    groups, truth, tags = planted(lambda rng: [[0, 1, 2], [0, 3, 4], [0, 3, 3], [0, 4, 4]][rng.integers(4)])
    drawn = strokes(groups, truth, np.flatnonzero(tags[:, 1])[:n_drawn])
    cues = drawn.cues(groups, place(groups, tags, True, {}), True)
    without, given = ((place(groups, tags, True, more).argmax(2).numpy() == truth) for more in ({}, cues))
    pair = np.isin(truth, [1, 2])
    assert without[pair].mean() < 0.7 and given[pair].mean() > 0.97 and given[~pair].mean() > 0.97


@pytest.mark.parametrize("rows", [[0, 1], [0, 3], range(0, 60, 3)], ids=["0 and 1", "0 and 3", "every third"])
def test_a_tag_is_placed_wherever_its_photos_stand_in_the_list(rows):
    photo = iter(range(60))
    groups, truth, tags = planted(lambda rng: [0, rng.integers(1, 4), 4 * (next(photo) in rows)])
    assert (place(groups, tags, True, {}).argmax(2).numpy()[truth == 4] == 4).all()


def test_corrections_on_odd_groups_do_not_turn_their_whole_class():
    """Each is on a group that looks like class 1, and says that it is background."""
    groups, truth, tags = planted(lambda rng: [0, *rng.choice(range(1, 5), 2, replace=False)])
    rows = np.flatnonzero(tags[:, 1])[:3]
    patches = torch.zeros(3, 12, 5)
    patches[range(3), (truth[rows] == 1).argmax(1), 0] = 0.5
    drawn = DrawnGroups(groups.features[rows], patches, patches.sum(2) / 4, 0.01, torch.tensor(rows))
    guess = place(groups, tags, True, drawn.cues(groups, place(groups, tags, True, {}), True))
    assert np.mean(guess.argmax(2).numpy() == truth) > 0.97


def test_filling_in_what_always_comes_with_a_class_parts_the_two():
    groups, truth, tags = planted(lambda rng: [[0, 1, 2, 0], [0, 3, 0, 0], [0, 4, 0, 0]][rng.integers(3)])
    tags, rows = tags * (torch.arange(5) != 2), np.flatnonzero(tags[:, 1])[:2]
    patches = torch.tensor(truth[rows] == 2)[..., None] * torch.eye(5)[0]
    drawn = DrawnGroups(groups.features[rows], patches, patches.sum(2), 0.1, torch.tensor(rows))
    before = place(groups, tags, True, {})
    after = place(groups, tags, True, drawn.cues(groups, before, True)).argmax(2).numpy()
    assert (before.argmax(2).numpy()[truth == 2] == 1).all() and np.array_equal(after, truth * (truth != 2))


def test_a_class_that_was_only_drawn_is_found_in_other_photos():
    groups, truth, tags = planted(lambda rng: [0, *rng.choice(range(1, 5), 2, replace=False)])
    drawn = strokes(groups, truth, np.flatnonzero(tags[:, 4])[:3])
    assert torch.equal(drawn.added_to(tags * (torch.arange(5) < 4), groups), tags)


def test_rare_tags_and_untagged_photos_come_early():
    tags = torch.tensor([[1.0, 1, 0]] * 98 + [[1, 1, 1], [1, 0, 0]])
    order = by_rarity(tags).tolist()
    assert sorted(order) == list(range(100)) and {98, 99} <= set(order[:3])


def test_wide_features_on_several_threads():
    groups, truth, tags = planted(lambda rng: rng.choice(5, 2, replace=False))
    wide, threads = groups._replace(features=groups.features.repeat(1, 1, 7)), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert np.mean(place(wide, tags, False, {}).argmax(2).numpy() == truth) > 0.97
    finally:
        torch.set_num_threads(threads)


def test_a_photo_without_any_tag_or_background_is_left_out(backbone):
    train = scenes(8, 1).train
    tags, preset = train.tags.copy(), DefaultPreset(doubt_tags=False)
    tags[0] = False
    preset.set_params(features__backbone__name=backbone, model__n_updates=5)
    preset.learn(preset.prepare(train.photos), tags, False)
    assert set(preset.lessons_.photo) == set(range(1, 8))
