"""Threads that last for one call, so that a process may fork between calls."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(
    work: Callable[[Item, Event | None], Result], items: Iterable[Item], workers: int
) -> Generator[tuple[Item, Result], None, None]:
    """It takes only a few items ahead. `work` is given an event that is set once its result is not wanted."""
    if workers == 1:
        yield from ((item, work(item, None)) for item in items)
        return

    stop = Event()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="entiflow")
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def oldest() -> tuple[Item, Result]:
        item, future = pending.popleft()
        return item, future.result()

    try:
        for item in items:
            pending.append((item, pool.submit(work, item, stop)))
            if len(pending) > 4 * workers:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
