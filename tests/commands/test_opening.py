"""The ways of naming a model, and of copying it with output=."""

import shutil

import pytest

from support.models import fixture
from support.tree import read_tree

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.mark.parametrize("file", ["saved_model.pb", "variables/variables.index"])
def test_a_pointer_among_a_models_files_is_named(modelfs, copy_model, file):
    model = copy_model("net_savedmodel")
    (model / file).write_bytes(LFS_POINTER)
    assert f"{file} is a Git LFS pointer" in modelfs("ls", model, status=2).stderr


def test_without_the_device_a_mount_names_the_remedy_and_commands_work(run, tmp_path):
    if run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("hiding /dev/fuse needs a mount namespace")
    hidden = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /dev && exec modelfs "$@"', "-")
    message = run(*hidden, fixture("net.safetensors"), tmp_path / "mnt", status=1).stderr
    assert message.startswith("modelfs: cannot open /dev/fuse: No such file or directory; run ")
    assert message.count("\n") == 1
    assert "head/bias" in run(*hidden, "ls", fixture("net.safetensors")).stdout


@pytest.mark.parametrize("name", ["net.h5", "net.keras", "net.safetensors"])
def test_content_counts_and_not_the_suffix(modelfs, tmp_path, name):
    shutil.copy(fixture(name), tmp_path / "MODEL.BIN")
    (tmp_path / "notes.txt").write_text("epoch 3 was best\n")
    expected = modelfs("ls", fixture(name)).stdout
    assert modelfs("ls", tmp_path / "MODEL.BIN").stdout == expected
    assert modelfs("ls", tmp_path).stdout == expected


def test_a_command_that_needs_one_model_lists_the_candidates(modelfs, tmp_path):
    for name in ("net.h5", "net.safetensors"):
        shutil.copy(fixture(name), tmp_path)
    assert modelfs("rm", tmp_path, "head", status=2).stderr == (
        f"modelfs: {tmp_path}: it holds several models; name one of: "
        f"{tmp_path}/net.h5, {tmp_path}/net.safetensors\n"
    )


def test_a_serving_export_is_found_one_level_down(modelfs, tmp_path):
    shutil.copytree(fixture("net_savedmodel"), tmp_path / "1")
    assert "head/bias" in modelfs("ls", tmp_path).stdout


def test_a_link_to_one_file_is_edited_at_its_target(modelfs, copy_model, tmp_path):
    model = copy_model("net.safetensors")
    (tmp_path / "latest").symlink_to(model)
    modelfs("mv", tmp_path / "latest", "head", "top")
    assert (tmp_path / "latest").is_symlink()
    assert "top/bias" in modelfs("ls", model).stdout


def test_a_checkpoints_prefix_is_copied_to_a_prefix(modelfs, tmp_path):
    (index,) = fixture("tf114_ckpt_two_shards").glob("*.index")
    prefix = index.with_suffix("")
    modelfs("rename", prefix, "s/^/new_/", "-o", f"output={tmp_path / 'out'}")
    assert sorted(read_tree(tmp_path)) == sorted(
        "out" + path.name.removeprefix(prefix.name)
        for path in index.parent.glob(f"{prefix.name}.*")
    )
    assert modelfs("ls", tmp_path / "out").stdout.startswith("new_")


def test_output_never_replaces_and_a_refusal_leaves_no_copy(modelfs, tmp_path):
    (tmp_path / "taken").write_text("precious")
    arguments = ("mv", fixture("net.h5"), "head/bias", "head/kernel", "-o")
    assert "already exists" in modelfs(*arguments, f"output={tmp_path}/taken", status=2).stderr
    assert "never replaces" in modelfs(*arguments, f"output={tmp_path}/new", status=1).stderr
    assert read_tree(tmp_path, folders=True) == {"taken": b"precious"}
