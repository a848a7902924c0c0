"""Tasks on a Dask cluster. Dask gives a dead worker's tasks to the others, and the workers need none of our files."""

import io
import logging
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client, KilledWorker, as_completed
from distributed.client import FutureCancelledError
from msgspec.structs import replace

from piezowatch.errors import InputError
from piezowatch_solver.structure.sections import Geometry

Task = TypeVar("Task")
Answer = TypeVar("Answer")

CONNECT_S = 10


def run_on_cluster(address: str, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
    parcel = io.BytesIO()
    _Packer(parcel).dump(function)
    if not (work := list(tasks)):
        return
    with _connect(address) as client:
        # A task, unlike scattered data, is made again if its worker dies.
        packed = client.submit(bytes, parcel.getvalue())
        futures = client.map(_unpack_and_call, work, packed=packed, release=version("piezowatch"), pure=False)
        try:
            if not client.nthreads():
                print(f"Waiting for a worker to join {address}", file=sys.stderr)
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()
        except KilledWorker as error:
            raise InputError(f"{address}: worker after worker died on one task; their logs give the cause") from error
        except (FutureCancelledError, OSError) as error:
            raise InputError(f"{address}: the cluster failed; run this again to resume ({_cause(error)})") from error


def _connect(address: str) -> Client:
    for name in ("distributed", "distributed.client"):  # they log a lost connection as pages of tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address}: a scheduler's address is tcp://HOST:PORT") from error
    except OSError as error:
        raise InputError(f"{address}: no Dask scheduler answered there within {CONNECT_S} s") from error


def _cause(error: Exception) -> str:
    return " ".join(str(error.reason if isinstance(error, FutureCancelledError) else error).split())


def _unpack_and_call(task: object, packed: bytes, release: str) -> Any:
    if (own := version("piezowatch")) != release:
        raise InputError(f"a worker has piezowatch {own} and this machine {release}: install one release on all")
    return pickle.loads(packed)(task)


class _Packer(pickle.Pickler):
    """Puts a geometry's mesh in with it, since a worker may have no file at that path, or another."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Geometry) and value.mesh:
            return _with_mesh, (replace(value, mesh=None, regions=None), value.regions, Path(value.mesh).read_bytes())
        return NotImplemented


def _with_mesh(geometry: Geometry, regions: Any, content: bytes) -> Geometry:
    return replace(geometry, mesh=_mesh_file(content).name, regions=regions)


@cache
def _mesh_file(content: bytes) -> Any:
    """It lasts as long as the worker."""
    file = tempfile.NamedTemporaryFile(suffix=".msh")  # noqa: SIM115
    file.write(content)
    file.flush()
    return file
