"""Several editors of one model or one folder: who waits, who is refused, and who is left alone."""

import contextlib
import fcntl
import os
import subprocess
import threading
import time

import h5py
import numpy as np
import pytest

from support import mounts, safetensors_files
from support.models import fixture
from support.tree import read_tree

BEING_WRITTEN = "open for writing"


def tops(modelfs, model):
    return {path.split("/")[0] for path in modelfs("ls", model, timeout=20).stdout.split()}


@contextlib.contextmanager
def paused_commit(modelfs, model, *operands):
    """A `modelfs mv` that has staged its file, and cannot switch until the block ends."""
    lock = os.open(model.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    command = [modelfs.path, "mv", model, *operands]
    editor = subprocess.Popen(command, env=modelfs.env, stderr=subprocess.PIPE, text=True)
    try:
        while not list(model.parent.glob(".modelfs-*")):
            assert editor.poll() is None
            time.sleep(0.005)
        yield editor
    finally:
        os.close(lock)


def test_h5py_keeps_what_it_writes(modelfs, tmp_path):
    model = tmp_path / "log.h5"
    with h5py.File(model, "w") as file:
        file["epoch1/w"] = [1.0]
        file.flush()
        assert BEING_WRITTEN in modelfs("mv", model, "epoch1", "first", status=1).stderr
        file["epoch2/w"] = [2.0]
    assert tops(modelfs, model) == {"epoch1", "epoch2"}


def test_hdf5s_lock_shows_where_no_lease_can_be_had(modelfs, run, copy_model):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    model = copy_model("net.h5")
    os.chown(model, 12345, 12345)
    command = ["setpriv", "--bounding-set=-lease", modelfs.path, "mv", model, "head", "top"]
    with h5py.File(model, "r+"):
        assert BEING_WRITTEN in run(*command, status=1).stderr
    with model.open("r+b"):  # which nothing shows
        run(*command)


def test_a_writable_mapping_counts_as_a_writer(modelfs, copy_model):
    model = copy_model("net.safetensors")
    mapped = np.memmap(model, mode="r+")
    assert BEING_WRITTEN in modelfs("mv", model, "head", "top", status=1).stderr
    del mapped
    modelfs("mv", model, "head", "top")


def test_a_writer_that_comes_during_the_copy_is_seen(modelfs, copy_model):
    model = copy_model("net.safetensors")
    before = read_tree(model.parent)
    with contextlib.ExitStack() as files:
        with paused_commit(modelfs, model, "head", "top") as editor:
            files.enter_context(model.open("r+b"))
        assert BEING_WRITTEN in editor.communicate()[1]
    assert read_tree(model.parent) == before


def test_held_edits_wait_for_a_writer_to_leave(modelfs, mount, run, copy_model):
    model = copy_model("net.safetensors")
    mnt = mount(model, "edit")
    with model.open("r+b"):
        run("mv", mnt / "head", mnt / "top", status=1)
    run("mv", mnt / "head", mnt / "top")
    with model.open("r+b"):
        assert BEING_WRITTEN in modelfs("umount", mnt, status=1).stderr
    modelfs("umount", mnt)
    assert "top" in tops(modelfs, model)


def test_an_open_during_the_lease_does_not_end_the_daemon(mount, copy_model):
    model = copy_model("net.safetensors")
    mnt = mount(model, "edit")
    stop = threading.Event()

    def open_and_close():
        while not stop.is_set():
            os.close(os.open(model, os.O_WRONLY))

    opener = threading.Thread(target=open_and_close)
    opener.start()
    try:
        for _ in range(300):
            with contextlib.suppress(PermissionError):
                os.rename(mnt / "head", mnt / "top")
                os.rename(mnt / "top", mnt / "head")
    finally:
        stop.set()
        opener.join()
    mnt.unmount()


def test_a_detached_mount_is_still_named(modelfs, mount, run, copy_model):
    model = copy_model("net.safetensors")
    mnt = mount(model, "edit")
    run("mv", mnt / "head", mnt / "top")
    with (mnt / "top/bias").open("rb"):
        mounts.detach(mnt.path)
        refusal = modelfs("mv", model, "conv", "first", status=1).stderr
    assert f"the mount at {mnt} (process {mnt.daemon.pid}) holds edits" in refusal
    mnt.unmount()
    assert {"top", "conv"} <= tops(modelfs, model)


@pytest.mark.parametrize("ending", ["sync", "undo"])
def test_a_mount_that_holds_no_more_edits_refuses_nobody(modelfs, mount, run, copy_model, ending):
    model = copy_model("net.safetensors")
    mnt = mount(model, "edit")
    run("mv", mnt / "head", mnt / "top")
    run(*(["sync", mnt] if ending == "sync" else ["mv", mnt / "top", mnt / "head"]))
    modelfs("mv", model, "conv", "first")


def test_held_edits_stop_no_edit_of_a_copy_or_a_neighbour(modelfs, mount, run, copy_model):
    model = copy_model("net.safetensors")
    mnt = mount(model, "edit")
    run("mv", mnt / "head", mnt / "top")
    neighbour = model.with_name("other.safetensors")
    modelfs("mv", model, "conv", "first", "-o", f"output={neighbour}")
    modelfs("mv", neighbour, "first", "second")


def test_a_commit_delays_no_reader(modelfs, copy_model):
    model = copy_model("net.safetensors")
    neighbour = model.with_name("net.h5")
    neighbour.write_bytes(fixture("net.h5").read_bytes())
    with paused_commit(modelfs, model, "head", "top") as editor:
        assert "head" in tops(modelfs, neighbour)
        assert "head" in tops(modelfs, model)
    assert editor.communicate()[1] == ""
    assert "top" in tops(modelfs, model)


def test_a_paused_pager_holds_no_lock(modelfs, tmp_path):
    arrays = {f"{'long_' * 20}{n}.weight": np.zeros(1) for n in range(1000)}
    model = safetensors_files.write(tmp_path / "m.safetensors", arrays | {"bias": np.zeros(1)})
    command = [modelfs.path, "rename", model, "s/weight/w/"]
    with subprocess.Popen(command, env=modelfs.env, stdout=subprocess.PIPE) as renamer:
        renamer.stdout.readline()
        modelfs("mv", model, "bias", "b", timeout=20)
        assert renamer.poll() is None
        renamer.stdout.read()


def test_readers_never_see_a_commit_half_done(modelfs, mount, copy_model):
    model = copy_model("sharded")
    mnt = mount(model)
    stop = threading.Event()

    def rename_to_and_fro():
        while not stop.is_set():
            os.rename(mnt / "_orig_mod", mnt / "plain")
            os.rename(mnt / "plain", mnt / "_orig_mod")

    renamer = threading.Thread(target=rename_to_and_fro)
    renamer.start()
    try:
        for _ in range(20):
            modelfs("check", model / "model.safetensors.index.json")
    finally:
        stop.set()
        renamer.join()
