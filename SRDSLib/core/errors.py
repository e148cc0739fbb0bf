"""The one exception that a user can cause."""


class SRDSError(Exception):
    """A failure whose message names the file or node, the cause and what to do.

    Any other exception is a bug, and keeps its traceback.
    """
