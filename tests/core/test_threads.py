"""How many threads a job gets."""

import threading
import time

import pytest

from calipers import blocks


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 1),
        ({"cpu.max": "400000 100000\n"}, 4),
        ({"cpu.max": "max 100000\n"}, blocks.MOST_THREADS),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, blocks.MOST_THREADS),
        ({}, blocks.MOST_THREADS),
    ],
)
def test_threads_follow_a_containers_quota(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    quota = blocks._cpu_quota(str(tmp_path))
    monkeypatch.setattr(blocks, "_cpu_quota", lambda: quota)
    monkeypatch.setattr(blocks.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("CALIPERS_THREADS", raising=False)
    assert blocks.thread_count(10**7) == cores


@pytest.mark.parametrize(
    ("seconds", "helpers"),
    [([1e-5] * 20, 0), ([2e-4, *[1e-5] * 19], 0), ([1e-4] * 20, 2), ([1e-2] * 20, 3)],
    ids=["quick", "slow at first", "middling", "slow"],
)
def test_only_enough_work_starts_threads(seconds, helpers, monkeypatch):
    clock, started, start = [0.0], [], threading.Thread.start
    monkeypatch.setenv("CALIPERS_THREADS", "4")
    monkeypatch.setattr(blocks, "WORK_PER_THREAD", 5e-4)
    monkeypatch.setattr(blocks, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(start(thread)))

    def work(block):
        clock[0] += seconds[block.start // blocks.BLOCK]
        return block.start // blocks.BLOCK

    assert blocks.map_blocks(work, 20 * blocks.BLOCK) == list(range(20))
    assert len(started) == helpers


def test_a_helper_leaves_when_threads_are_slower_than_one(monkeypatch):
    clock, caller = [0.0], threading.get_ident()
    monkeypatch.setenv("CALIPERS_THREADS", "2")
    monkeypatch.setattr(blocks, "perf_counter", lambda: clock[0])

    def work(block):
        clock[0] += 1 if block.start < 2 * blocks.BLOCK else 3
        time.sleep(1e-3)
        return threading.get_ident()

    workers = blocks.map_blocks(work, 80 * blocks.BLOCK)
    assert set(workers[30:]) == {caller}


@pytest.mark.parametrize(("threads", "each"), [(1, 1), (2, 1), (5, 2), (8, 4)])
def test_jobs_side_by_side_share_the_threads(threads, each, monkeypatch):
    monkeypatch.setenv("CALIPERS_THREADS", str(threads))
    jobs = [lambda at=at: (at, blocks.thread_count(10**7)) for at in range(3)]
    assert blocks.side_by_side(jobs, 10**7) == [(at, each) for at in range(3)]
    assert blocks.thread_count(10**7) == threads


def test_an_interruption_between_items_stops_the_helpers(monkeypatch):
    done, start = [], threading.Thread.start

    def interrupted(thread):
        start(thread)
        raise KeyboardInterrupt

    monkeypatch.setenv("CALIPERS_THREADS", "2")
    monkeypatch.setattr(threading.Thread, "start", interrupted)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        blocks.map_threads(lambda item: done.append(time.sleep(0.01)), range(200), 10**9)
    assert threading.active_count() == threads
    assert len(done) < 200
