"""What safetensors models show and refuse. loaders/test_safetensors.py judges the edits."""

import json
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.tree import snapshot

FIRST, SECOND = (f"model-0000{n}-of-00002.safetensors" for n in (1, 2))
INDEX = "model.safetensors.index.json"


def bytes_read_by(pid):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def cost_of_one_pass(path):
    """What the kernel counts for copying a file: its size, or twice that on overlayfs."""
    size = path.stat().st_size
    with open(path, "rb") as source, open(path.with_name("copy"), "wb") as copy:
        before = bytes_read_by("self")
        os.copy_file_range(source.fileno(), copy.fileno(), size)
        return max(size, bytes_read_by("self") - before)


def test_it_shows_the_same_tree_as_keras(mount, run):
    a, b = mount(fixture("net.h5"), "weights_only"), mount(fixture("net.safetensors"))
    assert len(b.tensors()) == 10
    assert run("diff", "-r", a, b).stdout == ""


def test_a_huge_model_lists_from_its_headers(tmp_path, mount, run):
    model = tmp_path / "model"
    model.mkdir()
    size, weight_map = 10**9, {}
    for n in range(20):
        shard = f"model-{n + 1:05}-of-00020.safetensors"
        keys = [f"layers.{n}.w{k}" for k in range(5)]
        members = [files.member(key, k * size, (k + 1) * size) for k, key in enumerate(keys)]
        files.write_raw(model / shard, files.header_of(*members), 5 * size)
        weight_map.update(dict.fromkeys(keys, shard))
    files.write_index(model, weight_map, total_size=100 * size)
    mnt = mount(model)
    assert run("ls", "-lR", mnt).stdout.count(f" {size} ") == 100
    run("ls", "-lR", *(mnt / ".modelfs" / view for view in ("npy", "stats", "text")))
    assert bytes_read_by(mnt.daemon.pid) < 2**21


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("head/a.b", "a dot in a safetensors key starts a new folder; use a folder"),
        ("__metadata__", "safetensors reserves this key"),
        ("%FF", "a safetensors key must be UTF-8"),
    ],
)
def test_names_that_are_refused(name, reason, copy_model, mount, run):
    model = copy_model("net.safetensors")
    mnt = mount(model)
    assert "not permitted" in run("mv", mnt / "head/bias", mnt / name, status=1).stderr
    assert reason in mnt.log()
    assert snapshot(model) == snapshot(fixture("net.safetensors"))


def test_contents_that_are_refused(copy_model, mount):
    model = copy_model("net.safetensors")
    with mount(model, "edit") as mnt:
        with pytest.raises(PermissionError):
            (mnt / ".modelfs/meta/metadata.json").write_text('{"step": 7}')
        assert '"step" is not a UTF-8 string; write one object, with every value in' in mnt.log()
        with pytest.raises(PermissionError):
            np.save(mnt / ".modelfs/npy/z.npy", np.zeros(2, "complex128"))
        assert "safetensors cannot hold complex128" in mnt.log()
    assert snapshot(model) == snapshot(fixture("net.safetensors"))


def test_a_shard_opens_alone_but_takes_no_edit(copy_model, modelfs):
    model = copy_model("sharded")
    assert "layers/1" not in modelfs("cat", model / FIRST, ".shapes").stdout
    refusal = modelfs("mv", model / FIRST, "_orig_mod", "x", status=1).stderr
    assert f"{FIRST} is one shard of a model; open {INDEX}" in refusal
    assert snapshot(model) == snapshot(fixture("sharded"))


def test_a_missing_shard_is_named(copy_model, mount, modelfs):
    model = copy_model("sharded")
    (model / SECOND).unlink()
    mnt = mount(model)
    assert len(mnt.tensors()) == 3
    rows = [line.split("\t") for line in mnt.report("collisions").splitlines()]
    assert [row[0] for row in rows] == ["missing"] * 3
    assert all("layers/1/" in row[1] and f"{SECOND} is missing" in row[2] for row in rows)
    assert f"{SECOND} is missing" in modelfs("check", model, status=1).stdout
    assert f"{SECOND} is missing" in modelfs("mv", model, "_orig_mod", "x", status=1).stderr
    assert "3 missing tensors not compared" in modelfs("diff", model, model).stderr


def test_a_shard_that_git_lfs_has_not_fetched_is_named(copy_model, modelfs):
    model = copy_model("sharded")
    (model / FIRST).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\n")
    assert f"{FIRST} is a Git LFS pointer" in modelfs("ls", model, status=2).stderr


def test_a_key_that_no_shard_holds_stays_listed(copy_model, modelfs):
    model = copy_model("sharded")
    weight_map = json.loads((model / INDEX).read_text())["weight_map"]
    files.write_index(model, {"lost": FIRST, **weight_map})
    modelfs("mv", model, "_orig_mod", "x")
    assert f"{FIRST} does not hold it" in modelfs("check", model, status=1).stdout


def test_an_index_leads_nowhere_but_to_its_folder(tmp_path, modelfs):
    model = tmp_path / "model"
    model.mkdir()
    files.write(tmp_path / FIRST, {"outside": np.zeros(1)})
    files.write(model / SECOND, {"inside": np.zeros(1)})
    files.write_index(model, {"outside": f"../{FIRST}", "inside": f"C:\\old\\{SECOND}"})
    assert modelfs("cat", model, ".shapes").stdout == "inside\tfloat64\t[1]\n"


