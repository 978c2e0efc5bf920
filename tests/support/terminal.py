"""Shows what a command prints when a person is watching."""

import contextlib
import pty


def on_terminal(run, *args, env=None, **options):
    """Calls `run` (or `modelfs`) with a terminal as standard output, which must stay under 4 KiB."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "wb") as terminal:
            run(*args, stdout=terminal, env={"TERM": "xterm", **(env or {})}, **options)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal ends in EIO
            while piece := screen.read(4096):
                shown += piece
    return shown.decode().replace("\r\n", "\n")
