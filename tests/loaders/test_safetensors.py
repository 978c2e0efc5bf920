"""The reference library judges what modelfs reads from safetensors, and every kind of edit."""

import hashlib
import json

import numpy as np
import pytest

from support import safetensors_files as files
from support.judge import JudgeError
from support.models import fixture, public_models
from support.safetensors_files import header_of, member
from support.tree import snapshot

FIRST, SECOND = (f"model-0000{n}-of-00002.safetensors" for n in (1, 2))
INDEX = "model.safetensors.index.json"


@pytest.fixture
def load(tf219):
    return lambda model: tf219(
        "safetensors_files." + ("sharded" if model.is_dir() else "tensors"), model
    )


@pytest.mark.parametrize("layout", ["names", "stored"])
@pytest.mark.parametrize("name", ["net.safetensors", "dtypes.safetensors", "sharded"])
def test_samples_read_exactly(name, layout, mount, load):
    mnt = mount(fixture(name), f"layout={layout}")
    found = {
        row["key"]: [json.loads(row["shape"]), (mnt / path).read_bytes().hex()]
        for path, row in mnt.tensors().items()
    }
    assert found == {key: rest for key, (_, *rest) in load(fixture(name)).items()}


@pytest.mark.parametrize("model", public_models("safetensors"))
def test_public_models_read_exactly(model, mount):
    mnt = mount(model.path)
    found = {
        path.replace("/", "."): (
            row["dtype"],
            hashlib.sha256((mnt / path).read_bytes()).hexdigest(),
        )
        for path, row in mnt.tensors().items()
    }
    assert found == {key: (row["dtype"], row["sha256"]) for key, row in model.expected().items()}


def test_a_rename_keeps_all_else_and_can_be_undone(copy_model, mount, run, load, tf219):
    model = copy_model("dtypes.safetensors")
    expected = load(model)
    mnt = mount(model)
    run("mv", mnt / "brain", mnt / 'w@/a "b" ü')
    expected['w.a "b" ü'] = expected.pop("brain")
    assert load(model) == expected
    assert tf219("safetensors_files.metadata", model) == {"format": "pt"}
    run("mv", mnt / 'w@/a "b" ü', mnt / "brain")
    assert model.read_bytes() == fixture("dtypes.safetensors").read_bytes()


def test_the_stored_layout_renames_whole_keys(copy_model, modelfs, load):
    model = copy_model("net.safetensors")
    expected = load(model)
    modelfs("mv", "-o", "layout=stored", model, "head.bias", "top.0.b")
    expected["top.0.b"] = expected.pop("head.bias")
    assert load(model) == expected


def test_every_edit_in_one_commit(copy_model, mount, run, load, tf219):
    model = copy_model("dtypes.safetensors")
    expected = load(model)
    with mount(model, "edit") as mnt:
        (mnt / "half").write_bytes(b"12345678")
        run("mv", mnt / "half", mnt / "whole")
        run("rm", mnt / "scalar", mnt / "empty")
        np.save(mnt / ".modelfs/npy/odd.npy", np.arange(3, dtype="int8"))
        np.save(mnt / ".modelfs/npy/wide.npy", np.float64(2))
        run("sed", "-i", 's/"pt"/"np", "note": "ü"/', mnt / ".modelfs/meta/metadata.json")
    for key in "half", "scalar", "empty":
        del expected[key]
    expected["whole"] = ["F16", [4], b"12345678".hex()]
    expected["odd"] = ["I8", [3], "000102"]
    expected["wide"] = ["F64", [], np.float64(2).tobytes().hex()]
    assert load(model) == expected
    assert tf219("safetensors_files.metadata", model) == {"format": "np", "note": "ü"}
    header, start = files.read_header(model)
    for key, width in {"wide": 8, "w": 4, "broken": 4, "whole": 2, "brain": 2}.items():
        assert (start + header[key]["data_offsets"][0]) % width == 0, key


def test_a_prefix_is_stripped_from_every_shard(copy_model, mount, run, load):
    model = copy_model("sharded")
    expected = {key.removeprefix("_orig_mod."): value for key, value in load(model).items()}
    with mount(model, "edit") as mnt:
        run("sh", "-c", "mv _orig_mod/* .", cwd=mnt)
    assert load(model) == expected
    original = (fixture("sharded") / INDEX).read_text()
    assert (model / INDEX).read_text() == original.replace("_orig_mod.", "")