def test_a_cut_off_index_and_a_huge_header_are_named(copy_model, modelfs):
    model = copy_model("sharded")
    (model / INDEX).write_text((model / INDEX).read_text()[:200])
    assert f"{INDEX}: invalid JSON" in modelfs("ls", model / INDEX, status=2).stderr
    (model / FIRST).write_bytes(struct.pack("<Q", 2**63) + b'{"a"')
    assert "past the limit of 100000000" in modelfs("ls", model / FIRST, status=2).stderr


def test_a_rename_leaves_the_data_where_reflinks_can_share_it(tmp_path, modelfs):
    values = np.arange(2**18, dtype="float32")
    model = files.write(tmp_path / "big.safetensors", {"w": values})
    _, start = files.read_header(model)
    for old, new in ("w", "w" * 100), ("w" * 100, "v"):
        modelfs("mv", model, old, new)
        _, new_start = files.read_header(model)
        assert new_start % 4096 == start
        assert model.read_bytes()[new_start:] == values.tobytes()
    assert new_start == start


def test_many_edits_cost_one_pass(tmp_path, mount, run):
    arrays = {f"_orig_mod.{n}.w": np.full(4096, n, "float32") for n in range(200)}
    model = files.write(tmp_path / "many.safetensors", arrays)
    one_pass = cost_of_one_pass(model)
    mnt = mount(model, "edit")
    before = bytes_read_by(mnt.daemon.pid)
    run("sh", "-c", "mv _orig_mod/* . && rm -r *5 && sync .", cwd=mnt)
    assert bytes_read_by(mnt.daemon.pid) - before < 1.2 * one_pass
    assert set(files.read_header(model)[0]) == {f"{n}.w" for n in range(200) if n % 10 != 5}
    assert (mnt / "199/w").read_bytes() == arrays["_orig_mod.199.w"].tobytes()


def test_an_index_may_name_a_subfolder(tmp_path, modelfs):
    (tmp_path / "sub").mkdir()
    files.write(tmp_path / "a.safetensors", {"w": np.uint8([2]), "junk": np.uint8([0])})
    files.write(tmp_path / "sub/a.safetensors", {"v": np.uint8([1])})
    top = dict.fromkeys(["w", "junk"], "./a.safetensors")
    index = files.write_index(tmp_path, {"v": "sub/a.safetensors", **top})
    modelfs("rm", tmp_path, "junk")
    modelfs("mv", tmp_path, "v", "x")
    weight_map = json.loads(index.read_text())["weight_map"]
    assert weight_map == {"x": "sub/a.safetensors", "w": "a.safetensors"}
    assert modelfs("cat", tmp_path, "x").stdout == "\1"
    refusal = modelfs("mv", tmp_path / "sub/a.safetensors", "x", "y", status=1).stderr
    assert "is one shard of a model" in refusal


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("oops", "invalid JSON"), ('{"weight_map": {}}', "weight_map is empty")],
)
def test_an_index_that_names_no_shard_is_the_cause(text, cause, copy_model, modelfs):
    model = copy_model("sharded")
    (model / INDEX).write_text(text)
    message = modelfs("ls", model, status=2).stderr
    assert INDEX in message
    assert cause in message


def test_removing_every_shard_is_refused_for_what_it_is(copy_model, modelfs):
    model = copy_model("sharded")
    assert "no tensors left" in modelfs("rm", model, "_orig_mod", status=1).stderr
    assert snapshot(model) == snapshot(fixture("sharded"))


@pytest.mark.parametrize(
    ("expression", "notes"),
    [
        ("s,^_orig_mod/,,", {"out.weight": "emb.weight"}),
        ("s,^,ema/,", {"ema._orig_mod.out.weight": "ema._orig_mod.emb.weight"}),
        ("s,/emb/,/table/,", {"_orig_mod.out.weight": "_orig_mod.table.weight"}),
    ],
)
def test_notes_of_tied_weights_follow_a_rename(expression, notes, tmp_path, modelfs):
    arrays = {"_orig_mod.emb.weight": np.zeros(1), "_orig_mod.norm.weight": np.zeros(1)}
    others = {"format": "pt", "modelspec.title": "emb"}
    metadata = {"_orig_mod.out.weight": "_orig_mod.emb.weight", **others}
    model = files.write(tmp_path / "tied.safetensors", arrays, metadata)
    modelfs("rename", model, expression)
    assert files.read_header(model)[0]["__metadata__"] == {**notes, **others}


def test_notes_that_are_written_between_two_renames_follow_both(tmp_path, mount, run):
    arrays = {"a.w": np.zeros(1), "b.w": np.zeros(1)}
    model = files.write(tmp_path / "tied.safetensors", arrays, {"out.w": "a.w"})
    with mount(model, "edit") as mnt:
        run("sh", "-c", "mv a t && mv b a && mv t b", cwd=mnt)
        assert json.loads(mnt.report("meta/metadata.json")) == {"out.w": "b.w"}
        run("sed", "-i", "s/out/head/", mnt / ".modelfs/meta/metadata.json")
        run("mv", mnt / "b", mnt / "c")
    assert files.read_header(model)[0]["__metadata__"] == {"head.w": "c.w"}
