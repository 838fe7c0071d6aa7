"""The user's inputs for one structure, their history, and the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from .cascade.model_file import FilePath, read_cohort
from .cascade.stages import Stages
from .editing.checks import checked
from .editing.inputs import Automatic, Contours, Drag, Input, Limit, Smooth, Start, Stroke
from .editing.result import Result
from .editing.solver import NO_SITE_MODEL, Solver
from .editing.state import Snapshot, State
from .errors import InputError
from .files.atomic import replacing
from .history.saved_work import read_work, write_work
from .history.steps import History, InputId, Job
from .image.crop import Crop
from .image.plane import Plane
from .image.volume import Volume, as_points


class Segmenter:
    """Builds one structure on one scan. Inputs return a handle for `remove`; nothing is computed until `update`.

    :param model: a file to use in place of the bundled weights. One from `nuibs train` needs no strokes.
    :param device: "auto", "cpu", or any other torch device.
    :param follow_image: whether the surface between traced planes follows the scan.
    :param stages: for measuring what each stage of the cascade contributes.
    :ivar warning: how the scan is unlike those that the model was trained on, if it plainly is.
    """

    def __init__(
        self,
        volume: Volume,
        model: FilePath | None = None,
        device: str = "auto",
        follow_image: bool = True,
        stages: Stages = Stages(),
    ) -> None:
        self.volume = volume
        self._scan = volume.upright()
        self._solver = Solver(self._scan, None, device, follow_image, stages)
        self.history = History()
        self._shown: tuple[Snapshot | None, State] = None, State.empty(self._scan)
        self.model = model
        if self._cohort:
            self.segment_automatically()

    @property
    def model(self) -> FilePath | None:
        """Setting it affects the next inputs."""
        return self._solver.model

    @model.setter
    def model(self, path: FilePath | None) -> None:
        self._cohort = read_cohort(path) if path else None
        self._solver = self._solver.use(self._scan, path)
        self.warning = self._cohort.warning(self._scan) if self._cohort else ""

    def segment_automatically(self) -> InputId:
        """Start again from what a site's model finds unaided. A new `Segmenter` with such a model has done this."""
        if not self._cohort:
            raise InputError(NO_SITE_MODEL)
        return self._add(Automatic())

    def add_stroke(self, voxels: ArrayLike, foreground: bool = True) -> InputId:
        """Paint (n, 3) array indices, or a boolean mask. Voxels beyond the scan are left out."""
        painted = self._crop(voxels).voxels() if np.ndim(voxels) == 3 else self._upright(voxels)
        return self._add(Stroke(painted, foreground))

    def add_contours(self, plane: Plane, curves: Sequence[ArrayLike]) -> InputId:
        """Give all of the structure's outline on one plane, as closed (n, 3) RAS curves. `[]` means nothing is there.

        A curve inside another is a hole. On a plane that has curves already, new ones replace those that they retrace.
        """
        return self._add(Contours(plane, [np.asarray(curve) for curve in curves]))

    def drag(self, start: ArrayLike, end: ArrayLike, radius_mm: float = 10) -> InputId:
        """Pull the surface from one RAS point to another, and its surroundings within `radius_mm` with it."""
        return self._add(Drag(np.asarray(start), np.asarray(end), radius_mm))

    def start_from(self, mask: ArrayLike | Crop) -> InputId:
        """Go on from an existing mask. Its voxels stay as they are wherever no later input reaches."""
        return self._add(Start(self._crop(mask)))

    def smooth(self) -> InputId:
        """Make the whole mask the spline's."""
        return self._add(Smooth())

    def limit_to(self, mask: ArrayLike | Crop) -> InputId:
        """Keep the result inside a mask, and inside any earlier limit that has not been removed."""
        return self._add(Limit(self._crop(mask)))

    def remove(self, handle: InputId) -> None:
        """Withdraw an input. The next update gives what the other inputs would have given without it."""
        if handle not in self.inputs:
            raise InputError(f"There is no input with the handle {handle!r}. It may have been removed or undone.")
        self.history.remove(handle)

    @property
    def follow_image(self) -> bool:
        """Setting it affects the next contours."""
        return self._solver.follow_image

    @follow_image.setter
    def follow_image(self, follow: bool) -> None:
        self._solver.follow_image = follow

    @property
    def inputs(self) -> dict[InputId, Input]:
        return self.history.active()

    @property
    def can_undo(self) -> bool:
        return bool(self.history.steps)

    @property
    def can_redo(self) -> bool:
        return bool(self.history.undone)

    def undo(self) -> None:
        """Take back the inputs of the last update, or those given since. Does nothing if there are none."""
        if self.can_undo:
            self.history.undone.append(self.history.steps.pop())

    def redo(self) -> None:
        if self.can_redo:
            self.history.steps.append(self.history.undone.pop())

    def update(self, progress: Callable[[str], None] = lambda stage: None) -> Result:
        """The result of the inputs so far.

        :param progress: told what is under way. If it raises an exception, the update stops and every input is kept.
        """
        if not self.is_current:
            job = self.job()
            self.finish(job, self._solver.run(job.base, job.done, job.batches, progress))
        state = self._restore(self.history.steps[-1].snapshot if self.history.steps else None)
        return Result(state, list(self.inputs.values()), self._scan, self.volume)

    @property
    def is_current(self) -> bool:
        """Whether `update` has nothing to compute."""
        return not self.history.steps or self.history.steps[-1].snapshot is not None

    def job(self) -> Job:
        """What `update` would compute, for a worker to do. Its answer goes to `finish`."""
        snapshot, done, batches = self.history.plan()
        return Job(self.history.steps[-1], snapshot, self._restore(snapshot), done, batches)

    def finish(self, job: Job, state: State) -> None:
        job.step.snapshot, job.step.closed = Snapshot(state, job.snapshot, job.base if job.snapshot else None), True
        self._shown = job.step.snapshot, state

    def suggest_plane(self, rule: str = "default") -> Plane:
        """The plane to trace next, after an update. `rule="paper"` gives the published baseline's."""
        return self.update().next_plane(rule)

    def warm_up(self, rehearse: bool = True) -> str:
        """Load the network now, so that the first stroke does not wait for it. Returns the device that it runs on.

        :param rehearse: also run it once, which makes torch prepare its kernels.
        """
        cascade = self._solver.cascade
        if rehearse:
            cascade.rehearse()
        return cascade.device.type

    def save(self, path: FilePath) -> None:
        """Write the inputs and the last result, whole or not at all."""
        with replacing(path) as scratch, scratch.open("wb") as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        write_work(file, self._scan, self.history, self.follow_image, self._restore)

    @classmethod
    def load(cls, path: FilePath, volume: Volume, model: FilePath | None = None, device: str = "auto") -> Segmenter:
        """Open saved work on the scan that it was made for. Its result is read, not computed again."""
        segmenter = cls(volume, model, device)
        try:
            with open(path, "rb") as file:
                segmenter.read(file, str(path))
        except OSError as error:
            raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
        return segmenter

    def read(self, file: IO[bytes], name: str) -> None:
        """Replace all inputs by saved work. `name` stands for it in messages."""
        self.history, self.follow_image = read_work(file, self._scan, name)

    def _add(self, edit: Input) -> InputId:
        return self.history.add(checked(edit, self._scan))

    def _restore(self, snapshot: Snapshot | None) -> State:
        if snapshot is not self._shown[0]:
            self._shown = snapshot, snapshot.restore() if snapshot else State.empty(self._scan)
        return self._shown[1]

    def _upright(self, voxels: ArrayLike) -> np.ndarray:
        return np.rint(self._scan.to_voxels(self.volume.to_ras(np.rint(as_points(voxels, "A stroke's voxels")))))

    def _crop(self, mask: ArrayLike | Crop) -> Crop:
        if not isinstance(mask, Crop):
            array = np.asarray(mask)
            if array.shape != self.volume.shape:
                raise InputError(f"A mask must have the scan's shape {self.volume.shape}, not {array.shape}.")
            mask = Crop.of_mask(array)
        return mask.trimmed().moved(self.volume, self._scan)
