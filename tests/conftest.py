"""The fixtures that every test may ask for. README.md shows them in use."""

import contextlib
import itertools
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import models, mounts, settings  # noqa: E402
from support.binary import Modelfs  # noqa: E402
from support.judge import Judge  # noqa: E402


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


def forbid_skip(report):
    """CI has all that a test can need, so there a skip hides a fault. A clone may lack ../shared."""
    if settings.CI and report.skipped and models.NO_PUBLIC_MODELS not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"


@pytest.fixture
def modelfs(tmp_path):
    """Runs the binary. Afterwards nothing is left mounted below tmp_path, or running."""
    assert settings.BINARY.exists(), f"{settings.BINARY} is not built"
    binary = Modelfs()
    # Only the daemon's death frees a test that is stuck in a call to its mount.
    watchdog = threading.Timer(settings.PATIENCE, binary.kill)
    watchdog.daemon = True
    watchdog.start()
    yield binary
    watchdog.cancel()
    mounts.detach_below(tmp_path)
    binary.finish()


@pytest.fixture
def run(modelfs):
    """Runs any other command in the same way: run("mv", old, new, status=1)."""
    return modelfs.run


@pytest.fixture(scope="session")
def fuse():
    """Skips the test where nothing can be mounted."""
    if not (os.access("/dev/fuse", os.R_OK | os.W_OK) and shutil.which("fusermount3")):
        pytest.skip("mounting needs fusermount3 and access to /dev/fuse")


@pytest.fixture
def mount(fuse, modelfs, tmp_path):
    """mount(model, "edit", "layout=stored") returns a Mount, which ends with the test."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def start(model, *options, at=None):
            path = at or tmp_path / f"mnt{next(numbers)}"
            path.mkdir(exist_ok=True)
            mounted = mounts.Mount(modelfs, model, path, options)
            stack.callback(mounted.close)
            return mounted

        yield start


@pytest.fixture
def patchable_disk(tmp_path):
    """Skips the test where -o inplace would have to copy."""
    kind = subprocess.check_output(["findmnt", "-nfo", "FSTYPE", "-T", tmp_path], text=True).strip()
    if kind not in ("ext4", "xfs"):
        pytest.skip(f"patches need TMPDIR on ext4 or XFS, and not on {kind}")


@pytest.fixture
def copy_model(tmp_path):
    """copy_model("net.h5") copies a fixture, or any Path, into a new folder of its own."""
    numbers = itertools.count(1)

    def copy(model):
        source = model if isinstance(model, Path) else models.fixture(model)
        return models.copy(source, tmp_path / f"copy{next(numbers)}" / source.name)

    return copy


@pytest.fixture(scope="session")
def judge():
    """judge("tf219") returns that environment's Judge, or skips the test if it is absent."""
    judges = {}

    def find(name):
        if name not in judges:
            judges[name] = Judge(name)
        if not judges[name].python.exists():
            pytest.skip(f"{name} is not installed: tests/run installs it if micromamba is on PATH")
        return judges[name]

    yield find
    for started in judges.values():
        started.stop()


@pytest.fixture(scope="session")
def tf114(judge):
    return judge("tf114")


@pytest.fixture(scope="session")
def tf24(judge):
    return judge("tf24")


@pytest.fixture(scope="session")
def tf215(judge):
    return judge("tf215")


@pytest.fixture(scope="session")
def tf219(judge):
    return judge("tf219")


@pytest.fixture(scope="session")
def torch(judge):
    return judge("torch")
