"""A write that copies a tensor of a mount knows that tensor's dtype and shape."""

import json
import shutil
import sys

import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.tree import snapshot

KERNEL = np.arange(6, dtype="float32").reshape(3, 2)
SHUTIL = f"{sys.executable} -c 'import shutil, sys; shutil.copyfile(*sys.argv[1:])' $0 $1"
CREATING_TOOLS = ["cp $0 $1", "cp -a $0 $1", "dd if=$0 of=$1 bs=5", SHUTIL]


@pytest.fixture
def model(tmp_path):
    arrays = {"kernel": KERNEL, "wide": np.zeros((2, 3), "f4"), "padded": np.zeros((3, 1, 2), "f4")}
    arrays |= {"whole": np.zeros((3, 2), "i4"), "short": np.zeros(2, "f4")}
    return files.write(tmp_path / "m.safetensors", {**arrays, "long": np.zeros(12, "f4")})


@pytest.fixture(params=["another mount", "the same mount"])
def mounts(request, mount, model, tmp_path):
    """The mount of the sources, and that of the targets."""
    target = mount(model, "edit")
    if request.param == "the same mount":
        return target, target
    return mount(shutil.copy(model, tmp_path / "source.safetensors"), "ro"), target


@pytest.mark.parametrize("tool", [*CREATING_TOOLS, "cat $0 >$1", "dd if=$0 of=$1 conv=notrunc"])
def test_another_dtype_or_shape_is_refused(tool, mounts, run):
    a, b = mounts
    targets = {"wide": "float32 [2,3]", "whole": "int32 [3,2]"}
    for path, kind in {**targets, "short": "float32 [2]", "long": "float32 [12]"}.items():
        run("sh", "-c", tool, a / "kernel", b / path, status=1)
        assert f"{path}: it is {kind}, but the source is float32 [3,2]; use modelfs cp" in b.log()
    assert b.report("pending") == ""
    run("sh", "-c", tool, a / "kernel", b / "padded")
    assert (b / "padded").read_bytes() == KERNEL.tobytes()


@pytest.mark.parametrize("tool", CREATING_TOOLS)
def test_a_new_path_adds_a_tensor(tool, mounts, run, model):
    a, b = mounts
    run("sh", "-c", tool, a / "kernel", b / "new")
    a.unmount()  # so the target's daemon holds none of the source's files open
    if a is not b:
        b.unmount()
    header, start = files.read_header(model)
    assert (header["new"]["dtype"], header["new"]["shape"]) == ("F32", [3, 2])
    assert model.read_bytes()[start:][slice(*header["new"]["data_offsets"])] == KERNEL.tobytes()


@pytest.mark.parametrize("view", ["", ".modelfs/npy"])
def test_every_dtype_and_shape_arrives(view, mount, run, model, modelfs):
    with mount(fixture("dtypes.safetensors"), "ro") as a, mount(model, "edit") as b:
        (b / "all").mkdir()
        run("sh", "-c", 'cp -r * "$0"', b / view / "all", cwd=a / view)
    new = model.with_name("all.safetensors")
    modelfs("convert", "--from", "all", model, new)
    assert (
        json.loads(
            modelfs("diff", "--json", new, fixture("dtypes.safetensors"), status=None).stdout
        )["tensors"]
        == []
    )


def test_a_removed_tensor_can_come_back_in_another_shape(mounts, run):
    a, b = mounts
    run("cp", "--remove-destination", a / "kernel", b / "short")
    assert b.tensors()["short"]["shape"] == "[3,2]"


def test_bytes_that_were_changed_or_joined_have_no_source(mounts, run):
    a, b = mounts
    with open(a / "kernel", "rb"):
        (b / "wide").write_bytes(KERNEL.T.tobytes())
        with pytest.raises(PermissionError):
            (b / "new").write_bytes(KERNEL.T.tobytes())
    assert "new: a new tensor needs a type and a shape" in b.log()
    assert not (b / "new").exists()
    run("sh", "-c", "cat $0 $0 >$1", a / "kernel", b / "long")
    run("sh", "-c", "head -c 8 $0 >$1", a / "kernel", b / "short")
    assert (b / "wide").read_bytes() == KERNEL.T.tobytes()
    assert (b / "long").read_bytes() == KERNEL.tobytes() * 2
    assert (b / "short").read_bytes() == KERNEL.tobytes()[:8]


def test_of_two_open_tensors_neither_is_the_source(mounts):
    a, b = mounts
    with open(a / "kernel", "rb"), open(a / "short", "rb"):
        (b / "wide").write_bytes(KERNEL.tobytes())
    assert b.report("pending") == "write\twide\n"


def test_attributes_on_an_ordinary_file_make_no_source(mount, model, run, tmp_path):
    before = snapshot(model)
    with mount(model, "edit") as mnt:
        run("cp", "-a", mnt / "kernel", tmp_path / "plain")
        run("cp", tmp_path / "plain", mnt / "new", status=1)
        assert snapshot(model) == before
        run("cp", tmp_path / "plain", mnt / "wide")


def test_many_copies_at_once_within_one_mount_finish(mount, model, run):
    mnt = mount(model, "edit")
    run("sh", "-c", "seq 64 | xargs -P 64 -I N cp kernel copyN", cwd=mnt)
    assert [row["shape"] for row in mnt.tensors().values()].count("[3,2]") == 66
