"""Work that misbehaves, importable by worker processes."""

import os
import sys
import threading
import time

from SRDSLib.core.errors import SRDSError


def square_unless(item):
    """3 is a bad case, 5 kills its worker every time, and a path kills it once."""
    if item == 3:
        raise SRDSError("three is bad")
    if isinstance(item, os.PathLike):
        if item.exists():
            return "survived"
        item.touch()
    elif item != 5:
        return item * item
    os._exit(9)
    return None


def die_while_answering(fatal):
    """A long answer, whose worker is killed once part of it is sent."""
    worker = threading.get_ident()

    def kill():
        seen = 0
        while seen < 3:
            seen += sys._current_frames()[worker].f_code.co_name == "_send"
            time.sleep(0.001)
        os._exit(9)

    if not fatal:
        return "fine"
    threading.Thread(target=kill, daemon=True).start()
    return bytes(200_000_000)


def busy_between(seconds):
    """When it started and ended."""
    start = time.time()
    time.sleep(seconds)
    return start, time.time()
