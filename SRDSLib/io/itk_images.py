"""Moved to images.py and volumes.py."""

from SRDSLib.io.images import image_matrix as image_matrix
from SRDSLib.io.images import quiet_itk as quiet_itk
from SRDSLib.io.volumes import write_affine as write_affine
