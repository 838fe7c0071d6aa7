"""Which computation the worker does next, and where its answer goes."""

from __future__ import annotations

from ..editing.job import Key
from ..errors import InputError
from ..scene.logic import SegmentLogic
from ..scene.segment_sync import SegmentSync
from ..worker.process import Task, Worker

STOPPED = "The computation is stopped, and your inputs are kept. Press 'Compute again', add an input or undo."


class Background:
    """Inputs that arrive during a computation are merged into the next one.

    An answer belongs to the step of the history that asked for it. If that step or its segment is gone, nothing shows.
    """

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._asking: SegmentSync | None = None
        self._unstored: SegmentSync | None = None
        self._halted: tuple[Key | None, str] = None, ""

    def halt(self, logic: SegmentLogic) -> str:
        """Why the segment's latest inputs are not being computed, if so."""
        key, reason = self._halted
        return reason if not logic.segmenter.is_current and logic.segmenter.history.key == key else ""

    def submit(self, logic: SegmentLogic) -> None:
        """Give the worker the segment's latest inputs, if it is free."""
        if not self.worker.task and not logic.segmenter.is_current and not self.halt(logic):
            logic.segmenter.history.close_step()
            self.worker.task = Task(logic.source.stored, logic.segmenter.job())
            self._asking = logic.sync
            self._poll(logic)

    def advance(self, logic: SegmentLogic) -> None:
        """An answer is stored one call after it arrives, so that the user sees it first."""
        if self._unstored is logic.sync:
            logic.sync.store()
            self._unstored = None
        self._poll(logic)
        self.submit(logic)

    def stop(self, logic: SegmentLogic) -> None:
        """End the computation, and start none for these inputs until `resume`."""
        if not logic.segmenter.is_current:
            logic.segmenter.history.close_step()
            self._halted = logic.segmenter.history.key, STOPPED
            self.worker.stop()

    def resume(self) -> None:
        """Try again what was stopped, or has failed."""
        self._halted = None, ""

    def restart(self) -> None:
        """Free the worker's memory, and let it look for its packages again."""
        self.worker.stop()
        self.worker.lacks_packages = ""
        self._asking = self._unstored = None
        self.resume()

    def _poll(self, logic: SegmentLogic) -> None:
        task = self.worker.task
        try:
            state = self.worker.poll(logic.source.stored)
        except InputError as error:
            self._halted = task.job.key if task else None, str(error)
        else:
            if state and task and self._asking:
                self._asking.segmenter.history.finish(task.job, state)
                self._unstored = self._asking