def test_only_the_files_that_change_are_rewritten(copy_model, mount, run, load):
    model = copy_model("sharded")
    mnt = mount(model, "edit")

    def rewritten_by(*command):
        before = {path.name: path.stat() for path in model.iterdir()}
        run(*command, cwd=mnt / "_orig_mod/model/layers")
        run("sync", mnt)
        return {
            path.name for path in model.iterdir() if path.stat().st_ino != before[path.name].st_ino
        }

    assert rewritten_by("mv", "1/norm/gamma", "1/norm/weight") == {SECOND, INDEX}
    assert rewritten_by("cp", "1/norm/weight", "0/norm/gamma") == {FIRST}
    found = load(model)
    assert (
        found["_orig_mod.model.layers.0.norm.gamma"]
        == found["_orig_mod.model.layers.1.norm.weight"]
    )


def test_an_emptied_shard_is_dropped_and_the_totals_follow(copy_model, mount, run, load, tf219):
    model = copy_model("sharded")
    index = json.loads((model / INDEX).read_text())
    files.write_index(model, index["weight_map"], total_parameters=96, total_size=384)
    expected = {key: value for key, value in load(model).items() if ".1." in key}
    with mount(model, "edit") as mnt:
        run("rm", "-r", mnt / "_orig_mod/model/layers/0")
        np.save(mnt / ".modelfs/npy/added.npy", np.zeros(5, "uint8"))
        (mnt / ".modelfs/meta/metadata.json").write_text('{"by": "test"}')
    assert load(model) == {**expected, "added": ["U8", [5], "00" * 5]}
    assert {path.name for path in model.iterdir()} == {SECOND, INDEX}
    totals = json.loads((model / INDEX).read_text())["metadata"]
    assert totals == {"total_parameters": 53, "total_size": 197}
    assert tf219("safetensors_files.metadata", model / SECOND) == {"by": "test"}


def test_shards_keep_metadata_in_which_they_differ(tmp_path, mount, run, tf219):
    for shard, key in (FIRST, "a"), (SECOND, "b"):
        files.write(tmp_path / shard, {key: np.zeros(1)}, {"holds": key})
    with mount(files.write_index(tmp_path, {"a": FIRST, "b": SECOND}), "edit") as mnt:
        assert json.loads(mnt.report(f"meta/shards/{SECOND}.json")) == {"holds": "b"}
        (mnt / ".modelfs/meta/metadata.json").write_text('{"holds": "x"}')
        run("mv", mnt / "b", mnt / "c")
    assert tf219("safetensors_files.metadata", tmp_path / FIRST) == {"holds": "x"}
    assert tf219("safetensors_files.metadata", tmp_path / SECOND) == {"holds": "b"}


@pytest.mark.parametrize(
    ("second", "data", "values"), [((1, 2), b"xy", ["78", "79"]), ((0, 1), b"x", ["78", "78"])]
)
def test_mv_cures_a_key_that_a_header_repeats(second, data, values, tmp_path, mount, run, load):
    header = header_of(member("w", 0, 1), member("w", *second))
    model = files.write_raw(tmp_path / "twice.safetensors", header, data)
    mnt = mount(model)
    assert mnt.report("collisions").startswith("duplicate\t")
    run("mv", mnt / "w~2", mnt / "v")
    assert load(model) == {"w": ["U8", [1], values[0]], "v": ["U8", [1], values[1]]}
    assert mnt.report("collisions") == ""


@pytest.mark.parametrize("listed", [FIRST, SECOND])
@pytest.mark.parametrize("moved", ["w", "w~2"])
def test_mv_cures_a_key_in_two_shards(listed, moved, tmp_path, mount, run, load):
    model = tmp_path / "model"
    model.mkdir()
    files.write(model / FIRST, {"a": np.uint8([0]), "w": np.uint8([1])})
    files.write(model / SECOND, {"b": np.uint8([0]), "w": np.uint8([2])})
    files.write_index(model, {"a": FIRST, "b": SECOND, "w": listed}, total_size=3)
    mnt = mount(model)
    run("mv", mnt / moved, mnt / "v")
    found = load(model)
    assert (found["v"][2], found["w"][2]) == (("01", "02") if moved == "w" else ("02", "01"))


