"""Shows what a command prints when a person is watching."""

import contextlib
import pty
from concurrent.futures import ThreadPoolExecutor


def read_all(screen):
    shown = b""
    with contextlib.suppress(OSError):  # a terminal ends in EIO
        while piece := screen.read(4096):
            shown += piece
    return shown.decode().replace("\r\n", "\n")


def on_terminal(run, *args, env=None, **options):
    """Calls `run` (or `modelfs`) with a terminal as standard output, and returns its result."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, ThreadPoolExecutor(1) as reader:
        shown = reader.submit(read_all, screen)
        with open(theirs, "wb") as terminal:
            done = run(*args, stdout=terminal, env={"TERM": "xterm", **(env or {})}, **options)
        done.stdout = shown.result()
    return done
