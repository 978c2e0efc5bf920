"""The views under /.modelfs, read with ordinary tools."""

import ctypes
import json

import h5py
import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.tree import read_table, read_tree

VIEWS = ["npy", "stats", "text"]


def xxh3(content):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return f"{function(content, ctypes.c_size_t(len(content))):016x}"


@pytest.fixture
def one_element_apart(tmp_path, mount):
    """The /.modelfs of two mounts whose `layer/w` differ in the last bit of element 1234."""
    values = np.random.default_rng(0).normal(size=5000).astype("float32")
    a = files.write(tmp_path / "a", {"layer.w": values, "layer.b": np.ones(2)})
    values.view("uint32")[1234] ^= 1
    b = files.write(tmp_path / "b", {"layer.w": values, "layer.b": np.ones(2)})
    return mount(a) / ".modelfs", mount(b) / ".modelfs"


def test_diff_shows_that_an_element_changed_and_which(one_element_apart, run):
    a, b = one_element_apart
    changes = run("diff", "-r", a / "stats", b / "stats", status=1).stdout
    assert "layer/w" in changes
    assert "layer/b" not in changes
    assert f"> xxh3 {xxh3((b.parent / 'layer/w').read_bytes())}" in changes
    lines = run("diff", "-r", a / "text", b / "text", status=1).stdout.splitlines()
    assert (len(lines), lines[1]) == (5, "1235c1235")


@pytest.mark.parametrize("view", VIEWS)
def test_git_and_rsync_work_on_a_view(view, one_element_apart, tmp_path, run):
    a, b = (folder / view for folder in one_element_apart)
    changes = run("git", "diff", "--no-index", a, b, status=1).stdout
    assert changes.count("diff --git") == 1
    assert "layer/w" in changes
    run("rsync", "-r", f"{a}/", tmp_path / "copy")
    assert len(read_tree(a)) == 2
    assert read_tree(tmp_path / "copy") == read_tree(a)


def test_cat_and_ls_give_what_the_mount_shows(mount, modelfs):
    model = fixture("dtypes.safetensors")
    mnt = mount(model)
    for view, suffix in zip(VIEWS, [".npy", "", ""], strict=True):
        printed = modelfs("cat", f"--{view}", model, "brain", text=False).stdout
        assert printed == (mnt / f".modelfs/{view}/brain{suffix}").read_bytes()
    rows = read_table(modelfs("ls", "--stats", model).stdout)
    objects = json.loads(
        modelfs("ls", "--stats", "--json", model).stdout, parse_constant=pytest.fail
    )
    assert len(rows) == 10
    for row, fields in zip(rows, objects, strict=True):
        path = row.pop("path")
        assert row == dict(line.split() for line in mnt.report(f"stats/{path}").splitlines())
        assert row["xxh3"] == fields["xxh3"] == xxh3((mnt / path).read_bytes())
        for name in "min", "max", "mean", "std", "zeros", "nan", "inf":
            assert fields[name] == (None if row[name] == "nan" else float(row[name]))


def test_what_is_not_numbers_has_a_hash_alone(tmp_path, mount):
    with h5py.File(tmp_path / "words.h5", "w") as file:
        file["words"] = ["a", "b"]
    mnt = mount(tmp_path / "words.h5")
    stats = dict(line.split() for line in mnt.report("stats/words").splitlines())
    assert (stats["mean"], stats["xxh3"]) == ("-", xxh3(b"a\nb\n"))
    assert mnt.report("text/words") == "a\nb\n"
    assert list((mnt / ".modelfs/npy").iterdir()) == []


def test_ls_and_cat_show_what_a_mount_shows(modelfs, mount):
    model = fixture("tf215_func.h5")
    mnt = mount(model, "ro")
    rows = mnt.tensors()
    assert modelfs("ls", model).stdout.splitlines() == list(rows)
    assert json.loads(modelfs("ls", "--json", model).stdout) == [
        {**row, "shape": json.loads(row["shape"]), "bytes": int(row["bytes"])}
        for row in rows.values()
    ]
    for path in (*list(rows)[:3], ".shapes", ".modelfs/signatures"):
        assert modelfs("cat", model, path, text=False).stdout == (mnt / path).read_bytes()
