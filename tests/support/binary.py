"""Runs the built binary, and accounts for every process that it leaves behind."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .settings import BINARY, PATIENCE

MARKER = "MODELFS_TEST"


def sanitizer_options(log):
    """Sends reports to files, as a daemon has no standard error.

    GCC's UBSan ignores log_path beside ASan, so it aborts and ASan reports the abort.
    """
    return {
        "ASAN_OPTIONS": f"log_path={log}:handle_abort=1:allocator_may_return_null=1",
        "UBSAN_OPTIONS": f"log_path={log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1",
        "TSAN_OPTIONS": f"log_path={log}",
        "G_SLICE": "always-malloc",
        "G_DEBUG": "fatal-criticals",
    }


def has_ended(pid, timeout):
    """Waits for a process that need not be our child."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        return bool(select.select([handle], [], [], timeout)[0])
    finally:
        os.close(handle)


class Modelfs:
    """The binary, for one test. Calling it runs `modelfs ARGS...`."""

    def __init__(self):
        self.path = BINARY
        self._reports = Path(tempfile.mkdtemp(prefix="modelfs-reports-"))
        self._reports.chmod(0o1777)  # some tests run the binary as another user
        self.env = {
            **os.environ,
            **sanitizer_options(self._reports / "report"),
            MARKER: str(self._reports),
            "PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}",
            # Root's mounts are recorded in utab, and this machine's is not ours to fill.
            "LIBMOUNT_UTAB": str(self._reports / "utab"),
            "LC_ALL": "C.UTF-8",
        }

    def __call__(self, *args, **options):
        return self.run(self.path, *args, **options)

    def run(self, *command, status=0, text=True, env=None, **options):
        """Runs any command, with modelfs on its PATH, and asserts its exit status.

        status=None accepts any. env adds variables; other options go to subprocess.run.
        """
        if text:
            options.update(encoding="utf-8", errors="surrogateescape")
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        options.setdefault("timeout", PATIENCE)
        done = subprocess.run(command, env={**self.env, **(env or {})}, check=False, **options)
        assert status in (None, done.returncode), (
            f"{' '.join(map(str, command))} exited {done.returncode}, not {status}:\n{done.stderr}"
        )
        return done

    def processes(self):
        """The ids of this test's processes, daemons included, known by their environment."""
        mark = f"{MARKER}={self._reports}".encode()
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if mark in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                    found.append(int(pid))
        return found

    def kill(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def wait(self, timeout=60):
        """Waits until this test's processes have ended. Any that do not are killed, and fail it."""
        stuck = [pid for pid in self.processes() if not has_ended(pid, timeout)]
        if stuck:
            self.kill()
        assert not stuck, f"processes {stuck} did not end"

    def sanitizer_reports(self):
        return "\n".join(path.read_text(errors="replace") for path in self._reports.glob("report*"))

    def finish(self):
        """Fails the test if any of its processes wrote a sanitizer report."""
        try:
            self.wait()
            reports = self.sanitizer_reports()
        finally:
            shutil.rmtree(self._reports)
        assert not reports, reports
