"""The worker's process, and the messages that it exchanges over its standard streams.

It speaks first, with its process ID and `{"idle": True}`, and ends each answer with the latter. It is spoken to only
while idle, so the other side never waits on a full pipe.
"""

from __future__ import annotations

import io
import os
import sys
from typing import IO, Any

import numpy as np

from ..cascade.stages import Stages
from ..editing.solver import Solver
from ..errors import InputError
from ..history.archive import read_archive, write_archive
from ..image.volume import Volume

LENGTH_BYTES = 8


def send(pipe: IO[bytes], **message: Any) -> None:
    write_archive(body := io.BytesIO(), message, compressed=False)
    pipe.write(body.getbuffer().nbytes.to_bytes(LENGTH_BYTES, "little") + body.getvalue())
    pipe.flush()


def send_scan(pipe: IO[bytes], scan: Volume) -> None:
    """The voxels follow bare, so that they are never copied and never reach the disk."""
    send(pipe, shape=scan.shape, dtype=scan.array.dtype.str, ijk_to_ras=scan.ijk_to_ras)
    pipe.write(np.ascontiguousarray(scan.array).data.cast("B"))
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, Any]:
    length = int.from_bytes(_read(pipe, LENGTH_BYTES), "little")
    with read_archive(io.BytesIO(_read(pipe, length)), "A message") as message:
        return message


def _read(pipe: IO[bytes], length: int) -> bytes:
    if len(data := pipe.read(length)) < length:
        raise EOFError
    return data


def serve(device: str) -> None:
    """Answer until the other side closes the pipe. Any error but an `InputError` ends the process."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for a message
    solver = Solver(Volume(np.zeros((1, 1, 1)), np.eye(4)), None, device, True, Stages())
    answer: dict[str, Any] = {"pid": os.getpid()}
    try:
        while True:
            send(answers, idle=True, **answer)
            request = receive(requests)
            if "shape" in request:
                voxels = _read(requests, int(np.prod(request["shape"])) * np.dtype(request["dtype"]).itemsize)
                array = np.frombuffer(voxels, request["dtype"]).reshape(request["shape"])
                solver, answer = solver.use(Volume(array, request["ijk_to_ras"]).upright(), solver.model), {}
            else:
                if (model := request.get("model")) or solver.model:  # the file may have been trained anew
                    solver = solver.use(solver.scan, model)
                answer = _answer(solver, request, answers)
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        os._exit(0)


def _answer(solver: Solver, request: dict[str, Any], answers: IO[bytes]) -> dict[str, Any]:
    try:
        if "warm_up" in request:
            solver.cascade.rehearse()
            return {"device": solver.cascade.device.type}
        solver.follow_image = request["follow_image"]
        state = solver.run(request["base"], request["done"], request["batches"], lambda s: send(answers, stage=s))
        return {"state": state}
    except InputError as error:
        return {"error": str(error)}
