"""A model, a path or another user can make modelfs do nothing that it should not."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture
from support.mounts import detach
from support.tree import snapshot

NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
SECRET = b"not part of the model"


@pytest.fixture
def open_folder():
    """A folder that another user can reach, as pytest's own is not."""
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    folder = Path(tempfile.mkdtemp(prefix="modelfs-"))
    folder.chmod(0o755)
    yield folder
    detach(folder / "mnt")
    shutil.rmtree(folder)


def test_another_user_can_do_only_what_the_model_allows(open_folder, mount, run, copy_model):
    model = copy_model("net.safetensors")
    model.chmod(0o644)
    before = snapshot(model)
    mnt = mount(model, "edit", "allow_other", at=open_folder / "mnt")
    (mnt / "head/bias").write_bytes(b"held....")

    assert run("cat", mnt / "head/bias", **NOBODY).stdout == "held...."
    for command in ("mv head top", "rm -f head/bias", "mkdir x", "cp norm/beta norm/gamma"):
        assert (
            "Permission denied"
            in run("sh", "-c", f"cd {mnt} && {command}", status=1, **NOBODY).stderr
        )
    run("sync", mnt, status=1, **NOBODY)
    assert snapshot(model) == before
    assert mnt.report("pending") == "write\thead/bias\n"


def test_another_user_cannot_read_what_one_of_the_files_keeps_private(
    open_folder, mount, run, copy_model
):
    model = copy_model("net_savedmodel")
    (model / "variables/variables.data-00000-of-00001").chmod(0o600)
    mnt = mount(model, "allow_other", at=open_folder / "mnt")
    assert "Permission denied" in run("cat", mnt / "head/bias", status=1, **NOBODY).stderr


def test_a_comma_in_a_path_is_no_option(mount, copy_model, tmp_path):
    model = copy_model("net.safetensors")
    model = model.rename(model.with_name("a,allow_other,b\\ c"))
    output = tmp_path / "out,ro"
    for options in ([], [f"output={output}".replace(",", "\\,")]):
        with (
            mount(model, *options, at=tmp_path / "m,allow_other") as mnt,
            open("/proc/mounts") as all_,
        ):
            (line,) = (line.split() for line in all_ if f" {mnt} " in line)
            assert {"allow_other", "ro"}.isdisjoint(line[3].split(","))
    assert output.read_bytes() == model.read_bytes()


def test_control_characters_never_reach_a_terminal(modelfs, mount, run, tmp_path):
    evil = "\x1b]0;x\x07\x9b\u202e\r"
    nan = np.full(1, np.nan)
    arrays = [(evil, nan), (evil, nan), (f"{evil}.w", nan)]
    model = safetensors_files.write(tmp_path / f"m{evil}", arrays, {evil: evil})
    other = safetensors_files.write(tmp_path / "other", {"w": np.ones(2)})
    outputs = [
        modelfs(*arguments, status=None, text=False)
        for arguments in (
            ("ls", "-l", model),
            ("ls", "--json", "--stats", model),
            ("check", model),
            ("diff", model, other),
            ("diff", "--json", model, other),
            ("rename", "-n", model, "--duplicates"),
            ("mv", model, evil, "x"),
            ("ls", tmp_path),
        )
    ]
    mnt = mount(model)
    run("mkdir", mnt / evil, status=1)
    texts = [(done.stdout + done.stderr).decode() for done in outputs]
    texts += [
        (mnt / ".modelfs" / name).read_bytes().decode()
        for name in ("tensors.tsv", "collisions", "log")
    ]
    texts += [Path("/proc/mounts").read_bytes().decode()]
    texts += [*os.listdir(mnt), os.getxattr(mnt / min(mnt.tree()), "user.modelfs.key").decode()]
    assert all(texts)
    assert [text for text in texts if CONTROL.search(text)] == []


def files_opened(run, tmp_path, *arguments):
    trace = tmp_path / "trace"
    # LeakSanitizer cannot run under a tracer.
    run(
        "strace",
        "-fye",
        "trace=open,openat",
        "-o",
        trace,
        "modelfs",
        *arguments,
        status=None,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    return set(re.findall(r"= \d+<(.*)>$", trace.read_text(), re.MULTILINE))


@pytest.mark.parametrize("way", ["../outside/{}", "{outside}/{}", "..\\outside\\{}"])
def test_an_index_or_a_state_file_leads_nowhere_else(run, tmp_path, way):
    outside = shutil.copytree(fixture("tf215_ckpt_keras"), tmp_path / "outside")
    shutil.copy(fixture("net.safetensors"), outside)
    (prefix,) = (path.stem for path in outside.glob("*.index"))
    (tmp_path / "inside").mkdir()
    index = safetensors_files.write_index(
        tmp_path / "inside", {"head.bias": way.format("net.safetensors", outside=outside)}
    )
    state = tmp_path / "inside/checkpoint"
    target = way.format(prefix, outside=outside).replace("\\", "\\\\")
    state.write_text(f'model_checkpoint_path: "{target}"\n')
    for model in (index, state):
        opened = files_opened(run, tmp_path, "check", model)
        assert str(model) in opened
        assert not [path for path in opened if path.startswith(str(outside))]


def test_a_linked_asset_is_neither_served_nor_copied(modelfs, mount, copy_model, tmp_path):
    (tmp_path / "secret").write_bytes(SECRET)
    model = copy_model("tf215_table_asset")
    (model / "assets/leak.txt").symlink_to(tmp_path / "secret")
    (model / "assets/folder").symlink_to(tmp_path)
    mnt = mount(model, f"output={tmp_path / 'new'}")
    assert "folder" not in os.listdir(mnt / ".modelfs/meta/assets")
    assert SECRET not in snapshot(tmp_path / "new").values()
    modelfs("cat", model, ".modelfs/meta/assets/leak.txt", status=2)


def test_no_symlink_leaves_the_mount(mount):
    mnt = mount(fixture("generic_links.h5"), "ro")
    links = [path for path in mnt.path.rglob("*") if path.is_symlink()]
    assert len(links) >= 4
    for link in links:
        assert Path(os.path.realpath(link)).is_relative_to(mnt.path)
