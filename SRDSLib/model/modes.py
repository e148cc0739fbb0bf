"""Old names, until their callers have moved."""

from SRDSLib.statistics.pca import ShapeModes as ShapeModes
from SRDSLib.workflows.modes import mode_quality as mode_quality
from SRDSLib.workflows.modes import shape_modes as shape_modes
