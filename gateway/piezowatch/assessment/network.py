"""A TFLite network with one float32 input [batch, n] and one float32 output [batch, m]."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Resizing an interpreter replans its memory, so each of these batch sizes keeps an interpreter of its own.
BATCH_SIZES = (16, 4, 1)


class Network:
    """Raises ValueError or RuntimeError, as LiteRT does, if the model is not one that it can run."""

    _announced = False  # a process's first model makes LiteRT print a line to standard error, and no setting stops it

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._lock = threading.Lock()  # an interpreter is not thread-safe
        self._interpreters: dict[int, Any] = {}
        single = self._open()
        inputs, outputs = single.get_input_details(), single.get_output_details()
        ends = [*inputs, *outputs]
        if len(inputs) != 1 or len(outputs) != 1 or any(e["dtype"] != np.float32 or len(e["shape"]) != 2 for e in ends):
            raise ValueError("the network must have one input and one output, each float32 with a row a frame")
        self._input, self._output = (int(end["index"]) for end in ends)
        self.inputs, self.outputs = (int(end["shape"][1]) for end in ends)
        if not Network._announced:
            Network._announced = True
            with _muted():
                self._allocate(1)
        self(np.zeros((1, self.inputs)))  # so that a model which cannot run fails now, not on a frame

    def __call__(self, rows: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        rows = np.ascontiguousarray(rows, np.float32)
        answers = np.empty((len(rows), self.outputs), np.float32)
        done = 0
        with self._lock:
            for size in BATCH_SIZES:
                while len(rows) - done >= size:
                    interpreter = self._interpreters.get(size) or self._allocate(size)
                    interpreter.set_tensor(self._input, rows[done : done + size])
                    interpreter.invoke()
                    answers[done : done + size] = interpreter.get_tensor(self._output)
                    done += size
        return answers

    def _open(self) -> Any:
        from ai_edge_litert.interpreter import Interpreter  # not needed by commands that only read a manifest

        return Interpreter(model_content=self._model, num_threads=1)

    def _allocate(self, size: int) -> Any:
        interpreter = self._interpreters[size] = self._open()
        interpreter.resize_tensor_input(self._input, [size, self.inputs])
        interpreter.allocate_tensors()
        return interpreter


@contextmanager
def _muted() -> Iterator[None]:
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
