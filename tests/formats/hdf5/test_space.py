"""What edits and readers of an HDF5 file cost in disk and memory."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from .common import describe

APPENDED = b"a signature that some other program has appended"


def test_many_renames_leave_a_file_under_twice_the_size_that_one_does(copy_model, mount, modelfs):
    once, often = copy_model("tfk219_func.h5"), copy_model("tfk219_func.h5")
    modelfs("mv", once, "head", "name60")
    sizes = []
    with mount(often) as mnt:
        (mnt / "head").rename(mnt / "name0")
        for number in range(60):
            (mnt / f"name{number}").rename(mnt / f"name{number + 1}")
            sizes.append(often.stat().st_size)
    assert max(sizes) <= 2 * once.stat().st_size
    assert describe(often) == describe(once)


def test_rm_keeps_a_sparse_file_sparse(modelfs, tmp_path):
    model = tmp_path / "sparse.h5"
    with h5py.File(model, "w") as file:
        sparse = file.create_dataset("sparse", (50_000_001,), "u1")
        sparse[[0, 65535, 65536, 3_000_000, 50_000_000]] = [1, 2, 3, 4, 5]
        expected = sparse[()]
        file["tiny"] = [1]
    modelfs("rm", model, "tiny")
    assert model.stat().st_blocks * 512 < 1 << 20
    with h5py.File(model) as file:
        assert list(file) == ["sparse"]
        assert np.array_equal(file["sparse"], expected)


@pytest.mark.parametrize("command", [("mv", "a", "new/c"), ("rm", "a")])
@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 512}])
def test_appended_bytes_stay_at_the_end(modelfs, tmp_path, options, command):
    model = tmp_path / "signed.h5"
    with h5py.File(model, "w", **options) as file:
        file["a"], file["b"] = np.arange(999), np.arange(5)
    model.write_bytes(model.read_bytes() + APPENDED)
    modelfs(command[0], model, *command[1:])
    assert model.read_bytes().endswith(APPENDED)
    assert model.read_bytes().count(APPENDED) == 1
    with h5py.File(model) as file:
        assert "a" not in file
        assert list(file["b"]) == list(range(5))


def test_readers_of_compressed_chunks_share_one_budget(mount, tmp_path):
    values = np.random.default_rng(0).integers(0, 4, (512, 4096)).astype("f4")
    with h5py.File(tmp_path / "z.h5", "w") as file:
        file.create_dataset("w0", data=values, chunks=(256, 4096), compression=1, shuffle=True)
        for number in range(1, 16):
            file.copy("w0", f"w{number}")
    mnt = mount(tmp_path / "z.h5")
    with ThreadPoolExecutor(16) as pool:
        found = set(
            pool.map(lambda path: hashlib.md5(path.read_bytes()).digest(), mnt.path.glob("w*"))
        )
    assert found == {hashlib.md5(values).digest()}
    assert mnt.is_sanitized() or mnt.peak_memory() < 64 << 20
