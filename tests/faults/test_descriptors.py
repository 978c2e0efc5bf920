"""More shards, or more held tensors, than the process may have descriptors."""

import contextlib
import json
import os

import h5py
import numpy as np
import pytest

from support import mounts, safetensors_files

LIMIT = 64


def limited(limit=LIMIT):
    return ["prlimit", f"--nofile={limit}"]


@pytest.fixture
def mount_limited(fuse, modelfs, tmp_path):
    def start(model, *options):
        (tmp_path / "mnt").mkdir()
        return contextlib.closing(
            mounts.Mount(modelfs, model, tmp_path / "mnt", options, limited())
        )

    return start


def value_of(number):
    return np.float32([number])


def write_shards(folder, count):
    folder.mkdir()
    names = {f"a.w{n}": f"model-{n + 1:05}-of-{count:05}.safetensors" for n in range(count)}
    for number, (key, name) in enumerate(names.items()):
        safetensors_files.write(folder / name, {key: value_of(number)})
    safetensors_files.write_index(folder, names, total_size=4 * count)
    return folder


def test_thousands_of_shards_open(modelfs, run, tmp_path):
    model = write_shards(tmp_path / "model", 2500)
    run(*limited(1024), modelfs.path, "mv", model, "a/w7", "a/seven")
    found = run(*limited(1024), modelfs.path, "cat", model, "a/seven", text=False).stdout
    assert found == value_of(7).tobytes()


def test_a_mount_reads_and_rewrites_every_shard(mount_limited, modelfs, run, tmp_path):
    model = write_shards(tmp_path / "model", 100)
    with mount_limited(model) as mnt:
        for old, new in ["ab", "bc"]:
            os.rename(mnt / old, mnt / new)
            assert mnt.tree() == {f"{new}/w{n}": value_of(n).tobytes() for n in range(100)}
    run(*limited(), modelfs.path, "mv", model, "c", "d", "-o", f"output={tmp_path / 'copy'}")
    for number, shard in enumerate(sorted((tmp_path / "copy").glob("*.safetensors"))):
        assert list(safetensors_files.read_header(shard)[0]) == [f"d.w{number}"]


def test_every_hdf5_shard_is_rewritten(modelfs, run, tmp_path):
    shards = {f"/layers/dense_{n}/vars": [f"m_{n:05}.weights.h5"] for n in range(40)}
    for number, (key, (name,)) in enumerate(shards.items()):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset(f"{key}/0", data=value_of(number), compression="gzip")
            file[key].attrs["name"] = f"old{number}"
    model = tmp_path / "m.weights.json"
    model.write_text(json.dumps({"metadata": {"total_size": 160}, "weight_map": shards}))
    run(*limited(), modelfs.path, "rename", model, "s/^old/new/")
    for key, (name,) in shards.items():
        with h5py.File(tmp_path / name) as file:
            assert file[key].attrs["name"].startswith("new")


def test_a_shard_that_was_replaced_while_closed_is_stale(mount_limited, tmp_path):
    model = write_shards(tmp_path / "model", 100)
    with mount_limited(model) as mnt:
        other = safetensors_files.write(tmp_path / "other", {"a.w0": value_of(-1)})
        other.rename(model / "model-00001-of-00100.safetensors")
        with pytest.raises(OSError, match="Stale file handle"):
            (mnt / "a/w0").read_bytes()
        assert (mnt / "a/w1").read_bytes() == value_of(1).tobytes()


def test_held_tensors_leave_descriptors_for_the_commit(mount_limited, tmp_path):
    model = tmp_path / "model.h5"
    with h5py.File(model, "w") as file:
        for number in range(LIMIT):
            file.create_dataset(f"w{number}", (1 << 20,), "u1")
    with mount_limited(model, "edit") as mnt:
        for number in range(LIMIT):
            (mnt / f"w{number}").write_bytes(bytes([number]) * (1 << 20))
        mnt.unmount()
    with h5py.File(model) as file:
        assert all((file[f"w{number}"][:] == number).all() for number in range(LIMIT))
    model.unlink()
