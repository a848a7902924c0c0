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
            parallel = joblib.Parallel(self.jobs or -1, return_as="generator_unordered")
            yield from parallel(map(joblib.delayed(call), tasks))
        else:
            from piezowatch_training.sweeps.cluster import run_on_cluster  # Dask is slow to import

            yield from run_on_cluster(self.scheduler, call, tasks)


def _on_one_thread(function: Callable[[Task], Answer], task: Task) -> tuple[Task, Answer]:
    """Small matrices are quickest on one thread, and their sums then come out the same on every worker."""
    with threadpool_limits(1):
        return task, function(task)
