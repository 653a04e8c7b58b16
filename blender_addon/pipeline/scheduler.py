"""Which worker renders which view next. It has no threads, I/O or clock."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from lightdata.layout import ViewId

MAX_ATTEMPTS = 3


@dataclass(eq=False)
class _RoomQueue:
    """Each shot is the list of its waiting views, in reverse order."""

    unstarted_shots: deque[list[ViewId]] = field(default_factory=deque)
    started_shots: list[list[ViewId]] = field(default_factory=list)
    waiting_count: int = 0
    workers: set["_WorkerState"] = field(default_factory=set)


@dataclass(eq=False)
class _WorkerState:
    node_id: str
    room: _RoomQueue | None = None
    shot: list[ViewId] = field(default_factory=list)
    view: ViewId | None = None
    start_time: float = 0.0
    rendered_count: int = 0
    render_seconds: float = 0.0

    @property
    def seconds_per_view(self) -> float:
        """0 until it has rendered a view."""
        return self.render_seconds / self.rendered_count if self.rendered_count else 0.0


@dataclass
class _FailureHistory:
    workers: frozenset[_WorkerState] = frozenset()
    attempts: float = 0


class Scheduler:
    """A worker stays with its shot, then with its room, and only then moves to another room.

    Views are assigned one at a time, so no worker is idle while any view is waiting.
    """

    def __init__(self, views: Iterable[ViewId], get_room: Callable[[int], str]) -> None:
        """`get_room` returns the room of a shot index."""
        shots: dict[int, list[ViewId]] = {}
        for view in views:
            shots.setdefault(view.shot, []).append(view)
        rooms: dict[str, _RoomQueue] = {}
        for index, shot in shots.items():
            room = rooms.setdefault(get_room(index), _RoomQueue())
            room.unstarted_shots.append(shot[::-1])
            room.waiting_count += len(shot)
        self.unfinished_count = sum(room.waiting_count for room in rooms.values())
        self._unstarted_rooms = deque(sorted(rooms.values(), key=lambda room: -room.waiting_count))
        self._started_rooms: list[_RoomQueue] = []
        self._workers: dict[Hashable, _WorkerState] = {}
        self._removed_workers: dict[Hashable, _WorkerState] = {}
        self._failures: dict[ViewId, _FailureHistory] = {}
        self._retries: dict[frozenset[_WorkerState], deque[ViewId]] = {}  # by failed workers

    @property
    def worker_count(self) -> int:
        return len(self._workers)

    def add_worker(self, key: Hashable, node_id: str) -> None:
        """A worker that returns on the same node keeps its speed and its failures."""
        worker = self._removed_workers.pop(key, None)
        if worker is None or worker.node_id != node_id:
            worker = _WorkerState(node_id)
        self._workers[key] = worker
        if worker.room:
            worker.room.workers.add(worker)

    def remove_worker(self, key: Hashable) -> None:
        """The worker must have no view assigned."""
        if worker := self._workers.pop(key, None):
            self._removed_workers[key] = worker
            if worker.room:
                worker.room.workers.discard(worker)

    def assign_view(self, key: Hashable, now: float) -> ViewId | None:
        """The worker's next view, or None if there is currently none for it."""
        worker = self._workers[key]
        worker.view, worker.start_time = self._pop_retry(worker) or self._pop_new_view(worker), now
        return worker.view

    def finish_view(self, key: Hashable, now: float, was_rendered: bool = True) -> None:
        worker, view = self._release_view(key)
        if was_rendered:
            worker.rendered_count += 1
            worker.render_seconds += now - worker.start_time
        self._failures.pop(view, None)
        self.unfinished_count -= 1

    def fail_view(self, key: Hashable, attempts: float = 1) -> bool:
        """Count a failure as `attempts` attempts. Return True if the view will not be retried."""
        worker, view = self._release_view(key)
        history = self._failures.setdefault(view, _FailureHistory())
        history.workers |= {worker}
        history.attempts += attempts
        is_exhausted = attempts > 0 and history.attempts >= MAX_ATTEMPTS
        if is_exhausted and self._is_permanent_failure(history.workers):
            del self._failures[view]
            self.unfinished_count -= 1
            return True
        self._retries.setdefault(history.workers, deque()).append(view)
        return False

    def estimate_seconds_left(self, now: float) -> float | None:
        workers = self._workers.values()
        durations = [worker.seconds_per_view for worker in workers if worker.seconds_per_view]
        if not durations:
            return None
        mean = sum(durations) / len(durations)
        rate = sum(1 / (worker.seconds_per_view or mean) for worker in workers)
        running = [(w.seconds_per_view or mean, now - w.start_time) for w in workers if w.view]
        completed = sum(min(elapsed / duration, 0.9) for duration, elapsed in running)
        max_remaining = max((duration - elapsed for duration, elapsed in running), default=0)
        return max((self.unfinished_count - completed) / rate, max_remaining, 0)

    def _release_view(self, key: Hashable) -> tuple[_WorkerState, ViewId]:
        worker = self._workers[key]
        view, worker.view = worker.view, None
        assert view is not None
        return worker, view

    def _is_permanent_failure(self, failed: frozenset[_WorkerState]) -> bool:
        """A faulty node must not use up the attempts of valid views."""
        is_confirmed = len({w.node_id for w in failed}) > 1 or not self._get_untried_nodes(failed)
        has_rendered = any(worker.rendered_count for worker in failed)
        return (is_confirmed and has_rendered) or failed.issuperset(self._workers.values())

    def _get_untried_nodes(self, failed: frozenset[_WorkerState]) -> set[str]:
        return {w.node_id for w in self._workers.values()} - {w.node_id for w in failed}

    def _pop_retry(self, worker: _WorkerState) -> ViewId | None:
        """A failed view goes to a node that has not tried it, or else to such a worker."""
        for failed, views in self._retries.items():
            if untried_nodes := self._get_untried_nodes(failed):
                can_retry = worker.node_id in untried_nodes
            else:
                can_retry = worker not in failed or failed.issuperset(self._workers.values())
            if can_retry:
                if len(views) == 1:
                    del self._retries[failed]
                return views.popleft()
        return None

    def _pop_new_view(self, worker: _WorkerState) -> ViewId | None:
        has_room = worker.room and worker.room.waiting_count
        room = worker.room if has_room else self._assign_room(worker)
        if room is None:
            return None
        if not worker.shot:
            room.started_shots = [shot for shot in room.started_shots if shot]
            if room.unstarted_shots:
                worker.shot = room.unstarted_shots.popleft()
                room.started_shots.append(worker.shot)
            else:
                worker.shot = max(room.started_shots, key=len)
        room.waiting_count -= 1
        return worker.shot.pop()

    def _assign_room(self, worker: _WorkerState) -> _RoomQueue | None:
        self._started_rooms = [room for room in self._started_rooms if room.waiting_count]
        if self._unstarted_rooms:
            room = self._unstarted_rooms.popleft()
            self._started_rooms.append(room)
        elif self._started_rooms:
            room = max(self._started_rooms, key=lambda r: r.waiting_count / (len(r.workers) + 1))
        else:
            return None
        if worker.room:
            worker.room.workers.discard(worker)
        worker.room = room
        room.workers.add(worker)
        return room
