"""Until its callers have moved."""

from SRDSLib.workflows.classify import Assignment, assign_groups  # noqa: F401
from SRDSLib.workflows.search import Neighbour, rank_cases  # noqa: F401

classify_codes, rank_codes = assign_groups, rank_cases
