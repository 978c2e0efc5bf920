"""Tries a fault at each call that it can strike."""

import errno

from support.judge import JudgeError
from support.settings import LONG

# The calls that can find the disk full.
WRITES = {
    *("create", "mkdir", "renameat", "renameat2", "unlinkat", "pwrite64", "copy_file_range"),
    *("ftruncate", "fallocate", "fsync", "sync_file_range", "fchmod", "fchown", "fsetxattr"),
}
ERRNOS = {"EIO": errno.EIO, "dead-disk": errno.EIO, "ENOSPC": errno.ENOSPC}


def is_further_read(calls, number):
    """libhdf5 makes hundreds of reads in a row. To stop at any of them is to stop at the first."""
    pair = calls[number - 2 : number]
    return [(call.caller, call.name) for call in pair] == [("worker", "pread64")] * 2


def points(calls, fault):
    """The numbers of the calls that the fault can strike."""
    numbers = [
        number
        for number, call in enumerate(calls, 1)
        if fault != "ENOSPC" or call.name in WRITES
        # A kill before a read leaves what a kill before the next write does.
        if fault != "kill" or call.name in WRITES or LONG
        if fault != "kill-worker" or call.caller == "worker"
        if fault == "EIO" or not is_further_read(calls, number)
    ]
    assert numbers
    return numbers


def sweep(calls, fault, attempt, record_property):
    """Tries every point before it fails, since which of them fail says much about the cause."""
    failures = []
    for number in points(calls, fault):
        try:
            attempt(number)
        except (AssertionError, JudgeError, OSError) as error:
            failures.append(f"{number}, {calls[number - 1]._replace(fault=fault)}: {error}")
    record_property("points", len(points(calls, fault)))
    assert not failures, "\n".join(failures)
