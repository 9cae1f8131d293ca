"""Noisy tags, and sweeps on a real scheduler with two workers on loopback."""

import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from wrbmlib.cli import main
from wrbmlib.cluster import Cluster
from wrbmlib.datasets.noise import Noise
from wrbmlib.datasets.scenes import scenes
from wrbmlib.wrbm.preset import PaperPreset

POINTS = [Noise("false", percent, 1, repeat) for percent in (50, 100) for repeat in range(6)]
SETTINGS = {"features": {"sift_words": 8, "colour_words": 8, "superpixels": 20}, "model": {"min_updates": 40}}


@given(st.sampled_from(["false", "plausible"]), st.integers(0, 100), st.integers(1, 3), st.integers(0, 9))
def test_the_stated_share_of_photos_gets_the_stated_number_of_false_tags(kind, percent, extra, repeat):
    tags = np.random.default_rng(repeat).permuted(np.tile(np.arange(9) < 3, (100, 1)), axis=1)
    noisy = Noise(kind, percent, extra, repeat).apply(tags)
    assert (noisy >= tags).all()
    assert sorted(noisy.sum(1)) == [3] * (100 - percent) + [3 + extra] * percent


def test_dropping_spares_the_background_and_plausible_tags_follow_cooccurrence():
    kept = Noise("dropped", 30).apply(np.ones((2000, 4), bool), background=True).mean(0)
    assert kept == pytest.approx([1, 0.7, 0.7, 0.7], abs=0.03)
    tags = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1]] * 50, bool)
    assert (Noise("plausible", 100, 1).apply(tags)[::3] == [1, 1, 0]).all()


@pytest.fixture(scope="module")
def trial():
    data, preset = scenes(24, 4, height=48), PaperPreset.from_settings(SETTINGS)
    prepared = preset.prepare(data.train.photos)

    def weights(noise):
        model = preset.changed(model__random_state=noise.repeat)
        return model.learn(prepared, noise.apply(data.train.tags), False).get_state()["model.weights"]

    return weights


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(trial, scheduler):
    victim, found = scheduler.workers[0].pid, []
    for result in Cluster(scheduler.scheduler_address).map(trial, POINTS * 2):
        found.append(result)
        if len(found) == 3:
            os.kill(victim, signal.SIGKILL)
    np.testing.assert_equal(found, list(Cluster(workers=0).map(trial, POINTS)) * 2)


def test_shared_data_reaches_each_worker_once_and_results_keep_their_order(scheduler):
    def count_calls(calls, item):
        calls.append(item)
        return item, os.getpid(), len(calls)

    results = list(Cluster(scheduler.scheduler_address).map(partial(count_calls, []), range(40)))
    assert [item for item, _, _ in results] == list(range(40))
    for pid in {pid for _, pid, _ in results}:  # A second copy would start counting from 1 again.
        counts = sorted(count for _, own, count in results if own == pid)
        assert counts == list(range(1, len(counts) + 1))


def test_features_can_be_extracted_on_the_cluster(scheduler):
    preset, photos = PaperPreset.from_settings(SETTINGS), scenes(24, 4, height=48).train.photos
    there = preset.prepare(photos, Cluster(scheduler.scheduler_address).map)
    assert np.array_equal(there.visible, preset.prepare(photos).visible)


def test_the_commands_give_the_same_masks_on_a_cluster_that_loses_a_worker(
    collection, backbone, tmp_path, monkeypatch
):
    def masks(name, *options):
        photos, model = collection / "photos", tmp_path / f"{name}.safetensors"
        train = ["train", photos, "--tags", collection / "tags.csv", "--out", model, "--backbone", backbone]
        for command in (train, ["segment", model, photos, "--out", tmp_path / name]):
            assert main(list(map(str, [*command, *options]))) == 0
        return [path.read_bytes() for path in sorted((tmp_path / name / "masks").iterdir())]

    def kill_one_midway(self, work, items):
        for number, result in enumerate(spread(self, work, items)):
            if number == 20 and work.func.__name__ == "_output":
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)
            yield result

    spread, killed = Cluster.map, []
    monkeypatch.setattr(Cluster, "map", kill_one_midway)
    monkeypatch.setenv("WRBM_CACHE_GB", "0")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        there = masks("there", "--scheduler", cluster.scheduler_address)
    assert killed and len(there) == 60 and there == masks("here")


def test_the_scheduler_needs_no_wrbmlib(tmp_path):
    code = (
        "import sys; sys.modules['wrbmlib'] = None; from distributed.cli import dask_scheduler as d; d.main()"
    )
    address = ["--scheduler-file", tmp_path / "address.json"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *address]
    commands = [["-c", code, "--port", "0"], ["-m", "distributed.cli.dask_worker", "--no-nanny"]]
    processes = [subprocess.Popen([sys.executable, *command, *local]) for command in commands]
    try:
        with Client(scheduler_file=address[1], timeout=60) as client:
            cluster = Cluster(client.scheduler.address)
        assert list(cluster.map(Noise._asdict, POINTS)) == [point._asdict() for point in POINTS]
    finally:
        for process in processes:
            process.kill()
