"""A TFLite network with one float32 input [batch, n] and one float32 output [batch, m]."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An interpreter holds its own copy of the weights, and resizing one replans its memory. So there is one, of the least
# size that LiteRT's kernels work at full speed on.
BATCH_ROWS = 6


class Network:
    """Raises ValueError or RuntimeError, as LiteRT does, if the model is not one that it can run."""

    _announced = False  # a process's first model makes LiteRT print a line to standard error, and no setting stops it

    def __init__(self, model: bytes) -> None:
        from ai_edge_litert.interpreter import Interpreter  # not needed by commands that only read a manifest

        self._lock = threading.Lock()  # an interpreter is not thread-safe
        interpreter = self._interpreter = Interpreter(model_content=model, num_threads=1)
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        ends = [*inputs, *outputs]
        if len(inputs) != 1 or len(outputs) != 1 or any(e["dtype"] != np.float32 or len(e["shape"]) != 2 for e in ends):
            raise ValueError("the network must have one input and one output, each float32 with a row a frame")
        self._input, self._output = (int(end["index"]) for end in ends)
        self.inputs, self.outputs = (int(end["shape"][1]) for end in ends)
        interpreter.resize_tensor_input(self._input, [BATCH_ROWS, self.inputs])
        with nullcontext() if Network._announced else _muted():
            interpreter.allocate_tensors()
        Network._announced = True
        self(np.zeros((1, self.inputs)))  # so that a model which cannot run fails now, not on a frame

    def __call__(self, rows: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        padded = np.zeros((math.ceil(len(rows) / BATCH_ROWS), BATCH_ROWS, self.inputs), np.float32)
        padded.reshape(-1, self.inputs)[: len(rows)] = rows
        answers = np.empty((len(padded), BATCH_ROWS, self.outputs), np.float32)
        with self._lock:
            for batch, answer in zip(padded, answers, strict=True):
                self._interpreter.set_tensor(self._input, batch)
                self._interpreter.invoke()
                answer[:] = self._interpreter.get_tensor(self._output)
        return answers.reshape(-1, self.outputs)[: len(rows)]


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
