"""Notes of intent that this process did not write: an earlier release's, and planted ones."""

import os
import shutil
from pathlib import Path

import pytest

from support import safetensors_files
from support.models import fixture
from support.tree import read_table, read_tree

from .trial import leftovers, visible

# `modelfs mv sharded _orig_mod plain`, killed after the first of its three files. Never remake them.
VERSION_1 = Path(__file__).parent / "interrupted_v1"
VERSION_2 = Path(__file__).parent / "interrupted_v2"
FIRST, SECOND = (f"model-0000{n}-of-00002.safetensors" for n in (1, 2))
OURS = ".modelfs-0a05be8238988de2."
INDEX = "model.safetensors.index.json"


@pytest.fixture
def model(tmp_path):
    """Git keeps no times, and version 1 knows its files by them."""
    folder = Path(shutil.copytree(VERSION_1, tmp_path / "model"))
    for row in read_table((folder / "times.tsv").read_text()):
        os.utime(folder / row["name"], ns=(0, int(row["nanoseconds"])))
    (folder / "times.tsv").unlink()
    return folder


@pytest.fixture
def model_v2(tmp_path):
    return Path(shutil.copytree(VERSION_2, tmp_path / "model", copy_function=shutil.copy))


@pytest.fixture
def victim(tmp_path):
    path = tmp_path / "victim"
    path.write_text("precious")
    before = path.stat()
    yield path
    assert (path.read_text(), path.stat().st_ctime_ns) == ("precious", before.st_ctime_ns)


def state(path):
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns // 10**9} {status.st_mtime_ns % 10**9}"


def add_step(model, step):
    note = model / f"{OURS}intent"
    note.write_text(note.read_text().removesuffix("end\n") + f"{step}\nend\n")


def assert_refused(modelfs, model, reason):
    before = read_tree(model)
    done = modelfs("check", "--fix", model, status=None)
    assert done.returncode in (1, 2)
    assert reason in done.stderr
    assert read_tree(model) == before


@pytest.mark.parametrize("version", ["model", "model_v2"])
def test_a_commit_under_each_version_is_completed(request, modelfs, tf219, version):
    model = request.getfixturevalue(version)
    assert modelfs("check", model, status=1).stdout.startswith("interrupted\t")
    assert "check --fix" in modelfs("mv", model, "plain", "other", status=None).stderr
    assert "the interrupted commit is complete" in modelfs("check", "--fix", model).stdout
    assert not leftovers(model)
    old, new = (tf219("whole.safetensors_shards", path)[1] for path in (fixture("sharded"), model))
    for shard, (tensors, _) in old.items():
        assert new[shard][0] == {k.replace("_orig_mod", "plain"): v for k, v in tensors.items()}


def test_a_later_version_is_left_to_a_later_release(modelfs, model):
    note = model / f"{OURS}intent"
    note.write_text(note.read_text().replace("intent 1", "intent 99"))
    assert_refused(modelfs, model, "written by a later release")


def test_a_damaged_note_is_not_guessed_at(modelfs, model):
    add_step(model, "replace everything")
    assert_refused(modelfs, model, "one of its steps is damaged")


def test_a_file_saved_since_is_not_overwritten(modelfs, model):
    os.utime(model / INDEX)
    assert_refused(modelfs, model, f"{INDEX} has changed since a commit was interrupted")


def test_a_copy_without_the_times_that_version_1_needs_is_explained(modelfs, model):
    for path in model.iterdir():
        os.utime(path)
    assert_refused(modelfs, model, "in the original folder or in a copy made with cp -a")


def test_a_note_with_windows_line_ends_is_the_same_note(modelfs, model_v2):
    note = model_v2 / f"{OURS}intent"
    note.write_bytes(note.read_bytes().replace(b"\n", b"\r\n"))
    assert "the interrupted commit is complete" in modelfs("check", "--fix", model_v2).stdout


@pytest.mark.parametrize("name", [SECOND, f"{OURS}1"])
def test_one_changed_byte_stops_the_repair_until_it_is_put_back(modelfs, model_v2, name):
    path = model_v2 / name
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert_refused(modelfs, model_v2, f"put {name} back as it was and try again, and keep {OURS}*")
    path.write_bytes(content)
    assert "the interrupted commit is complete" in modelfs("check", "--fix", model_v2).stdout


