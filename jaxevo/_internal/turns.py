"""Jobs that take turns, so that one call can serve what several of them ask for.

Each job has a thread, but only one runs at a time, and always in the same order. So jobs need no
locks, and processes that run the same jobs meet in the same order too.
"""

import contextvars
import queue
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple


class Cancelled(BaseException):
    """Raised in the jobs that are waiting when another one ends with an error."""


class _Call(NamedTuple):
    job: "_Job"
    key: Hashable
    request: Any
    serve: Callable[[list], Sequence]
    reply: Future


class _Job:
    def __init__(self, work: Callable[[], object], company: int) -> None:
        self.company, self.away_s = company, 0.0
        self._turn, self._is_cancelled = threading.Semaphore(0), False
        self._news: queue.SimpleQueue[_Call | BaseException | None] = queue.SimpleQueue()
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=(self._run, work), daemon=True)
        self._thread.start()

    def go_on(self) -> _Call | None:
        """Runs the job up to its next call, or to its end."""
        self._turn.release()
        if isinstance(news := self._news.get(), BaseException):
            raise news
        return news

    def cancel(self) -> None:
        """Waits until the job has cleaned up, unless it has ended already."""
        self._is_cancelled = True
        self._turn.release()
        self._thread.join()

    def ask(self, call: _Call) -> Any:
        """Gives up the turn, from the job's own thread, until the call has been served."""
        began = time.perf_counter()
        self._news.put(call)
        self._wait_for_turn()
        self.away_s += time.perf_counter() - began
        return call.reply.result()

    def _wait_for_turn(self) -> None:
        if not self._is_cancelled:
            self._turn.acquire()
        if self._is_cancelled:
            raise Cancelled

    def _run(self, work: Callable[[], object]) -> None:
        _JOB.set(self)
        try:
            self._wait_for_turn()
            work()
        except BaseException as error:
            self._news.put(error)
        else:
            self._news.put(None)


_JOB: contextvars.ContextVar[_Job | None] = contextvars.ContextVar("job", default=None)


def take_turns(works: Sequence[Callable[[], object]]) -> None:
    """Runs the jobs to their ends. The first error cancels the others, and is raised here."""
    if len(works) == 1:
        works[0]()
        return
    jobs = waiting = [_Job(work, len(works)) for work in works]
    try:
        while calls := [call for job in waiting if (call := job.go_on())]:
            for key in dict.fromkeys(call.key for call in calls):
                _serve([call for call in calls if call.key == key])
            waiting = [call.job for call in calls]
    finally:
        for job in jobs:
            job.cancel()


def _serve(calls: Sequence[_Call]) -> None:
    began = time.perf_counter()
    try:
        replies = calls[0].serve([call.request for call in calls])
    except Exception as error:
        for call in calls:
            call.reply.set_exception(error)
        return
    share_s = (time.perf_counter() - began) / len(calls)
    for call, reply in zip(calls, replies, strict=True):
        call.job.away_s -= share_s
        call.reply.set_result(reply)


def together[Request, Reply](
    key: Hashable, request: Request, serve: Callable[[list[Request]], Sequence[Reply]]
) -> Reply:
    """The reply to a request, once every other job has ended or has made a request too.

    All requests with equal keys go to one call of the first one's `serve`. Outside `take_turns`,
    a request is served at once.
    """
    job = _JOB.get()
    return job.ask(_Call(job, key, request, serve, Future())) if job else serve([request])[0]


def company() -> int:
    """The most requests that one call of `serve` can get."""
    return job.company if (job := _JOB.get()) else 1


def clock() -> float:
    """Seconds as on `perf_counter`. A job counts its own turns, and its share of each call."""
    return time.perf_counter() - (job.away_s if (job := _JOB.get()) else 0.0)
