"""A mount among other programs: readers, editors, and whoever saves over the model."""

import errno
import fcntl
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import h5py
import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture
from support.settings import LONG

ARRAYS = {f"t{n}": np.random.default_rng(n).random(1 + 9000 * n, "f4") for n in range(16)}


def write_model(kind, folder):
    if kind == "safetensors":
        return safetensors_files.write(folder / "m", {f"a.{k}": v for k, v in ARRAYS.items()})
    with h5py.File(folder / "m", "w") as file:
        for number, (key, array) in enumerate(ARRAYS.items()):
            file.create_dataset(f"a/{key}", data=array, compression="gzip" if number % 2 else None)
    return folder / "m"


def read_until(stop, folder_fd, root, name):
    expected = ARRAYS[name].tobytes()
    held = os.open(name, os.O_RDONLY, dir_fd=folder_fd)
    try:
        while True:
            assert os.pread(held, len(expected) + 1, 0) == expected
            with open(os.open(name, os.O_RDONLY, dir_fd=folder_fd), "rb") as file:
                assert file.read() == expected
            assert len((root / ".shapes").read_text().splitlines()) == len(ARRAYS)
            assert len(os.listdir(f"/proc/self/fd/{folder_fd}")) == len(ARRAYS)
            if stop.is_set():
                return
    finally:
        os.close(held)


@pytest.mark.parametrize("mode", ["rw", "edit"])
@pytest.mark.parametrize("kind", ["safetensors", "hdf5"])
def test_sixteen_readers_get_exact_bytes_during_commits(mount, tmp_path, kind, mode):
    mnt = mount(write_model(kind, tmp_path), mode)
    folder_fd = os.open(mnt / "a", os.O_RDONLY)
    stop = Event()
    with ThreadPoolExecutor(len(ARRAYS)) as pool:
        readers = [pool.submit(read_until, stop, folder_fd, mnt.path, name) for name in ARRAYS]
        try:
            for old, new in ["ab", "ba"] * (100 if LONG else 4):
                os.rename(mnt / old, mnt / new)
                if mode == "edit":
                    (mnt / new / "t15").write_bytes(ARRAYS["t15"].tobytes())
                    os.fsync(folder_fd)
        finally:
            stop.set()
    os.close(folder_fd)
    for reader in readers:
        reader.result()


def test_an_open_file_survives_its_removal_and_the_commit(mount, copy_model, run):
    mnt = mount(copy_model("net.safetensors"), "edit")
    expected = (mnt / "head/kernel").read_bytes()
    with (mnt / "head/kernel").open("rb") as file:
        run("rm", mnt / "head/kernel")
        run("sync", mnt)
        assert file.read() == expected
        assert os.fstat(file.fileno()).st_size == len(expected)


@pytest.mark.parametrize("name", ["net.h5", "net_savedmodel", "net.safetensors"])
def test_commands_that_edit_at_once_take_turns(modelfs, copy_model, name):
    model = copy_model(name)
    layers = ["conv", "head", "hidden", "norm"]
    editors = [
        subprocess.Popen([modelfs.path, "mv", model, layer, f"new_{layer}"], env=modelfs.env)
        for layer in layers
    ]
    assert [editor.wait() for editor in editors] == [0] * len(layers)
    assert {path.split("/")[0] for path in modelfs("ls", model).stdout.split()} == {
        f"new_{layer}" for layer in layers
    }


def test_the_models_files_are_never_locked(mount, copy_model, run):
    model = copy_model("net.h5")
    mnt = mount(model)
    run("mv", mnt / "head", mnt / "top")
    assert mnt.tree()
    with model.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("keep_old", [False, True])
def test_a_replaced_model_is_still_served_but_not_edited(mount, copy_model, run, keep_old):
    model = copy_model("net.h5")
    mnt = mount(model)
    if keep_old:
        model.rename(model.with_suffix(".old"))
    shutil.copy(fixture("net_tuned.h5"), model.with_suffix(".new")).rename(model)
    assert mnt.tree() == mount(fixture("net.h5"), "ro").tree()
    run("mv", mnt / "head", mnt / "top", status=1)
    assert "net.h5 was replaced by another program" in mnt.log()
    assert model.read_bytes() == fixture("net_tuned.h5").read_bytes()


def overwrite_keeping_the_time(path):
    state = path.stat()
    while path.stat().st_ctime_ns == state.st_ctime_ns:
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), b"new!", state.st_size - 4)
        os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))


@pytest.mark.parametrize(
    "rewrite", [lambda path: os.truncate(path, 5000), overwrite_keeping_the_time]
)
@pytest.mark.parametrize("kind", ["safetensors", "hdf5"])
def test_a_model_rewritten_in_place_is_stale(mount, run, tmp_path, kind, rewrite):
    model = write_model(kind, tmp_path)
    mnt = mount(model)
    with (mnt / "a/t15").open("rb") as held:
        rewrite(model)
        with pytest.raises(OSError, match=os.strerror(errno.ESTALE)):
            held.read()
    assert os.strerror(errno.ESTALE) in run("cp", mnt / "a/t0", tmp_path, status=1).stderr
    run("mv", mnt / "a", mnt / "b", status=1)
    assert "rewritten by another program" in mnt.log().splitlines()[-1]


def busy_round(mnt, number):
    """One of each kind of request, and of refusal. It leaves the tree as it was."""
    os.mkdir(mnt / f"new{number}")
    os.rename(mnt / "a", mnt / f"new{number}/a")
    os.rename(mnt / f"new{number}/a", mnt / "a")
    os.rmdir(mnt / f"new{number}")
    (mnt / "a/sed123456").write_bytes(ARRAYS["t1"].tobytes())
    os.rename(mnt / "a/sed123456", mnt / "a/t1")
    np.save(mnt / f".modelfs/npy/added{number}", ARRAYS["t0"])
    with pytest.raises(PermissionError):
        (mnt / "a/t0").write_bytes(b"far too long")
    assert os.listxattr(mnt / "a/t2")
    assert (mnt / "a/t3").read_bytes() and mnt.report("stats/a/t3") and mnt.report("tensors.tsv")
    root = os.open(mnt, os.O_RDONLY)
    os.fsync(root)
    os.close(root)
    os.unlink(mnt / f"added{number}")


@pytest.mark.parametrize("kind", ["safetensors", "hdf5"])
def test_long_use_leaks_no_descriptors_or_memory(mount, tmp_path, kind):
    """Under the sanitizers, the daemon's exit also proves that nothing was lost."""
    mnt = mount(write_model(kind, tmp_path), "edit")

    def files_after(rounds):
        for number in rounds:
            busy_round(mnt, number)
        # Each thread has a pipe, and the number of threads varies.
        return sum(not target.startswith("pipe:") for target in mnt.descriptors())

    warm = files_after(range(5))
    memory = mnt.memory()
    assert files_after(range(5, 3600 if LONG else 25)) <= warm + 4
    assert mnt.is_sanitized() or mnt.memory() - memory < 16 << 20
