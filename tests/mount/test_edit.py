"""`-o edit`: held edits, and the tools that write them."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture
from support.mounts import is_mounted
from support.tree import snapshot

NEW = np.arange(10, dtype="f4").tobytes()  # fits head/kernel
PYTHON = f'{sys.executable} -c \'import numpy, sys; a = numpy.fromfile(sys.argv[1], "u1"); '

# Each writes the file $1 to $2, and reports a failure.
TOOLS = {
    "cp": 'cp "$1" "$2"',
    "cp -a": 'cp -a "$1" "$2"',
    "cat": 'cat "$1" > "$2"',
    "dd": 'dd if="$1" of="$2" bs=7',
    "dd fsync": 'dd if="$1" of="$2" conv=fsync',
    "rsync": 'rsync -aI "$1" "$2"',
    "rsync --inplace": 'rsync -I --inplace "$1" "$2"',
    "install": 'install "$1" "$2"',
    "mv": 'mv "$1" "$2"',
    "tar": 'tar -C "${1%/*}" -c kernel | tar -C "${2%/*}" -x',
    "tofile": PYTHON + 'a.tofile(sys.argv[2])\' "$1" "$2"',
}


@pytest.fixture
def model(copy_model):
    return copy_model("net.safetensors")


@pytest.fixture
def write_with(run, tmp_path):
    def write(tool, content, target):
        (tmp_path / "kernel").write_bytes(content)
        return run("bash", "-c", TOOLS[tool], "-", tmp_path / "kernel", target, status=None)

    return write


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_overwrites_a_tensor(mount, model, write_with, tool):
    before = snapshot(model)
    with mount(model, "edit") as mnt:
        tree = {**mnt.tree(), "head/kernel": NEW}
        done = write_with(tool, NEW, mnt / "head/kernel")
        assert (done.returncode, done.stderr.count("kernel")) == (0, 0)
        assert mnt.tree() == tree
        assert mnt.report("pending") == "write\thead/kernel\n"
        assert snapshot(model) == before
    assert mount(model).tree() == tree


@pytest.mark.parametrize("content", [NEW[:-4], NEW + b"more"], ids=["short", "long"])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_is_told_of_a_wrong_size(mount, model, write_with, tool, content):
    before = snapshot(model)
    with mount(model, "edit") as mnt:
        tree = mnt.tree()
        assert write_with(tool, content, mnt / "head/kernel").returncode != 0
        assert "wrong size: float32 [5,2] takes 40 bytes" in mnt.log()
        assert mnt.tree() == tree
    assert snapshot(model) == before


@pytest.mark.parametrize(
    "path", ["head/kernel", ".modelfs/npy/head/kernel.npy", ".modelfs/meta/config.json"]
)
def test_a_tool_that_cannot_remove_its_target_is_pointed_to_cp(mount, copy_model, write_with, path):
    mnt = mount(copy_model("net.h5"), "edit")
    content = (mnt / path).read_bytes()
    assert write_with("mv", content, mnt / path).returncode == 1
    assert f"note: to overwrite {path}, use cp" in mnt.log()
    assert write_with("cp", content, mnt / path).returncode == 0


def test_values_that_were_whole_for_a_moment_are_taken_back(mount, model, run, tmp_path):
    (tmp_path / "whole").write_bytes(NEW)
    mnt = mount(model, "edit")
    (mnt / "head/kernel").write_bytes(NEW[::-1])
    run("sh", "-c", f"{{ cat whole; cat whole; }} > {mnt}/head/kernel", cwd=tmp_path, status=1)
    assert (mnt / "head/kernel").read_bytes() == NEW[::-1]


def test_pieces_patches_holes_and_mappings_are_written(mount, run, tmp_path):
    values = np.arange(1 << 19, dtype="f4")
    model = safetensors_files.write(tmp_path / "m", dict.fromkeys("abcd", values))
    values[::-1].tofile(tmp_path / "reversed")
    with mount(model, "edit") as mnt:
        script = f"""
            {{ head -c 100 reversed; tail -c +101 reversed; }} > {mnt}/a
            dd if=/dev/zero of={mnt}/b bs=4 seek=5 count=1 conv=notrunc
            truncate -s {values.nbytes} hole && cp hole {mnt}/c
        """
        run("sh", "-c", script, cwd=tmp_path)
        script = "import numpy; a = numpy.memmap('d', 'f4', 'r+'); a[5] = 0; a.flush()"
        run(sys.executable, "-c", script, cwd=mnt)
    patched = np.where(values == 5, 0, values).tobytes()
    assert mount(model).tree() == {
        "a": values[::-1].tobytes(),
        "b": patched,
        "c": bytes(values.nbytes),
        "d": patched,
    }


@pytest.mark.parametrize(
    "command",
    [
        "dd if=new of=$0 bs=4k conv=sparse",
        "{ dd if=new bs=4k conv=sparse; true; } > $0",
        "cp --sparse=always new $0",
        "rsync -I --sparse new $0",
    ],
)
@pytest.mark.parametrize("start", [b"", b"data"])
def test_a_writer_that_seeks_over_zeros_stores_them(mount, run, tmp_path, command, start):
    model = safetensors_files.write(tmp_path / "m", {"w": np.ones(1 << 14, "u1")})
    new = start.ljust(1 << 14, b"\0")
    (tmp_path / "new").write_bytes(new)
    mnt = mount(model, "edit")
    run("sh", "-c", command, mnt / "w", cwd=tmp_path)
    assert (mnt / "w").read_bytes() == new


def test_only_the_writer_sees_the_size_of_its_draft(mount, model, run):
    path = mount(model, "edit") / "head/kernel"
    with path.open("wb", buffering=0) as file:
        file.write(NEW[:4])
        assert os.fstat(file.fileno()).st_size == 4
        assert run("stat", "-c%s", path).stdout == "40\n"
        file.write(NEW[4:])


def test_two_patches_at_once_do_not_undo_each_other_in_silence(mount, model):
    path = mount(model, "edit") / "head/bias"
    old = path.read_bytes()
    first, second = os.open(path, os.O_WRONLY), os.open(path, os.O_WRONLY)
    os.pwrite(first, b"1111", 0)
    os.pwrite(second, b"2222", 4)
    os.close(first)
    with pytest.raises(PermissionError):
        os.close(second)
    assert path.read_bytes() == b"1111" + old[4:]


def test_truncating_keeps_the_old_values(mount, model, run):
    mnt = mount(model, "edit")
    tree = mnt.tree()
    run("truncate", "-s", "4", mnt / "head/bias", status=1)
    run("sh", "-c", ": > head/bias", cwd=mnt)
    assert mnt.tree() == tree
    assert mnt.report("pending") == ""


@pytest.mark.parametrize("path", ["notes.txt", "head/new", ".modelfs/x", ".modelfs/npy/x.txt"])
def test_any_other_new_file_is_refused_at_once(mount, model, path):
    mnt = mount(model, "edit")
    with pytest.raises(PermissionError):
        os.open(mnt / path, os.O_WRONLY | os.O_CREAT)
    assert f"refused: creating {path}: a model holds no other files" in mnt.log()


def test_npy_overwrites_and_adds(mount, model, run, tmp_path):
    (tmp_path / "extra/deep").mkdir(parents=True)
    np.save(tmp_path / "extra/deep/copied", np.arange(3, dtype="i2"))
    with mount(model, "edit") as mnt:
        npy = mnt / ".modelfs/npy"
        np.save(npy / "head/kernel", np.frombuffer(NEW, "f4").reshape(5, 2))
        np.save(npy / "head/scale", np.float64(2))
        run("cp", "-r", tmp_path / "extra", npy)
        run("rsync", "-r", f"{tmp_path}/extra/", npy / "synced")
        left = mnt.tensors()
        tree = mnt.tree()
    assert tree["head/kernel"] == NEW
    assert tree["extra/deep/copied"] == tree["synced/deep/copied"] == b"\0\0\1\0\2\0"
    assert (left["head/scale"]["dtype"], left["head/scale"]["shape"]) == ("float64", "[]")
    assert mount(model).tree() == tree


@pytest.mark.parametrize(
    ("array", "reason"),
    [(np.zeros((2, 5), "f4"), "[2,5]"), (np.zeros((5, 2), "f8"), "float64")],
)
def test_npy_checks_shape_and_dtype(mount, model, array, reason):
    mnt = mount(model, "edit")
    with pytest.raises(PermissionError):
        np.save(mnt / ".modelfs/npy/head/kernel", array)
    assert reason in mnt.log()
    assert mnt.report("pending") == ""


def test_sync_frees_the_path_of_a_tensor_that_came_and_went(mount, model, run):
    mnt = mount(model, "edit")
    np.save(mnt / ".modelfs/npy/new", np.zeros(2))
    (mnt / "new").unlink()
    run("sync", mnt)
    np.save(mnt / ".modelfs/npy/new", np.zeros(3))
    assert mnt.tensors()["new"]["shape"] == "[3]"


def test_a_tensor_is_resized_as_the_log_says(mount, model, run):
    with mount(model, "edit") as mnt:
        (mnt / "head/bias").unlink()
        with pytest.raises(PermissionError):
            np.save(mnt / ".modelfs/npy/head/bias", np.ones(3, "f4"))
        assert "save it under a free name and then use rm and mv" in mnt.log()
        np.save(mnt / ".modelfs/npy/head/longer", np.ones(3, "f4"))
        run("sh", "-c", "rm bias && mv longer bias", cwd=mnt / "head")
    assert mount(model).tree()["head/bias"] == np.ones(3, "f4").tobytes()


def test_an_empty_new_file_is_dropped_with_a_word(mount, model):
    mnt = mount(model, "edit")
    (mnt / ".modelfs/npy/empty.npy").touch()
    while (mnt / ".modelfs/npy/empty.npy").exists():  # the release follows the close
        time.sleep(0.01)
    assert "empty.npy: nothing was written, so no tensor is added" in mnt.log()


def test_a_file_that_is_no_npy_adds_nothing(mount, model):
    mnt = mount(model, "edit")
    with pytest.raises(PermissionError):
        (mnt / ".modelfs/npy/junk.npy").write_bytes(b"junk, and more of it")
    assert "junk" not in os.listdir(mnt)
    assert mnt.report("pending") == ""


def test_a_folder_removed_and_copied_back_is_an_overwrite(mount, model, run, tmp_path):
    mnt = mount(model, "edit")
    run("cp", "-r", mnt / "head", tmp_path)
    (tmp_path / "head/kernel").write_bytes(NEW)
    run("rm", "-r", mnt / "head")
    assert sorted(mnt.report("pending").splitlines()) == [
        "remove\thead/bias",
        "remove\thead/kernel",
    ]
    run("cp", "-r", tmp_path / "head", mnt)
    assert sorted(mnt.report("pending").splitlines()) == ["write\thead/bias", "write\thead/kernel"]
    assert (mnt / "head/kernel").read_bytes() == NEW


@pytest.mark.parametrize("tool", ["cp -r", "cp -a", "rsync -aI"])
def test_a_whole_tree_is_copied_over_another(mount, model, run, tool):
    source, mnt = mount(fixture("net_tuned.h5"), "ro", "weights_only"), mount(model, "edit")
    run(*tool.split(), f"{source}/.", mnt)
    assert mnt.tree(shapes=True) == source.tree(shapes=True)


def test_shapes_takes_no_other_text(mount, model, run):
    mnt = mount(model, "edit")
    run("bash", "-c", "echo other > .shapes", cwd=mnt, status=1)
    run("sed", "-i", "$d", mnt / ".shapes", status=4)
    assert mnt.log().count("types and shapes, and these differ") >= 2


def test_modes_and_times_are_accepted_and_change_nothing(mount, model, run):
    mnt = mount(model, "edit")
    before = (mnt / "head/bias").stat()
    run(
        "sh",
        "-c",
        f"chmod 600 bias && touch -d 2001-01-01 bias && chown {os.getuid()} .",
        cwd=mnt / "head",
    )
    assert (mnt / "head/bias").stat() == before
    assert mnt.report("pending") == ""


@pytest.mark.parametrize(
    "command",
    [
        ("sed", "-i", "s/relu/tanh/"),
        ("perl", "-pi", "-e", "s/relu/tanh/"),
        ("vim.tiny", "-u", "NONE", "-es", "+%s/relu/tanh/", "+wq"),
    ],
)
def test_editors_mend_a_config(mount, copy_model, run, modelfs, tmp_path, command):
    model = copy_model("net.h5")
    with mount(model, "edit") as mnt:
        config = mnt / ".modelfs/meta/config.json"
        expected = config.read_text().replace("relu", "tanh")
        listing = os.listdir(config.parent)
        assert expected != config.read_text()
        run(*command, config, env={"HOME": str(tmp_path)})
        assert config.read_text() == expected
        assert os.listdir(config.parent) == listing
    assert modelfs("cat", model, ".modelfs/meta/config.json").stdout == expected


def test_meta_takes_no_new_file(mount, model):
    mnt = mount(model, "edit")
    with pytest.raises(PermissionError):
        (mnt / ".modelfs/meta/new.json").write_text("{}")
    assert "meta/ takes no new ones; edit a copy elsewhere" in mnt.log()


def test_broken_json_is_refused(mount, copy_model, run):
    mnt = mount(copy_model("net.h5"), "edit")
    config = mnt / ".modelfs/meta/config.json"
    before = json.loads(config.read_text())
    run("sed", "-i", "$d", config, status=4)
    assert mnt.log().startswith("refused: writing .modelfs/meta/config.json: ")
    assert json.loads(config.read_text()) == before
    assert not list(config.parent.glob("sed*"))


def test_sync_commits_and_the_mount_goes_on(mount, model, run, modelfs):
    mnt = mount(model, "edit")
    for old, new in (("head", "top"), ("top", "last")):
        run("mv", mnt / old, mnt / new)
        assert f"rename\t{old}/bias\t{new}/bias\n" in mnt.report("pending")
        assert f"{old}/bias" in modelfs("ls", model).stdout
        run("sync", mnt)
        assert mnt.report("pending") == ""
        assert f"{new}/bias" in modelfs("ls", model).stdout


def test_a_commit_updates_the_size_of_the_object_graph(mount, copy_model, run):
    mnt = mount(copy_model("tf215_ckpt_kinds"), "edit", "layout=stored")
    graph = mnt / "_CHECKPOINTABLE_OBJECT_GRAPH"
    before = graph.stat().st_size
    (mnt / "float64/.ATTRIBUTES/VARIABLE_VALUE").unlink()
    run("sync", mnt)
    assert before > graph.stat().st_size == len(graph.read_bytes())


def test_umount_waits_for_the_commit(mount, model, modelfs):
    mnt = mount(model, "edit")
    (mnt / "head/kernel").write_bytes(NEW)
    modelfs("umount", mnt)
    assert NEW in model.read_bytes()
    assert not is_mounted(mnt)


def test_a_command_waits_for_the_commit_that_follows_fusermount(mount, model, run, modelfs):
    mnt = mount(model, "edit")
    (mnt / "head/kernel").write_bytes(NEW)
    mnt.daemon.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(mnt.daemon.pid, os.WUNTRACED)
        run("fusermount3", "-uz", mnt)
        mount(fixture("net.h5"), "ro")  # takes over the device number
        command = [modelfs.path, "cat", model, "head/kernel"]
        reader = subprocess.Popen(command, env=modelfs.env, stdout=subprocess.PIPE)
        with pytest.raises(subprocess.TimeoutExpired):
            reader.wait(0.3)
    finally:
        mnt.daemon.send_signal(signal.SIGCONT)
    assert reader.communicate()[0] == NEW


@pytest.mark.parametrize("end", ["discard", signal.SIGKILL, signal.SIGTERM])
def test_edits_that_are_not_committed_leave_no_trace(mount, model, modelfs, end):
    before = snapshot(model.parent)
    mnt = mount(model, "edit")
    (mnt / "head/kernel").write_bytes(NEW)
    if end == "discard":
        modelfs("umount", "--discard", mnt)
    else:
        mnt.daemon.send_signal(end)
    mnt.daemon.wait()
    assert snapshot(model.parent) == before
    assert (mnt.daemon.returncode == 0) == (end == "discard")
    assert ("the held edits are dropped" in mnt.stderr()) == (end == signal.SIGTERM)


def test_a_discard_that_cannot_unmount_discards_nothing(mount, model, modelfs):
    with mount(model, "edit") as mnt:
        (mnt / "head/kernel").write_bytes(NEW)
        with (mnt / "head/bias").open("rb"):
            assert os.strerror(errno.EBUSY) in modelfs("umount", "--discard", mnt, status=1).stderr
    assert NEW in model.read_bytes()


def test_a_refused_commit_keeps_the_mount_and_its_edits(mount, model, run, modelfs):
    before = snapshot(model)
    mnt = mount(model, "edit")
    run("rm", "-r", "conv", "head", "hidden", "norm", cwd=mnt)
    run("sync", mnt, status=1)
    assert "no tensors" in modelfs("umount", mnt, status=1).stderr
    assert len(mnt.report("pending").splitlines()) == 10
    mnt.unmount(status=1)
    assert "no tensors" in mnt.stderr()
    assert snapshot(model) == before


def test_held_values_are_on_disk_and_not_in_memory(mount, run, tmp_path):
    header = safetensors_files.header_of(safetensors_files.member("w", 0, 200 << 20))
    mnt = mount(safetensors_files.write_raw(tmp_path / "m", header, 200 << 20), "edit")
    before = mnt.memory()
    run("dd", "if=/dev/zero", f"of={mnt}/w", "bs=1M", "count=200")
    assert mnt.report("pending") == "write\tw\n"
    assert mnt.memory() - before < 50 << 20
    run("modelfs", "umount", "--discard", mnt)
