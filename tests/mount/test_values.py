"""Standard tools on the views, `ls --stats`, and what `check` finds in the values."""

import ctypes
import json
import zipfile

import h5py
import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture, flip_bit
from support.terminal import on_terminal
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


def test_a_terminal_gets_histograms(tmp_path, modelfs):
    values = np.repeat([0, 8, 16, np.nan], [800, 400, 1, 3]).astype("float32")
    model = files.write(tmp_path / "model", {"w": values})
    row = on_terminal(modelfs, "ls", "--stats", model).stdout.splitlines()[1]
    assert row.endswith("0 █       ▄      ▁        16  w  float32[1204] zeros=800 nan=3")


def test_what_is_not_numbers_has_a_hash_alone(tmp_path, mount):
    with h5py.File(tmp_path / "words.h5", "w") as file:
        file["words"] = ["a", "b"]
    mnt = mount(tmp_path / "words.h5")
    stats = dict(line.split() for line in mnt.report("stats/words").splitlines())
    assert (stats["mean"], stats["xxh3"]) == ("-", xxh3(b"a\nb\n"))
    assert mnt.report("text/words") == "a\nb\n"
    assert list((mnt / ".modelfs/npy").iterdir()) == []


def problems(modelfs, model):
    return [line.split("\t") for line in modelfs("check", model, status=1).stdout.splitlines()[:-1]]


def test_check_finds_nan_and_infinities(modelfs):
    assert problems(modelfs, fixture("dtypes.safetensors")) == [
        ["nan", "broken", "1 NaN and 2 infinite of 5 values"]
    ]


def test_an_unreadable_tensor_is_named_and_the_rest_is_read(tmp_path, modelfs):
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.create_dataset("away", (2,), "f4", external=[("elsewhere", 0, 8)])
        file["huge"] = np.float32([1, np.inf])
    found = problems(modelfs, tmp_path / "model.h5")
    assert [row[:2] for row in found] == [["unreadable", "away"], ["inf", "huge"]]
    done = modelfs("ls", "--stats", tmp_path / "model.h5", status=2)
    assert [row["max"] for row in read_table(done.stdout)] == ["-", "1"]
    assert "model.h5: away: " in done.stderr


def test_check_finds_a_flipped_bit_in_a_saved_model(copy_model, modelfs):
    model = copy_model("net_savedmodel")
    modelfs("check", model)
    kernel = modelfs("cat", model, "hidden/kernel", text=False).stdout
    flip_bit(model / "variables/variables.data-00000-of-00001", kernel)
    assert [row[:2] for row in problems(modelfs, model)] == [["checksum", "hidden/kernel"]]


@pytest.mark.parametrize("member", ["model.weights.h5", "config.json", "metadata.json"])
def test_check_finds_a_flipped_bit_in_a_keras_member(member, copy_model, modelfs):
    model = copy_model("net.keras")
    modelfs("check", model)
    kernel = modelfs("cat", model, "hidden/kernel", text=False).stdout
    with zipfile.ZipFile(model) as archive:
        flip_bit(model, kernel if member.endswith(".h5") else archive.read(member)[3:])
    ((kind, _, problem),) = [row for row in problems(modelfs, model) if member in row[2]]
    assert kind == "checksum", problem
