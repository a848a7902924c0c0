"""Where simulations run: in processes on this machine, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Workers:
    """`jobs` processes here (by default one a core), or the workers of the Dask `scheduler` at that address."""

    jobs: int | None = None
    scheduler: str | None = None

    def run(self, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[tuple[Task, Answer]]:
        """Each task with its answer, in the order in which they finish."""
        call = partial(_on_one_thread, function)
        if self.scheduler is None:
            yield from joblib.Parallel(self.jobs or -1, return_as="generator_unordered")(
                map(joblib.delayed(call), tasks)
            )
            return
        from distributed import Client, as_completed

        with Client(self.scheduler, set_as_default=False) as client:
            for future in as_completed(client.map(call, list(tasks), pure=False), loop=client.loop):
                yield future.result()
                future.release()


def _on_one_thread(function: Callable[[Task], Answer], task: Task) -> tuple[Task, Answer]:
    """Small matrices are quickest on one thread, and their sums then come out the same on every worker."""
    with threadpool_limits(1):
        return task, function(task)
