"""-o inplace on models of some size, among readers and on other disks."""

import ctypes
import json
import mmap
import os
import threading
import zipfile
from pathlib import Path

import h5py
import numpy
import pytest

from support import safetensors_files
from support.models import fixture

pytestmark = pytest.mark.usefixtures("patchable_disk")

VALUES = numpy.random.default_rng(0).integers(256, size=(2, 4 << 20), dtype="u1")


@pytest.fixture
def model(tmp_path):
    return safetensors_files.write(tmp_path / "m.safetensors", {"a": VALUES[0], "b": VALUES[1]})


@pytest.fixture
def archive(tmp_path):
    """A .keras file whose weights member has 8 MiB more, which Keras would ignore."""
    weights, path = tmp_path / "model.weights.h5", tmp_path / "m.keras"
    with zipfile.ZipFile(fixture("k3_func.keras")) as old, zipfile.ZipFile(path, "w") as new:
        old.extract(weights.name, tmp_path)
        with h5py.File(weights, "r+") as file:
            file["ballast"] = VALUES
        for name in old.namelist():
            new.writestr(name, weights.read_bytes() if name == weights.name else old.read(name))
    return path


def traffic(mnt):
    """The bytes that the daemon has read and written."""
    counts = dict(map(str.split, Path(f"/proc/{mnt.daemon.pid}/io").read_text().splitlines()))
    return int(counts["rchar:"]) + int(counts["wchar:"])


def test_the_checksum_of_an_archive_costs_no_read_of_the_weights(archive, mount):
    with mount(archive, "inplace") as mnt:
        os.rename(mnt / "encoder", mnt / "a_longer_name_than_encoder")
        assert traffic(mnt) < VALUES.nbytes / 4
    with zipfile.ZipFile(archive) as patched:
        assert patched.testzip() is None


def test_a_patch_hides_no_damage_to_an_archive(archive, modelfs):
    content = bytearray(archive.read_bytes())
    content[content.index(VALUES[1, :64].tobytes())] ^= 1
    archive.write_bytes(content)
    modelfs("mv", archive, "encoder", "first", "-o", "inplace")
    assert "does not match its checksum" in modelfs("check", archive, status=1).stdout


@pytest.mark.parametrize(
    ("old", "new", "is_patched"),
    [("first", "longer", True), ("last", "same", True), ("last", "longer", False)],
)
def test_an_npz_is_patched_unless_its_arrays_move_apart(modelfs, tmp_path, old, new, is_patched):
    path = tmp_path / "m.npz"
    arrays = {"first": VALUES[0], "last": VALUES[1]}
    numpy.savez(path, **arrays)
    inode = path.stat().st_ino
    modelfs("mv", path, old, new, "-oinplace")
    assert (path.stat().st_ino == inode) == is_patched
    arrays[new] = arrays.pop(old)
    with numpy.load(path) as loaded:
        numpy.testing.assert_equal(dict(loaded), arrays)


def test_a_compressed_archive_is_copied(modelfs, tmp_path):
    path = tmp_path / "deflated.keras"
    with (
        zipfile.ZipFile(fixture("k3_func.keras")) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert "has compressed members" in modelfs("mv", path, "encoder", "x", "-oinplace").stderr
    assert "x/kernel" in modelfs("ls", path).stdout


def write_chunked(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=VALUES[0], chunks=(1 << 14,), fletcher32=True)
        file["b"] = VALUES[1]
    return path


@pytest.mark.parametrize("kind", ["safetensors", "hdf5"])
def test_readers_get_exact_bytes_while_the_file_changes(model, mount, kind):
    model = model if kind == "safetensors" else write_chunked(model.with_name("m.h5"))
    results, done = set(), threading.Event()

    def read(file):
        while not done.is_set():
            results.add(os.pread(file.fileno(), VALUES[0].nbytes, 0) == VALUES[0].tobytes())

    with mount(model, "edit", "inplace") as mnt, (mnt / "a").open("rb") as file:
        readers = [threading.Thread(target=read, args=(file,)) for _ in range(2)]
        inode, name = model.stat().st_ino, "b"
        folder = os.open(mnt, os.O_RDONLY)
        for reader in readers:
            reader.start()
        try:
            for step in range(6):
                # The header outgrows its padding more than once.
                new = f"{step}" + "".join(f"/{'x' * 250}" for _ in range(2 * step + 5))
                os.renames(mnt / name, mnt / new)
                os.fsync(folder)
                name = new
        finally:
            done.set()
            os.close(folder)
            for reader in readers:
                reader.join()
        assert (mnt / name).read_bytes() == VALUES[1].tobytes()
    assert (results, model.stat().st_ino) == ({True}, inode)


def test_a_mapping_is_found_after_its_descriptor_is_closed(model, modelfs):
    """Python's own mmap would keep a descriptor."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    size = ctypes.c_size_t(1)
    with model.open("rb") as file:
        address = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), None)
    assert "open or mapped" in modelfs("mv", model, "a", "c", "-oinplace", status=1).stderr
    libc.munmap(ctypes.c_void_p(address), size)
    modelfs("mv", model, "a", "c", "-oinplace")


def test_a_refused_mount_goes_on_working(model, mount, run):
    with mount(model, "inplace") as mnt:
        with mount(model, "ro"):
            run("mv", mnt / "a", mnt / "c", status=1)
        assert "open or mapped" in mnt.log()
        run("mv", mnt / "a", mnt / "c")
        assert (mnt / "c").read_bytes() == VALUES[0].tobytes()


def test_held_edits_are_copied_rather_than_lost_once_the_mount_is_gone(model, mount, modelfs):
    with model.open("rb"), mount(model, "edit", "inplace") as mnt:
        os.rename(mnt / "a", mnt / "c")
        assert "open or mapped" in modelfs("umount", mnt, status=1).stderr
    assert modelfs("ls", model).stdout.split() == ["b", "c"]


def test_a_disk_that_makes_no_gap_is_copied_once_and_then_patched(model, modelfs, run, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can mount a small disk")
    disk = tmp_path / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=17m", "tmpfs", disk)
    try:
        run("cp", model, disk)
        model = disk / model.name
        assert "cannot make room" in modelfs("mv", model, "a", "x" * 50, "-oinplace").stderr
        (disk / "filler").write_bytes(bytes(8 << 20))
        assert modelfs("mv", model, "b", "y" * 50, "-oinplace").stderr == ""
        assert modelfs("cat", model, "y" * 50, text=False).stdout == VALUES[1].tobytes()
    finally:
        run("umount", disk)


def test_patched_hdf5_does_not_grow_without_bound(copy_model, mount):
    """Each rename of a Keras layer leaves an old config behind."""
    model = copy_model("tfk219_seq.h5")
    with h5py.File(model, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        file.attrs["model_config"] = json.dumps(config | {"padding": "x" * 200_000})
    with mount(model, "inplace") as mnt:
        for step in range(16):
            os.rename(mnt / (f"layer{step}" if step else "dense"), mnt / f"layer{step + 1}")
            assert model.stat().st_size < 2 << 20
        assert "because it is repacked" in mnt.log()
