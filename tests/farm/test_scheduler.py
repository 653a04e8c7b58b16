import heapq
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.pipeline.scheduler import Scheduler
from lightdata.layout import ViewId


def create_scheduler(shots, cameras, rooms, workers):
    views = [ViewId(shot, view) for shot in range(shots) for view in range(cameras)]
    scheduler = Scheduler(views, lambda shot: f"room {shot % rooms}")
    for worker in range(workers):
        scheduler.add_worker(worker, f"node {worker}")
    return scheduler, views


def simulate_run(scheduler, seconds_per_view):
    """Each worker's views, and when the last view ended."""
    events = [(0.0, worker, False) for worker in range(len(seconds_per_view))]
    assigned = [[] for _ in seconds_per_view]
    while scheduler.unfinished_count:
        now, worker, is_busy = heapq.heappop(events)
        if is_busy:
            scheduler.finish_view(worker, now)
        if view := scheduler.assign_view(worker, now):
            assigned[worker].append(view)
        heapq.heappush(
            events, (now + (seconds_per_view[worker] if view else 0.5), worker, bool(view))
        )
    return assigned, now


def test_workers_stay_with_their_rooms_and_shots_and_finish_together():
    scheduler, views = create_scheduler(shots=200, cameras=10, rooms=25, workers=64)
    assigned, end = simulate_run(scheduler, [1.0] * 64)
    assert sorted(view for worker_views in assigned for view in worker_views) == views
    assert end == 32  # 2000 / 64, rounded up
    assert sum(len({view.shot % 25 for view in worker_views}) for worker_views in assigned) < 2 * 64
    assert sum(len({view.shot for view in worker_views}) for worker_views in assigned) < 2 * 200


def test_one_worker_loads_each_room_once():
    scheduler, _ = create_scheduler(shots=9, cameras=2, rooms=3, workers=1)
    (worker_views,), _ = simulate_run(scheduler, [1.0])
    assert [view.shot % 3 for view in worker_views] == [0] * 6 + [1] * 6 + [2] * 6


def test_no_view_is_assigned_twice():
    scheduler, _ = create_scheduler(shots=1, cameras=2, rooms=1, workers=2)
    assert simulate_run(scheduler, [1.0, 30.0]) == ([[ViewId(0, 0)], [ViewId(0, 1)]], 30)


@pytest.mark.parametrize(("weight", "attempt_count"), [(1, 3), (0.5, 6)])
def test_a_view_that_keeps_failing_is_marked_as_failed(weight, attempt_count):
    scheduler, (view,) = create_scheduler(shots=1, cameras=1, rooms=1, workers=1)
    for attempt in range(1, attempt_count + 1):
        assert scheduler.assign_view(0, 0) == view
        assert scheduler.fail_view(0, weight) == (attempt == attempt_count)
        scheduler.remove_worker(0)
        scheduler.add_worker(0, "node 0")
    assert (scheduler.unfinished_count, scheduler.assign_view(0, 0)) == (0, None)


def test_broken_workers_cannot_use_up_a_views_attempts():
    scheduler, views = create_scheduler(shots=2, cameras=2, rooms=1, workers=6)
    for broken in range(5):
        while scheduler.assign_view(broken, 0):
            assert not scheduler.fail_view(broken)
    done = []
    while view := scheduler.assign_view(5, 0):
        done.append(view)
        scheduler.finish_view(5, 1)
    assert sorted(done) == views


def test_time_left_counts_each_workers_speed_and_the_running_views():
    scheduler, _ = create_scheduler(shots=1, cameras=32, rooms=1, workers=2)
    assert scheduler.estimate_seconds_left(0) is None
    for worker, seconds in enumerate((10, 20)):
        scheduler.assign_view(worker, 0)
        scheduler.finish_view(worker, seconds)
    assert scheduler.estimate_seconds_left(20) == pytest.approx(200)
    scheduler.assign_view(0, 20)
    scheduler.assign_view(1, 20)
    assert scheduler.estimate_seconds_left(25) == pytest.approx(195)


@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 5))
def test_each_view_ends_once_under_random_worker_events(seed, shots, workers):
    rng = random.Random(seed)
    scheduler, views = create_scheduler(shots, 3, 2, workers)
    running, present, done, failed = {}, set(range(workers)), set(), []
    for now in range(5000):
        worker = rng.randrange(workers)
        if worker not in present:
            scheduler.add_worker(worker, f"node {worker}")
            present.add(worker)
        elif worker in running and rng.random() < 0.5:
            scheduler.finish_view(worker, now)
            done.add(running.pop(worker))
        elif worker in running:
            view = running.pop(worker)
            failed += [view] * scheduler.fail_view(worker)
        elif rng.random() < 0.2:
            scheduler.remove_worker(worker)
            present.remove(worker)
        elif view := scheduler.assign_view(worker, now):
            assert view not in done and view not in failed
            running[worker] = view
        if not scheduler.unfinished_count:
            break
    assert sorted([*done, *failed]) == views


def test_a_node_that_breaks_mid_run_marks_no_view_as_failed():
    scheduler, views = create_scheduler(shots=2, cameras=3, rooms=1, workers=1)
    faulty = range(1, 5)
    for worker in faulty:
        scheduler.add_worker(worker, "faulty")
    done = [scheduler.assign_view(1, 0)]
    scheduler.finish_view(1, 1)
    for worker in [*faulty] * 3:
        while scheduler.assign_view(worker, 1):
            assert not scheduler.fail_view(worker)
    while view := scheduler.assign_view(0, 1):
        done.append(view)
        scheduler.finish_view(0, 2)
    assert sorted(done) == views