def test_check_mends_an_index(copy_model, modelfs, load):
    model = copy_model("sharded")
    weight_map = json.loads((model / INDEX).read_text())["weight_map"]
    unlisted, misplaced = list(weight_map)[:2]
    del weight_map[unlisted]
    files.write_index(model, {**weight_map, misplaced: SECOND}, total_size=1)
    report = modelfs("check", model, status=1).stdout
    assert f"it is in {FIRST}, but {INDEX} does not list it" in report
    assert f"{INDEX} lists it in {SECOND}, but it is in {FIRST}" in report
    assert f"{INDEX} gives total_size 1, but the tensors have 384 bytes" in report
    modelfs("check", "--fix", model)
    assert load(model) == load(fixture("sharded"))


def test_a_cache_is_read_only_and_output_makes_real_files(tmp_path, mount, run, load):
    cache = tmp_path / "hub/models--some--model"
    folder = cache / "snapshots/0123abcd"
    folder.mkdir(parents=True)
    (cache / "blobs").mkdir()
    contents = {**snapshot(fixture("sharded")), "config.json": b"{}", "tokenizer.model": b"\n\1"}
    for name, content in contents.items():
        blob = hashlib.sha256(content).hexdigest()
        (cache / "blobs" / blob).write_bytes(content)
        (folder / name).symlink_to(f"../../blobs/{blob}")
    before = snapshot(cache)

    with mount(folder) as mnt:
        assert len(mnt.tensors()) == 6
        assert "Read-only" in run("mv", mnt / "_orig_mod", mnt / "x", status=1).stderr
        assert "output=" in mnt.log()
    with mount(folder / INDEX, f"output={tmp_path}/new") as mnt:
        run("mv", mnt / "_orig_mod", mnt / "x")
    assert all(key.startswith("x.") for key in load(tmp_path / "new"))
    copied = snapshot(tmp_path / "new")
    assert copied.keys() == contents.keys()
    assert copied["tokenizer.model"] == b"\n\1"
    assert snapshot(cache) == before


DAMAGED = {
    "a gap of 1 bytes comes before it": (header_of(member("a", 0, 1), member("b", 2, 3)), 3),
    "tensor b: it overlaps a": (header_of(member("a", 0, 2), member("b", 1, 3)), 3),
    "tensor e: it overlaps a": (header_of(member("a", 0, 2), member("e", 1, 1)), 2),
    "1 bytes follow the last tensor": (header_of(member("a", 0, 1)), 2),
    "cut off": (header_of(member("a", 0, 9)), 8),
    "need 8 bytes, but data_offsets span 4": (header_of(member("a", 0, 4, "F32", [2])), 4),
    "more elements than a file can hold": (header_of(member("a", 0, 0, "U8", [2**32] * 2)), 0),
    "its shape is not a list of sizes": (header_of(member("a", 0, 1, "U8", [-1, -1])), 1),
    "data_offsets are not a start and an end": (header_of(member("a", 1, 0, "U8", [0])), 1),
    "do not fill whole bytes": (header_of(member("a", 0, 1, "F4", [1])), 1),
    'unknown dtype "F128"': (header_of(member("a", 0, 16, "F128", [1])), 16),
    "it has no dtype": ('{"a":7}', 0),
    "its key is not UTF-8": (header_of(member("\ud800", 0, 1)), 1),
    '"a" is not a UTF-8 string': ('{"__metadata__":{"a":1}}', 0),
    "__metadata__ twice": ('{"__metadata__":{},"__metadata__":{}}', 0),
    "header: invalid JSON: expected the end of the text": ("{}\0", 0),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_what_the_library_rejects_is_rejected(cause, tmp_path, modelfs, load):
    model = files.write_raw(tmp_path / "bad.safetensors", *DAMAGED[cause])
    with pytest.raises(JudgeError, match="SafetensorError"):
        load(model)
    (line,) = modelfs("ls", model, status=2).stderr.splitlines()
    assert "bad.safetensors" in line
    assert cause in line


def test_what_the_library_accepts_survives_a_rename(tmp_path, modelfs, load):
    extra = member("a", 0, 1)[:-1] + ',"mine":[1]}'
    odd = [member("", 1, 2), member("x..y\0", 2, 2), member("six", 2, 5, "F6_E2M3", [4])]
    header = " " + header_of('"__metadata__":null', extra, *odd) + "\n"
    model = files.write_raw(tmp_path / "odd.safetensors", header, b"12345")
    expected = load(model)
    modelfs("mv", model, "a", "b")
    expected["b"] = expected.pop("a")
    assert load(model) == expected
    assert files.read_header(model)[0]["b"]["mine"] == [1]
