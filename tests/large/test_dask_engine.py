"""Dask, on a cluster of worker processes."""

import os
import signal
from functools import partial

import pytest
from engine_checks import PAIR, EngineChecks, require_module
from streams import assert_same

import calipers as cp

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    require_module("distributed")
    import dask
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"dataframe.convert-string": False}),  # or Dask turns lists of labels into text
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture
def scatter(client):
    import dask.dataframe as dd

    return lambda rows, partitions: dd.from_pandas(rows.reset_index(drop=True), npartitions=partitions)


class TestDask(EngineChecks):
    pass


def test_states_are_merged_as_a_tree_on_the_workers(client, scatter):
    from distributed import get_task_stream

    with get_task_stream(client) as stream:
        cp.evaluate("y", proba="p", data=scatter(PAIR, 16))
    assert sum("_combine" in str(task["key"]) for task in stream.data) == 4 + 1


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_the_local_schedulers_work_too(scatter, scheduler):
    import dask

    with dask.config.set(scheduler=scheduler):
        assert_same(cp.evaluate("y", proba="p", data=scatter(PAIR, 6)), cp.evaluate("y", proba="p", data=PAIR))


def test_a_series_is_refused(scatter):
    with pytest.raises(cp.InputError, match="must be a Dask DataFrame"):
        cp.evaluate(data=scatter(PAIR, 2)["y"])


def test_killing_a_worker_changes_nothing(client, scatter, tmp_path):
    def die_once(marker, rows):
        if len(rows) and rows.index[0] == 700 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    marker, workers = tmp_path / "killed", set(client.run(os.getpid).values())
    frame = scatter(PAIR, 12).map_partitions(partial(die_once, marker), meta=PAIR[:0])
    found, expected = (cp.compare("y", proba=["p", "rival"], by="country", data=data) for data in (frame, PAIR))
    assert int(marker.read_text()) in workers
    assert_same(found, expected)
    client.wait_for_workers(2)
