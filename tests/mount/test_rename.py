"""mv, mkdir and the refusals of a mount without `edit`."""

import errno
import os
import stat
import time

import h5py
import numpy as np
import pytest

from support import safetensors_files
from support.tree import snapshot

ONE = np.ones(1, "f4")
FORMATS = ["net.h5", "net.keras", "net_savedmodel", "net.safetensors"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_rename_is_on_disk_when_mv_returns(mount, run, copy_model, name):
    model = copy_model(name)
    mnt = mount(model)
    before = mnt.tree(folders=True)
    run("mv", mnt / "head", mnt / "top")
    after = {path.replace("head", "top"): content for path, content in before.items()}
    assert mnt.tree(folders=True) == after
    assert mnt.log() == "renamed head to top\n"
    mnt.kill()
    assert mount(model).tree(folders=True) == after
    assert os.listdir(model.parent) == [name]


@pytest.mark.parametrize("name", FORMATS)
def test_the_space_of_replaced_files_comes_back_while_mounted(mount, run, copy_model, name):
    model = copy_model(name)
    mnt = mount(model)
    run("mv", mnt / "head", mnt / "top")
    deadline = time.monotonic() + 60  # they are closed after mv has its answer
    while any(path.startswith(str(model)) and "(deleted)" in path for path in mnt.descriptors()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("name", FORMATS)
def test_what_could_lose_values_is_refused(mount, run, copy_model, tmp_path, name):
    model = copy_model(name)
    before = snapshot(model)
    (tmp_path / "eight").write_bytes(bytes(8))
    mnt = mount(model)
    tree = mnt.tree(folders=True)
    for command, reason in (
        (("mv", "norm/beta", "norm/gamma"), "mv never replaces a tensor"),
        (("rm", "-f", "head/bias"), "mount with -o edit"),
        (("cp", tmp_path / "eight", "head/bias"), "mount with -o edit"),
        (("truncate", "-s0", "head/bias"), "mount with -o edit"),
        (("touch", "notes.txt"), "mount with -o edit"),
        (("ln", "-s", "head", "link"), "no links or special files"),
        (("mv", "head", "head~"), "like an editor's backup"),
        (("mv", "head", ".modelfs/head"), "only show the model"),
        (("mv", ".shapes", "shapes"), "only show the model"),
    ):
        assert os.strerror(errno.EPERM) in run(*command, cwd=mnt, status=1).stderr
        assert reason in mnt.log().splitlines()[-1]
    assert mnt.tree(folders=True) == tree
    mnt.unmount()
    assert snapshot(model) == before


def test_ro_refuses_even_a_rename(mount, run, copy_model):
    mnt = mount(copy_model("net.h5"), "ro")
    assert os.strerror(errno.EROFS) in run("mv", mnt / "head", mnt / "top", status=1).stderr


@pytest.fixture
def duplicates(tmp_path):
    arrays = [("a.w", ONE), ("a.w", ONE * 2), ("a.w", ONE * 3), ("a.b", ONE * 4)]
    return safetensors_files.write(tmp_path / "duplicates", arrays)


def test_a_path_keeps_its_mark_for_the_life_of_the_mount(mount, run, duplicates):
    with mount(duplicates) as mnt:
        run("mv", mnt / "a/w", mnt / "a/first")
        run("mkdir", mnt / "c")
        run("mv", mnt / "a/w~3", mnt / "c")
        assert list(mnt.tensors()) == ["a/b", "a/first", "a/w~2", "c/w~3"]
        assert (mnt / "a/w~2").read_bytes() == (ONE * 2).tobytes()
        assert mnt.report("collisions") == ""
    values = {path: np.frombuffer(data, "f4")[0] for path, data in mount(duplicates).tree().items()}
    assert values == {"a/first": 1, "a/w": 2, "c/w": 3, "a/b": 4}


def test_no_rename_makes_a_new_duplicate_or_stores_a_mark(mount, run, duplicates):
    mnt = mount(duplicates)
    run("mv", mnt / "a/w", mnt / "a/first")
    for new, reason in (
        ("a/w", "a/w~2 has that name"),
        ("a/w~4", "marks are never stored; choose another name, or write w%7E4"),
        ("a/x@", "marks are never stored"),
        ("a/50%", "the name 50% would show as 50%25"),
        ("a/new\nline", "would show as new%0Aline"),
    ):
        run("mv", mnt / "a/b", mnt / new, status=1)
        assert reason in mnt.log().splitlines()[-1]


def test_the_remedy_in_collisions_can_be_pasted(mount, run, modelfs, duplicates, copy_model):
    twin = copy_model(duplicates)
    mnt = mount(duplicates)
    kind, paths, text = mnt.report("collisions").rstrip("\n").split("\t")
    assert (kind, paths) == ("duplicate", "a/w a/w~2 a/w~3")
    run("sh", "-c", text.split("cure it with: ")[1])
    assert list(mnt.tensors()) == ["a/b", "a/w", "a/w_2", "a/w_3"]

    line = modelfs("check", twin, status=1).stdout.splitlines()[0]
    run("sh", "-c", line.split("cure it with: ")[1])
    assert mount(twin).tree() == mnt.tree()


def test_a_new_folder_is_saved_once_it_holds_a_tensor(mount, run, copy_model):
    model = copy_model("net.safetensors")
    with mount(model) as mnt:
        run("mkdir", "-p", "new/deep", "unused", "regretted", cwd=mnt)
        run("rmdir", "regretted", cwd=mnt)
        run("mv", "head/bias", "head/kernel", "new/deep", cwd=mnt)
        assert {"head", "unused"} <= set(os.listdir(mnt))
    assert sorted(os.listdir(mount(model))) == [".shapes", "conv", "hidden", "new", "norm"]


def test_hidden_tensors_move_with_their_folder(mount, run, modelfs, copy_model):
    model = copy_model("tf114_ckpt_adam")
    before = modelfs("ls", model).stdout.split()
    with mount(model, "weights_only") as mnt:
        assert sorted(os.listdir(mnt / "conv2d_0")) == ["bias", "kernel"]
        run("mv", mnt / "conv2d_0", mnt / "first")
    assert "conv2d_0/kernel@/Adam" in before
    assert modelfs("ls", model).stdout.split() == sorted(
        p.replace("conv2d_0", "first") for p in before
    )


def test_symlinks_follow_a_held_rename(mount, run, tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["g/w"] = ONE
        file["links/soft"] = h5py.SoftLink("/g/w")
    mnt = mount(tmp_path / "m.h5", "edit")
    assert os.readlink(mnt / "links/soft") == "../g/w"
    run("mv", mnt / "g", mnt / "links/h")
    assert os.readlink(mnt / "links/soft") == "h/w"


@pytest.mark.parametrize("name", FORMATS)
def test_replaced_files_keep_their_identity_and_hard_links_their_bytes(
    modelfs, run, copy_model, tmp_path, name
):
    model = copy_model(name)
    files = [path for path in model.parent.rglob("*") if path.is_file()]
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in files:
        os.setxattr(path, "user.origin", b"run 7")
        os.chown(path, *owner)
        path.chmod(0o604)
    run("cp", "-al", model.parent, tmp_path / "linked")
    before = snapshot(tmp_path / "linked")

    modelfs("mv", model, "head", "top")
    assert snapshot(tmp_path / "linked") == before != snapshot(model.parent)
    for path in filter(os.path.exists, files):
        state = path.stat()
        assert (state.st_uid, state.st_gid, stat.S_IMODE(state.st_mode)) == (*owner, 0o604)
        assert os.getxattr(path, "user.origin") == b"run 7"


def test_writing_the_name_needs_no_edit_and_a_shell_sees_a_refusal(mount, run, modelfs, copy_model):
    model = copy_model("net.h5")
    meta = mount(model) / ".modelfs/meta"
    run("sh", "-c", "echo first > name && sed -i s/first/second/ name", cwd=meta)
    run("bash", "-c", "echo 'no spaces' > name", cwd=meta, status=1)
    assert (meta / "name").read_text() == "second\n"
    assert modelfs("cat", model, ".modelfs/meta/name").stdout == "second\n"
