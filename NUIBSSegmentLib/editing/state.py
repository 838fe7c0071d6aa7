"""What an update produces and the next one starts from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..image.crop import EMPTY_MASK, Crop
from ..image.volume import Grid
from ..surface.surface import Surface


@dataclass(frozen=True, eq=False)
class State:
    """A structure, and what the rules of editing must know of how it came about."""

    surface: Surface
    mask: Crop
    """The voxels within the surface, except where another tool's mask or a rule of editing has it otherwise."""
    is_first_guess: bool = False
    """Whether the network found it and no input has contradicted it since."""
    edited: Crop | None = None
    """If contours were interpolated to it, the voxels that other inputs have decided. Otherwise they all have."""
    device: str = "cpu"
    """Where the network last ran."""

    @classmethod
    def empty(cls, grid: Grid) -> State:
        """No structure."""
        return cls(Surface.empty(grid), EMPTY_MASK)

    @classmethod
    def of(cls, surface: Surface) -> State:
        """With the surface's own voxels."""
        return cls(surface, surface.crop_on(surface.grid))

    @property
    def is_empty(self) -> bool:
        """Whether the mask has no voxel."""
        return self.mask.box.is_empty

    def shaped_like(self, other: State) -> State:
        """With the other's surface and mask."""
        return replace(self, surface=other.surface, mask=other.mask)
