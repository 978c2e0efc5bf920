"""What cannot be mounted, mount options, and models that mount read-only."""

import errno
import gzip
import io
import os
import pickle
import tarfile
import zipfile

import pytest

from support import safetensors_files
from support.models import fixture
from support.mounts import Mount, is_mounted
from support.tree import snapshot

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def archive(kind):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as file:
            file.write(fixture("net.h5"), "net.h5")
    else:
        with tarfile.open(fileobj=content, mode="w") as file:
            file.add(fixture("net_savedmodel"), "model")
    return content.getvalue()


NEAR_MISSES = {
    "a Git LFS pointer": lambda: LFS_POINTER,
    "an HTML page": lambda: b"\xef\xbb\xbf\n<!DOCTYPE html><html><body>Sign in</body></html>",
    "an empty file": lambda: b"",
    "a gzip archive; unpack it": lambda: gzip.compress(fixture("net.h5").read_bytes()),
    "a zip archive; unpack it": lambda: archive("zip"),
    "a tar archive; unpack it": lambda: archive("tar"),
    "a Python pickle": lambda: pickle.dumps({"w": 1}),
    "not a model that modelfs reads": lambda: b"some notes about a training run\n",
}


def refused_mount(modelfs, model, folder, *options, status=2):
    message = modelfs(model, folder, *options, status=status).stderr
    assert message.startswith("modelfs: ")
    assert message.count("\n") == 1
    assert not is_mounted(folder)
    assert not folder.exists()
    return message


@pytest.mark.usefixtures("fuse")
@pytest.mark.parametrize("name", ["model.h5", "model.safetensors", "model.keras"])
@pytest.mark.parametrize("what", NEAR_MISSES)
def test_a_near_miss_is_named_for_what_it_is(modelfs, tmp_path, name, what):
    (tmp_path / name).write_bytes(NEAR_MISSES[what]())
    message = refused_mount(modelfs, tmp_path / name, tmp_path / "mnt")
    assert what in message
    assert name in message


@pytest.mark.usefixtures("fuse")
@pytest.mark.parametrize("name", ["net.h5", "net.keras", "net.safetensors"])
def test_a_cut_off_download_is_named(modelfs, copy_model, tmp_path, name):
    model = copy_model(name)
    os.truncate(model, model.stat().st_size * 3 // 4)
    assert "cut off" in refused_mount(modelfs, model, tmp_path / "mnt")


@pytest.mark.usefixtures("fuse")
def test_a_missing_model_an_empty_folder_and_a_pipe_are_refused(modelfs, tmp_path):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (
        ("absent.h5", "No such file or directory"),
        ("empty", "the folder holds no model"),
        ("pipe", "pipe is not a regular file"),
    ):
        assert f"{tmp_path / name}: {cause}" in refused_mount(
            modelfs, tmp_path / name, tmp_path / "m"
        )


def link_one_file(model):
    (model / "saved_model.pb").rename(model.parent / "elsewhere")
    (model / "saved_model.pb").symlink_to(model.parent / "elsewhere")
    return model


def move_into_cache(model):
    snapshots = model.parent / "hub/models--org--net/snapshots"
    snapshots.mkdir(parents=True)
    return model.rename(snapshots / "0123abc")


READ_ONLY = {
    "variables.index is not writable": lambda m: (
        (m / "variables/variables.index").chmod(0o444) or m
    ),
    "the folder of saved_model.pb is not writable": lambda m: m.chmod(0o555) or m,
    "saved_model.pb is reached through a symlink": link_one_file,
    "it lies in a Hugging Face cache": move_into_cache,
}


@pytest.mark.parametrize("why", READ_ONLY)
def test_a_protected_model_mounts_read_only_and_its_copy_is_editable(
    mount, modelfs, copy_model, tmp_path, why
):
    model = READ_ONLY[why](copy_model("net_savedmodel"))
    before = snapshot(model)
    mnt = mount(model, "edit")
    with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
        (mnt / "head").rename(mnt / "top")
    assert f"{why}; -o output=NEW edits a copy" in mnt.log()
    assert why in modelfs("mv", model, "head", "top", status=1).stderr
    assert "head/ -> top/" in modelfs("rename", "-n", model, "s/^head/top/").stdout

    modelfs("mv", model, "head", "top", "-o", f"output={tmp_path / 'new'}")
    assert "top/bias" in modelfs("ls", tmp_path / "new").stdout
    assert not any(path.is_symlink() for path in (tmp_path / "new").rglob("*"))
    assert snapshot(model) == before


@pytest.mark.parametrize(
    "name", ["net.h5", "net.keras", "net_savedmodel", "sharded", "tf114_ckpt_adam"]
)
def test_output_mounts_an_editable_copy(mount, copy_model, tmp_path, name):
    model = copy_model(name)
    before = snapshot(model.parent)
    with mount(model, f"output={tmp_path / 'new'}") as mnt:
        tree = mnt.tree()
        path = max(tree, key=lambda path: len(tree[path]))
        tree[path] = bytes(len(tree[path]))
        (mnt / path).write_bytes(tree[path])
    assert snapshot(model.parent) == before
    assert (tmp_path / "new").is_dir() == model.is_dir()
    assert mount(tmp_path / "new").tree() == tree
    assert not list(tmp_path.glob(".modelfs*"))


def test_mounts_own_options_are_accepted(mount):
    options = (
        "rw,defaults,user,nofail,noauto,_netdev,x-systemd.automount,noexec,nosuid,nodev,relatime"
    )
    mnt = mount(fixture("net.safetensors"), options, "max_read=65536", "ro")
    with open("/proc/self/mounts") as mounts:
        (line,) = (line.split() for line in mounts if f" {mnt} " in line)
    assert line[0] == str(fixture("net.safetensors"))
    assert {"ro", "noexec", "default_permissions", "max_read=65536"} <= set(line[3].split(","))
    assert len(mnt.tree()) == 10


@pytest.mark.usefixtures("fuse")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("weights-only", "unknown option -o weights-only; did you mean weights_only?"),
        ("layout=flat", "the layouts are names, stored, layers and graph"),
        ("ro,edit", "-o ro does not go with -o edit"),
        ("uid=me", "-o uid=me: a number is expected"),
    ],
)
def test_a_bad_option_is_explained(modelfs, tmp_path, options, message):
    assert message in refused_mount(modelfs, fixture("net.h5"), tmp_path / "mnt", "-o", options)


