"""The inputs, grouped into the updates that took them in."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..editing.inputs import Input
from ..editing.state import Snapshot, State

InputId = int


@dataclass(eq=False)
class Step:
    added: dict[InputId, Input] = field(default_factory=dict)
    removed: set[InputId] = field(default_factory=set)
    closed: bool = False
    """Whether an update has taken the step in. Until then it collects inputs."""
    snapshot: Snapshot | None = None


class Job(NamedTuple):
    """The computation that gives `step` its result: `batches` of inputs on top of `base`, the result of `done`."""

    step: Step
    snapshot: Snapshot | None
    base: State
    done: list[Input]
    batches: list[list[Input]]


class History:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.undone: list[Step] = []
        self.last_handle = 0

    def add(self, edit: Input) -> InputId:
        self.last_handle += 1
        self._open_step().added[self.last_handle] = edit
        return self.last_handle

    def remove(self, handle: InputId) -> None:
        step = self._open_step()
        if step.added.pop(handle, None) is None:
            step.removed.add(int(handle))
        if not step.added and not step.removed:
            self.steps.pop()

    def seal(self) -> None:
        """Make the next input begin a new step."""
        if self.steps:
            self.steps[-1].closed = True

    def active(self) -> dict[InputId, Input]:
        removed = set().union(*(step.removed for step in self.steps))
        return {handle: edit for step in self.steps for handle, edit in step.added.items() if handle not in removed}

    def plan(self) -> tuple[Snapshot | None, list[Input], list[list[Input]]]:
        """The latest snapshot that owes nothing to a removed input, its inputs, and the batches that follow it."""
        active, removed_later, base = self.active(), set[InputId](), len(self.steps)
        while base:
            step = self.steps[base - 1]
            if step.snapshot and not removed_later:
                break
            removed_later = (removed_later | step.removed) - step.added.keys()
            base -= 1
        batches = [[edit for handle, edit in step.added.items() if handle in active] for step in self.steps]
        done = [edit for batch in batches[:base] for edit in batch]
        return self.steps[base - 1].snapshot if base else None, done, [batch for batch in batches[base:] if batch]

    def _open_step(self) -> Step:
        self.undone.clear()
        if not self.steps or self.steps[-1].closed:
            self.steps.append(Step())
        return self.steps[-1]
