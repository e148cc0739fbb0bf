"""An old name, until its caller has moved."""

from SRDSLib.workflows.validation import MEASURES as MEASURES
