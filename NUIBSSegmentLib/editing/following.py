"""Lets the surface between traced planes follow the scan."""

from __future__ import annotations

import numpy as np

from ..cascade.classifier import Classifier
from ..cascade.clues import Progress
from ..cascade.device import one_blas_thread
from ..cascade.features import Look
from ..cascade.marks import NO_MARKS
from ..cascade.scores import to_belief, to_field
from ..cascade.window import Window
from ..contours.doubt import distance_to_planes_mm, geometric_logits
from ..contours.shape import Shape
from ..image.crop import Crop
from ..image.morphology import without_islands
from ..image.separable import resample
from ..image.volume import Volume
from .marking import traced_marks

GEOMETRY_WEIGHT = 0.3


@one_blas_thread()
def follow_image(classifier: Classifier, scan: Volume, shape: Shape, progress: Progress) -> Crop:
    """A field from two passes of the cascade over the traced planes, leaning towards the interpolated shape."""
    progress("Following the image")
    box = shape.box & scan.box
    marks, window = traced_marks(shape.traces, scan, box), Window(box)
    first = classifier.classify(Look(scan, window, marks, marks, np.zeros(window.shape)), refine=False)
    logits = classifier.classify(Look(scan, window, marks, NO_MARKS, to_belief(to_field(first))), refine=True)
    axes, depths_mm = shape.lattice
    unseen_mm = distance_to_planes_mm(scan, axes, shape.traces)
    geometry = resample(geometric_logits(depths_mm, unseen_mm, scan.spacing_mm.min()), shape.box.shape)
    field = to_field(window.to_voxels(logits, box) + GEOMETRY_WEIGHT * geometry[box.within(shape.box)])
    outline = np.vstack([trace.outline + scan.spacing_mm.min() * trace.inward for trace in shape.traces])
    anchors = np.vstack([marks.inside, scan.nearest_voxels(outline)])
    return Crop(box, without_islands(field, anchors[box.holds(anchors)] - box.low))