def test_a_copy_may_hold_a_staged_file_that_is_already_in_place(modelfs, model_v2):
    shutil.copy(model_v2 / FIRST, model_v2 / f"{OURS}0")
    assert "the interrupted commit is complete" in modelfs("check", "--fix", model_v2).stdout
    assert not leftovers(model_v2)


def test_the_digest_of_a_large_file_stays_as_version_2_defines_it(modelfs, model_v2):
    """The note is given a 40 MiB file in place of the old second shard."""
    header = safetensors_files.header_of(safetensors_files.member("w", 0, 40 << 20))
    shard = safetensors_files.write_raw(model_v2 / SECOND, header, bytes(range(256)) * (40 << 12))
    note = model_v2 / f"{OURS}intent"
    lines = [line.split(" ") for line in note.read_text().split("\n")]
    lines[2][2:4] = str(shard.stat().st_size), "683ed20d3a951e15"
    note.write_text("\n".join(map(" ".join, lines)))
    assert "the interrupted commit is complete" in modelfs("check", "--fix", model_v2).stdout


def test_a_note_removes_no_neighbour_whose_content_it_knows(modelfs, model_v2):
    shutil.copy(model_v2 / INDEX, model_v2 / "train.py")
    size, digest = (model_v2 / f"{OURS}intent").read_text().splitlines()[3].split()[2:4]
    add_step(model_v2, f"remove train.py {size} {digest} 0")
    modelfs("check", "--fix", model_v2 / INDEX)
    assert (model_v2 / "train.py").exists()


def test_another_users_note_is_not_obeyed(root, modelfs, model):
    os.chown(model / f"{OURS}intent", 12345, 12345)
    assert_refused(modelfs, model, "belongs to another user")


def names_for(victim, model):
    (model / "door").symlink_to(victim.parent)
    (model / "link").symlink_to(victim)
    return ["../victim", "..%2Fvictim", str(victim), "door/victim", "link", "../victim%00"]


def test_a_note_replaces_nothing_outside_the_model(modelfs, model, victim):
    staged, note = model / f"{OURS}3", model / f"{OURS}intent"
    staged.write_text("planted")
    sound = note.read_text()
    for name in names_for(victim, model):
        note.write_text(sound)
        add_step(model, f"replace {name} {state(victim)} {state(staged)}")
        assert_refused(modelfs, model, "cannot be completed")


def test_a_note_replaces_no_neighbour_of_the_model(modelfs, model):
    neighbour, staged = model / "train.py", model / f"{OURS}3"
    neighbour.write_text("honest")
    staged.write_text("planted")
    add_step(model, f"replace train.py {state(neighbour)} {state(staged)}")
    assert_refused(modelfs, model, "names train.py, which is not part of the model")


def test_a_note_removes_nothing_outside_the_model(modelfs, model, victim):
    (model / "train.py").write_text("honest")
    for name in names_for(victim, model):
        add_step(model, f"remove {name} {state(victim)} {victim.stat().st_ino}")
    # A download can bring sizes and times along, but not an inode.
    add_step(model, f"remove train.py {state(model / 'train.py')} 0")
    before = set(visible(model))
    modelfs("check", "--fix", model, status=None)
    assert set(visible(model)) == before


@pytest.mark.parametrize(
    ("leaf", "reason"), [("1", "cannot be completed"), ("intent", "cannot read the note")]
)
def test_a_repair_follows_no_symlink(modelfs, model, tmp_path, leaf, reason):
    ours = model / f"{OURS}{leaf}"
    ours.symlink_to(ours.rename(tmp_path / "outside"))
    assert_refused(modelfs, model, reason)


def test_staging_follows_no_symlink(modelfs, copy_model, victim):
    model = copy_model("sharded")
    (model / f"{OURS}0").symlink_to(victim)
    (model / f"{OURS}1").symlink_to(victim.with_name("absent"))
    modelfs("mv", model, "_orig_mod", "plain")
    assert not leftovers(model)
    assert not victim.with_name("absent").exists()
    assert not any(path.is_symlink() for path in model.iterdir())
