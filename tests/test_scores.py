import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import accuracy_score, jaccard_score, recall_score

from wrbmlib import InputError
from wrbmlib.evaluation import evaluate
from wrbmlib.files.classes import write_classes
from wrbmlib.files.masks import write_mask
from wrbmlib.scores import blind_baselines, confusion, summarise


@given(st.integers(0, 1000))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, guess = (rng.choice(values, (3, 5, 4)).astype(np.uint8) for values in ([0, 1, 3, 255], 5))
    pair = truth[truth != 255], guess[truth != 255]
    over = {"labels": np.unique(pair[0]), "average": "macro"}
    expected = [recall_score(*pair, **over), accuracy_score(*pair), jaccard_score(*pair, **over)]
    assert list(summarise(confusion(truth, guess, 5)).values()) == pytest.approx(100 * np.array(expected))


def test_blind_baselines_on_a_worked_example():
    train, areas = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0]], bool), np.array([[6, 2, 0], [0, 4, 2]])
    counts = {
        name.removeprefix("no pixels: "): own
        for (_, name), own in blind_baselines(train, areas > 0, areas).items()
    }
    assert counts["rarest own tag"].tolist() == [[0, 6, 0], [0, 2, 4], [0, 0, 2]]
    assert counts["commonest own tag"].tolist() == [[6, 0, 0], [2, 4, 0], [0, 2, 0]]
    assert counts["random own tag"].tolist() == [[3, 3, 0], [1, 3, 2], [0, 1, 1]]
    assert counts["commonest tag"].tolist() == [[6, 0, 0], [6, 0, 0], [2, 0, 0]]


def folders(tmp_path, guessed, guesses, true, truths):
    for folder, prefix, classes, masks in (("out", "masks/", guessed, guesses), ("true", "", true, truths)):
        for name, mask in masks.items():
            write_mask(tmp_path / folder / f"{prefix}{name}.png", np.array([mask]), classes)
        write_classes(tmp_path / folder, classes)
    return tmp_path / "out", tmp_path / "true"


def test_folders_are_matched_by_class_name_without_unlabelled_pixels(tmp_path):
    guesses = {"d/a": [0, 0, 1, 2, 2], "extra": [0]}
    result = evaluate(
        *folders(tmp_path, ["sea", "sky", "ufo"], guesses, ["Sky", "Sea"], {"d/a": [1, 0, 0, 0, 255]})
    )
    assert result.scores.loc["masks"].tolist() == pytest.approx([200 / 3, 50, 125 / 3])
    assert (result.scored, result.without_truth, result.only_predicted) == (1, 1, ["ufo"])


def test_foreground_iou_is_a_mean_over_photos(tmp_path):
    classes = ["background", "foreground"]
    guesses, truths = {"a": [1, 1, 1, 1], "b": [1, 1, 1, 0]}, {"a": [1, 1, 1, 1], "b": [1, 0, 255, 0]}
    assert evaluate(*folders(tmp_path, classes, guesses, classes, truths)).foreground_iou == 75


def test_black_and_white_true_masks_do_not_pass_for_unlabelled_ones(tmp_path):
    classes = ["background", "cat", "dog"]
    out, true = folders(tmp_path, classes, {"a": [0, 2]}, classes, {"a": [0, 255]})
    with pytest.raises(InputError, match="only 0 and 255.*list only the background and that class"):
        evaluate(out, true)
    write_classes(true, ["background", "dog"])
    assert evaluate(out, true).per_class.IoU.to_dict() == {"background": 100, "dog": 100}


@pytest.mark.parametrize(
    ("names", "truth"),
    [
        (["_background_", "cat"], [0, 1, 1]),
        (["cat", "background"], [1, 0, 0]),
        (["no", "yes"], [0, 255, 255]),
        ([], [0, 255, 255]),
    ],
)
def test_a_foreground_model_is_scored_against_any_two_classes(tmp_path, names, truth):
    out, true = folders(
        tmp_path, ["background", "foreground"], {"a": [0, 0, 1]}, names or ["x"], {"a": truth}
    )
    Image.fromarray(np.uint8([truth])).save(true / "a.png")
    if not names:
        (true / "classes.txt").unlink()
    assert evaluate(out, true).foreground_iou == 50
    write_classes(true, ["background", "cat", "dog"])
    with pytest.raises(InputError, match="no name in common"):
        evaluate(out, true)


def test_masks_that_cannot_be_scored_are_listed_together(tmp_path):
    truths = {"size": [0, 0], "index": [7], "alone": [0]}
    with pytest.raises(InputError, match=r"(?s)\(3\).*alone.png.*index.png.*7.*size.png"):
        evaluate(*folders(tmp_path, ["sea"], {"size": [0], "index": [0]}, ["sea"], truths))
