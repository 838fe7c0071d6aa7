"""Computes in another process, because Slicer's main thread keeps the GIL and a crash must lose nothing."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from ..editing.state import State
from ..errors import InputError
from ..history.steps import Job
from ..image.volume import Volume
from .service import receive, send, send_scan

LAUNCH = "import sys; sys.path[0] = sys.argv[1]; from NUIBSSegmentLib.worker.service import serve; serve(sys.argv[2])"
CRASHED = "The computation failed twice, perhaps for lack of memory. Every input is kept: limit it to a box, or undo."


class Task(NamedTuple):
    scan: Volume
    job: Job
    follow_image: bool
    model: str | None


class Worker:
    """Does one task at a time, and advances only in `poll`, which never waits for it.

    :ivar device: where the network runs; empty until it has loaded.
    :ivar lacks_packages: whether torch or scikit-learn is missing or broken.
    :ivar stage: what is under way.
    """

    def __init__(self, python: str = sys.executable) -> None:
        self._python, self._wanted_device = python, "auto"
        self.process: subprocess.Popen[bytes] | None = None
        self.task: Task | None = None
        self.device, self.lacks_packages, self.stage = "", False, ""
        self._scan: Volume | None = None
        self._doing, self._crashes = "starting", 0

    def poll(self, scan: Volume | None = None) -> State | None:
        """The answer to `task`, once. With none, the worker gets ready for `scan`. A failure is an `InputError`."""
        try:
            while self.process and (message := self._next_message(self.process)):
                self.stage = message.get("stage", "")
                if "idle" in message and (state := self._take(message)):
                    return state
            if not self.process and (self.task or self._crashes < 2):
                self._start()
            elif self.process and not self._doing:
                self._give(cast(IO[bytes], self.process.stdin), self.task.scan if self.task else scan)
        except (EOFError, OSError) as error:
            self._recover(error)
        return None

    def stop(self) -> None:
        """End the process, with its task and its memory. The next poll starts another."""
        if self.process:
            self._end()
        self.process = self.task = self._scan = None
        self.device = self.stage = ""

    def _start(self) -> None:
        self.process = subprocess.Popen(
            [self._python, "-c", LAUNCH, str(Path(__file__).parents[2]), self._wanted_device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_WAIT_POLICY": "passive", **os.environ},  # spinning threads would compete with the views
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._end, self._doing = weakref.finalize(self, _kill, self.process), "starting"

    def _give(self, pipe: IO[bytes], scan: Volume | None) -> None:
        if scan and scan is not self._scan:
            send_scan(pipe, scan)
            self._scan, self._doing = scan, "reading"
        elif self.task:
            job, follow_image = self.task.job, self.task.follow_image and not self.lacks_packages
            send(
                pipe,
                base=job.base,
                done=job.done,
                batches=job.batches,
                follow_image=follow_image,
                model=self.task.model,
            )
            self._doing = "computing"
        elif not self.device and not self.lacks_packages:
            send(pipe, warm_up=True)
            self._doing = "warming up"

    def _take(self, answer: dict[str, Any]) -> State | None:
        done, self._doing = self._doing, ""
        if done == "starting":
            self._end.detach()
            self._end = weakref.finalize(self, _kill, cast(subprocess.Popen, self.process), answer["pid"])
        elif done == "warming up":
            self.device, self.lacks_packages = answer.get("device", ""), "error" in answer
        elif done == "computing":
            self.task, self._crashes = None, 0
            if "error" in answer:
                raise InputError(answer["error"])
        return answer.get("state")

    def _recover(self, error: Exception) -> None:
        """Try once more, on the CPU: the likeliest cause is a GPU without enough memory."""
        task = self.task
        self.stop()
        self._wanted_device, self._crashes = "cpu", self._crashes + 1
        if self._crashes < 2:
            self.task = task
        elif self._doing == "warming up":
            self.task, self.lacks_packages, self._crashes = task, True, 0
        elif task:
            raise InputError(CRASHED) from error

    @staticmethod
    def _next_message(process: subprocess.Popen[bytes]) -> dict[str, Any] | None:
        pipe = cast(io.BufferedReader, process.stdout)
        os.set_blocking(pipe.fileno(), False)
        begun = pipe.peek(1)
        os.set_blocking(pipe.fileno(), True)
        return receive(pipe) if begun or process.poll() is not None else None


def _kill(process: subprocess.Popen[bytes], interpreter_pid: int | None = None) -> None:
    """Slicer's Python is a launcher, whose interpreter would outlive it and compute on."""
    with suppress(OSError), process:
        is_running = process.poll() is None
        process.kill()
        if is_running and interpreter_pid:
            os.kill(interpreter_pid, getattr(signal, "SIGKILL", signal.SIGTERM))
