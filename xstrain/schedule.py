"""Run one description of the work either at once, on threads, or lazily, as a dask graph."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import getitem
from typing import Any, Protocol
from uuid import uuid4

import dask
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, List, Task, TaskRef


class Schedule(Protocol):
    """Results may be placeholders: index them, or pass them on to `call` and `map`, alone or in lists."""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """One task."""

    def map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Independent tasks, one per tuple of arguments. Those well under a millisecond are quicker by `call`."""

    def share(self, value: Any) -> Any:
        """A constant that many tasks use."""

    def split(self, frames: Any) -> list[Any]:
        """An array's items along its first axis."""

    def array(self, result: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        """A result as a NumPy or dask array."""

    def stack(self, results: Iterable[Any], shape: tuple[int, ...], dtype: Any) -> Any:
        """Results of one shape as an array with a new first axis. Those of a generator are not all held twice."""

    def gather(self, results: list[Any]) -> list[Any]:
        """Results of any kind, computed now. Work that they share is done once."""


class Eager:
    """Computes as it goes, on as many threads as dask would use."""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        tasks = list(arguments)
        results: list[Any] = [None] * len(tasks)
        queue = enumerate(tasks)

        def work() -> None:
            try:
                for index, task in queue:
                    results[index] = function(*task)
            finally:  # after an error or an interrupt, no thread starts another task
                deque(queue, 0)

        threads = min(dask.config.get("num_workers", None) or CPU_COUNT, len(tasks))
        others = [_pool().submit(work) for _ in range(threads - 1)]
        work()
        for other in others:
            other.cancel() or other.result()
        return results

    def share(self, value: Any) -> Any:
        return value

    def split(self, frames: Any) -> list[Any]:
        return list(frames)

    def array(self, result: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.asarray(result, dtype)

    def stack(self, results: Iterable[Any], shape: tuple[int, ...], dtype: Any) -> Any:
        return np.fromiter(results, (dtype, shape)) if shape else np.fromiter(results, dtype)

    def gather(self, results: list[Any]) -> list[Any]:
        return results


class Later:
    """A result that a dask graph will compute."""

    def __init__(self, node: Task | TaskRef) -> None:
        self.node = node

    def __getitem__(self, index: int) -> "Later":
        return Later(Task(None, getitem, self.node, index))


class Lazy:
    """Builds a dask graph, with one frame to a chunk. `dask.delayed` would take time as the square of the frames."""

    def __init__(self) -> None:
        self._tasks: dict[Any, Any] = {}  # those that no array holds yet
        self._arrays: list[Any] = []  # whose tasks they may use

    def call(self, function: Callable[..., Any], *arguments: Any) -> Later:
        key = _name(function.__name__)
        self._tasks[key] = Task(key, function, *map(_node, arguments))
        return Later(TaskRef(key))

    def map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        return [self.call(function, *task) for task in arguments]

    def share(self, value: Any) -> Later:
        key = _name("shared")
        self._tasks[key] = DataNode(key, value)
        return Later(TaskRef(key))

    def split(self, frames: Any) -> list[Any]:
        if isinstance(frames, np.ndarray):
            return [self.share(frame) for frame in frames]
        frames = frames.rechunk((1, *frames.shape[1:]))
        self._arrays.append(frames)
        return [Later(TaskRef(key))[0] for key in flatten(frames.__dask_keys__())]

    def array(self, result: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        return self._chunked([result], [(size,) for size in shape], dtype)

    def stack(self, results: Iterable[Any], shape: tuple[int, ...], dtype: Any) -> Any:
        results = list(results)
        return self._chunked(results, [(1,) * len(results), *((size,) for size in shape)], dtype)

    def gather(self, results: list[Any]) -> list[Any]:
        key = _name("gathered")
        self._tasks[key] = Task(key, list, _node(results))
        return Delayed(key, HighLevelGraph.from_collections(key, self._tasks, self._arrays)).compute()

    def _chunked(self, results: Sequence[Any], chunks: list[tuple[int, ...]], dtype: Any) -> Any:
        from dask.array import Array

        name = _name("tracked")
        for index, result in zip(np.ndindex(*map(len, chunks)), results, strict=True):
            key = (name, *index)
            self._tasks[key] = Task(key, np.array, _node(result), dtype, copy=None, ndmin=len(chunks))
        graph, self._tasks = HighLevelGraph.from_collections(name, self._tasks, self._arrays), {}
        self._arrays.append(Array(graph, name, tuple(chunks), dtype))
        return self._arrays[-1]


def _name(prefix: str) -> str:
    return f"{prefix.strip('_')}-{uuid4().hex}"


def _node(argument: Any) -> Any:
    if isinstance(argument, list):
        return List(*map(_node, argument))
    return argument.node if isinstance(argument, Later) else argument


_POOLS: dict[int, ThreadPoolExecutor] = {}


def _pool() -> ThreadPoolExecutor:
    """This process's threads. A forked child must not wait on its parent's."""
    if os.getpid() not in _POOLS:
        _POOLS[os.getpid()] = ThreadPoolExecutor(CPU_COUNT, thread_name_prefix="xstrain")
    return _POOLS[os.getpid()]