def test_a_mount_may_cover_its_own_model(mount, run, modelfs, copy_model):
    model = copy_model("net_savedmodel")
    with mount(model, at=model) as mnt:
        run("mv", mnt / "head", mnt / "top")
        assert f"warning: {model} holds a model, which this mount hides" in mnt.stderr()
    assert "top/bias" in modelfs("ls", model).stdout


@pytest.mark.usefixtures("fuse")
def test_a_mount_over_another_mount_warns(modelfs, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("for anyone but root, fusermount3 refuses to mount over a mount")
    (tmp_path / "mnt").mkdir()
    (tmp_path / "mnt/notes.txt").write_text("no model")
    assert modelfs(fixture("net.safetensors"), tmp_path / "mnt").stderr == ""
    assert "already mounted" in modelfs(fixture("net.safetensors"), tmp_path / "mnt").stderr
    modelfs("umount", tmp_path / "mnt")
    modelfs("umount", tmp_path / "mnt")


@pytest.mark.usefixtures("fuse")
def test_two_models_without_a_command_point_to_diff(modelfs):
    assert "use modelfs diff" in modelfs(fixture("net.h5"), fixture("net.keras"), status=1).stderr


def test_many_readers_fit_under_a_limit_on_address_space(mount, run, modelfs, tmp_path):
    size = 4 << 20
    members = (safetensors_files.member(f"w{i}", i * size, (i + 1) * size) for i in range(32))
    model = safetensors_files.write_raw(
        tmp_path / "m", safetensors_files.header_of(*members), 32 * size
    )
    if mount(model).is_sanitized():
        return  # a sanitizer reserves terabytes
    (tmp_path / "limited").mkdir()
    limit = ["prlimit", f"--as={200 << 20}"]
    with Mount(modelfs, model, tmp_path / "limited", [], limit) as mnt:
        run("sh", "-c", "ls w* .modelfs/stats/w* | xargs -P32 -n1 cat >/dev/null", cwd=mnt)


def test_a_dead_mount_is_named_and_can_be_cleared(mount, modelfs):
    mnt = mount(fixture("net.safetensors"), "ro")
    mnt.daemon.kill()
    mnt.daemon.wait()
    assert "is a dead mount" in modelfs(fixture("net.h5"), mnt, status=1).stderr
    modelfs("umount", mnt)
    assert not is_mounted(mnt)
