"""Times commands against each other, and finds how much memory modelfs takes."""

import contextlib
import os
import statistics
import subprocess
import threading
import time
from pathlib import Path

from support.settings import BINARY, BUILD

MARKER = f"MODELFS_BENCH={os.getpid()}"
ENVIRONMENT = {**os.environ, "MODELFS_BENCH": str(os.getpid()), "LC_ALL": "C"}


class Unavailable(Exception):
    """This machine lacks what a row needs."""


def run(*command, status=0):
    done = subprocess.run(
        command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
    )
    assert done.returncode == status, f"{command[:4]} exited {done.returncode}: {done.stderr}"


def modelfs(*arguments):
    run(BINARY, *arguments)


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def files_of(path):
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def evict(model):
    """Drops a model from the page cache."""
    for path in files_of(model):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def our_processes():
    """{pid: peak resident bytes} for the daemons, commands and workers that we have started."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            status = Path("/proc", pid, "status").read_text()
            if status.startswith("Name:\tmodelfs"):
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
                if MARKER.encode() in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                    found[pid] = peak
    return found


class Memory:
    """The largest sum of the peaks of the processes that were alive at one time."""

    watcher = None

    def __enter__(self):
        self.peak = 0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        Memory.watcher = self
        return self

    def __exit__(self, *_):
        Memory.watcher = None
        self._done.set()
        self._thread.join()

    def sample(self):
        self.peak = max(self.peak, sum(our_processes().values()))

    def _watch(self):
        while not self._done.wait(0.002):
            self.sample()


@contextlib.contextmanager
def mounted(model, folder, *options):
    modelfs(model, folder, *options)
    try:
        yield folder
    finally:
        if Memory.watcher:
            Memory.watcher.sample()
        modelfs("umount", folder)


@contextlib.contextmanager
def mounted_bare(file, folder, *options):
    folder.mkdir(exist_ok=True)
    run(BUILD / "tests/bench/bare", file, folder, *options)
    try:
        yield folder
    finally:
        run("fusermount3", "-u", folder)


def mounted_zeros(file, folder):
    return mounted_bare(file, folder, "zeros")


def settle():
    """A daemon frees its memory after the unmount, and must not do so on the peer's time."""
    while our_processes():
        time.sleep(0.01)


class Result:
    """Each side is a function that does its own set-up and returns the seconds that count."""

    def __init__(self, ours, peer, pairs):
        # The first pair warms the cache. It is not timed, as watching memory takes a core.
        with Memory() as memory:
            ours()
        settle()
        with Memory() as peer_memory:
            peer()
        times = []
        for _ in range(pairs):
            settle()
            our_time = ours()
            settle()
            times.append((our_time, peer()))
        ratios = [mine / theirs for mine, theirs in times]
        self.ratio, self.lowest, self.highest = statistics.median(ratios), min(ratios), max(ratios)
        self.ours, self.peer = (statistics.median(side) for side in zip(*times, strict=True))
        self.memory, self.peer_memory = memory.peak, peer_memory.peak
