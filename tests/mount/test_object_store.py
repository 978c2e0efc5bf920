"""Models on an object store's mount. rclone stands in for one, over a local folder."""

import os
import shutil
import subprocess
import time

import pytest

from support import mounts
from support.tree import read_tree

CAUSE = "cannot read a file that is being written"


@pytest.fixture
def store(fuse, tmp_path):
    """store(folder, *flags) shows that folder through rclone."""
    if not shutil.which("rclone"):
        pytest.skip("rclone is not installed")
    point = tmp_path / "store"
    point.mkdir()
    daemons = []

    def start(folder, *flags):
        settings = ["--config", os.devnull, "--cache-dir", tmp_path / "cache", *flags]
        daemons.append(subprocess.Popen(["rclone", "mount", folder, point, *settings]))
        while not point.is_mount():
            assert daemons[0].poll() is None
            time.sleep(0.01)
        return point

    yield start
    mounts.detach(point)
    for daemon in daemons:
        daemon.terminate()
        daemon.wait()


def test_a_store_that_cannot_stage_refuses_with_the_remedy(
    store, modelfs, mount, run, copy_model, tmp_path
):
    original = copy_model("net.h5")
    before = read_tree(original.parent)
    model = store(original.parent) / original.name
    refusal = modelfs("mv", model, "head", "top", status=1).stderr
    assert CAUSE in refusal
    assert "-o output=NEW" in refusal
    for mode in ("rw", "edit"):
        with mount(model, mode) as mnt:
            run("mv", mnt / "head", mnt / "top", status=1)
            run("cp", mnt / "head/bias", mnt / "hidden/bias", status=1)
            assert CAUSE in mnt.log()
            assert not mnt.report("pending")
    modelfs("mv", model, "head", "top", "-o", f"output={model.with_name('new.h5')}", status=None)
    modelfs("mv", model, "head", "top", "-o", f"output={tmp_path / 'local.h5'}")
    assert "top/bias" in modelfs("ls", tmp_path / "local.h5").stdout
    assert read_tree(original.parent) == before
    assert os.listdir(original.parent) == [original.name]


@pytest.mark.parametrize(("name", "old"), [("net.h5", "head"), ("sharded", "_orig_mod")])
def test_a_store_with_a_write_cache_takes_an_edit(store, modelfs, copy_model, name, old):
    stored, local = copy_model(name), copy_model(name)
    model = store(stored.parent, "--vfs-cache-mode", "writes", "--vfs-write-back", "100ms") / name
    modelfs("mv", model, old, "first")
    modelfs("mv", local, old, "first")
    deadline = time.monotonic() + 30
    while modelfs("diff", stored, local, status=None).returncode or any(
        stored.parent.rglob(".modelfs-*")
    ):
        assert time.monotonic() < deadline, "the edit was not uploaded"
        time.sleep(0.1)
