"""Mounts models, and makes sure that none outlives its test."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from .settings import PATIENCE
from .tree import read_table, read_tree


def mount_points():
    """Every modelfs mount of this namespace, dead ones included."""
    points = []
    for line in Path("/proc/self/mounts").read_bytes().split(b"\n")[:-1]:
        _, point, kind = line.split(b" ")[:3]
        if kind == b"fuse.modelfs":
            plain = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
            points.append(Path(os.fsdecode(plain)))
    return points


def is_mounted(path):
    return Path(path) in mount_points()


def wait_until(condition):
    """For what a daemon does by itself, a little later."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def detach(path):
    """Unmounts even a busy or dead mount."""
    subprocess.run(["fusermount3", "-uzq", path], check=False)


def detach_below(folder):
    for point in reversed(mount_points()):
        if folder in point.parents:
            detach(point)


class Mount:
    """A mounted model. `mount / "a/b"` is a path in it; leaving a `with` block unmounts it."""

    def __init__(self, modelfs, model, path, options, wrapper=()):
        self.model = model
        self.path = path
        self._modelfs = modelfs
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        command = [*wrapper, modelfs.path, model, path, "-f"]
        if options:
            command += ["-o", ",".join(options)]
        self.daemon = subprocess.Popen(
            command, env=modelfs.env, stdin=subprocess.DEVNULL, stderr=self._stderr
        )
        while not is_mounted(path):
            assert self.daemon.poll() is None, f"{model} did not mount:\n{self.stderr()}"
            time.sleep(0.01)
        # The mount is listed before the daemon serves: libfuse 3.18 runs mount(8) in between.
        with contextlib.suppress(PermissionError):
            os.statvfs(path)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure is None and self.daemon.returncode is None:
            self.unmount()

    def stderr(self):
        """What the daemon has printed."""
        descriptor = self._stderr.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def report(self, name):
        """The text of a file in /.modelfs."""
        return (self.path / ".modelfs" / name).read_text(errors="surrogateescape")

    def log(self):
        return self.report("log")

    def tensors(self):
        """tensors.tsv as {path: {column: text}}."""
        return {row["path"]: row for row in read_table(self.report("tensors.tsv"))}

    def tree(self, **options):
        return read_tree(self.path, **options)

    def memory(self):
        """The bytes that the daemon has resident."""
        pages = Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def workers(self):
        tasks = Path(f"/proc/{self.daemon.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]

    def peak_memory(self):
        """The sum of the peak resident sizes of the daemon and its workers, in bytes."""
        total = 0
        for pid in [self.daemon.pid, *self.workers()]:
            status = Path(f"/proc/{pid}/status").read_text()
            total += int(status.split("VmHWM:")[1].split()[0]) << 10
        return total

    def is_sanitized(self):
        """A sanitizer holds freed memory back, so memory() then says little."""
        return b"san_init" in self._modelfs.path.read_bytes()

    def descriptors(self):
        """What the daemon has open."""
        targets = []
        for entry in Path(f"/proc/{self.daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets.append(os.readlink(entry))
        return targets

    def unmount(self, status=0):
        """A plain unmount. Waits for the daemon, so held edits are committed, and checks its end."""
        if is_mounted(self.path):
            self._modelfs.run("fusermount3", "-u", self.path)
        self._expect_exit(status)

    def kill(self):
        """Ends the daemon as a crash would, and clears the dead mount."""
        self.daemon.kill()
        self.daemon.wait()
        detach(self.path)

    def close(self):
        """Ends the mount whatever its state. A daemon that nobody has waited for must exit 0."""
        with self._stderr:
            if self.daemon.returncode is None:
                detach(self.path)
                self._expect_exit(0)

    def _expect_exit(self, status):
        code = self.daemon.wait(PATIENCE)
        assert status in (None, code), (
            f"the daemon exited {code}, not {status}:\n"
            f"{self.stderr()}{self._modelfs.sanitizer_reports()}"
        )
