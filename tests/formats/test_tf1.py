"""What TF1 models refuse, and what can still be done without a usable graph."""

import re

import numpy as np
import pytest

from support.models import fixture
from support.tree import snapshot

BAD_NAME = "TensorFlow would reject the name '{}'"
CLASH = "the graph would have two nodes named '{}'"
TEXT = "the graph in saved_model.pbtxt is in text format"


@pytest.mark.parametrize(
    ("name", "command", "reason"),
    [
        *(
            ("tf114_ckpt_adam", ["mv", "head/w", bad], BAD_NAME.format(bad))
            for bad in ("a b", "w:0", "_w", "é", "a>b")
        ),
        ("tf114_ckpt_adam", ["mv", "head/w", "Scale1"], CLASH.format("Scale1")),
        ("tf114_ckpt_adam", ["mv", "head/w", "save"], CLASH.format("save/Assign")),
        ("tf114_ckpt_adam", ["mv", "head/w@/Adam", "head/w@/read"], CLASH.format("head/w/read")),
        (
            "tf114_ckpt_adam",
            ["rename", "s/beta1_power/p/", r"s/beta2_power/p\/read/"],
            CLASH.format("p/read"),
        ),
        ("tf114_saved_model", ["mv", "head/w", "save_1"], CLASH.format("save_1/Assign")),
        ("tf114_ckpt_adam", ["rm", "head/w@/Adam"], "half an optimizer would be left"),
        ("tf114_saved_model_pbtxt", ["mv", "head/w", "head/v"], TEXT),
        ("tf114_saved_model_pbtxt", ["rm", "--optimizer"], TEXT),
        ("tf114_ckpt_v1_format", ["mv", "layer/w", "layer/v"], "does not write the V1 checkpoint"),
    ],
)
def test_a_refusal_gives_its_reason_and_changes_nothing(name, command, reason, copy_model, modelfs):
    model = copy_model(name)
    assert reason in modelfs(command[0], model, *command[1:], status=1).stderr
    assert snapshot(model) == snapshot(fixture(name))


def paths_in_head(mnt):
    return [path for path in mnt.tensors() if path.startswith("head/")]


def test_renaming_a_variable_gives_the_command_that_moves_its_slots(
    copy_model, modelfs, mount, run
):
    model = copy_model("tf114_ckpt_adam")
    warning = modelfs("mv", model, "head/w", "head/v").stderr
    assert "2 slots stay under head/w/" in warning
    assert paths_in_head(mount(model, "ro")) == ["head/v", "head/w/Adam", "head/w/Adam_1"]
    run("sh", "-c", re.search(r"cure it with: (.*) \(", warning)[1])
    assert paths_in_head(mount(model, "ro")) == ["head/v", "head/v@/Adam", "head/v@/Adam_1"]
    assert modelfs("mv", model, "head", "top").stderr == ""


def test_a_mount_gives_its_own_command_for_the_slots(copy_model, mount, run):
    model = copy_model("tf114_ckpt_adam")
    with mount(model) as mnt:
        run("mv", mnt / "head/w", mnt / "head/v")
        run("sh", "-c", re.search(r"in a mount: (.*)\)", mnt.log())[1], cwd=mnt.path)
    assert paths_in_head(mount(model, "ro")) == ["head/v", "head/v@/Adam", "head/v@/Adam_1"]


def test_a_saved_model_takes_no_new_tensor(copy_model, mount):
    model = copy_model("tf114_saved_model")
    with mount(model, "edit") as mnt:
        with pytest.raises(PermissionError):
            np.save(mnt / ".modelfs/npy/extra.npy", np.zeros(2))
        assert "a SavedModel loads only the variables of its graph" in mnt.log()
    assert snapshot(model) == snapshot(fixture(model.name))


def test_a_cut_off_graph_stops_renames_but_not_reading(copy_model, modelfs, mount):
    model = copy_model("tf114_ckpt_adam")
    graph = model / "model-288.meta"
    graph.write_bytes(graph.read_bytes()[:1000])
    reason = "model-288.meta: a protobuf message (MetaGraph) is malformed or cut off"
    assert mount(model, "ro").tree() == mount(fixture(model.name), "ro").tree()
    assert reason in modelfs("mv", model, "head/w", "head/v", status=1).stderr
    assert reason in modelfs("check", model, status=1).stdout


def test_a_damaged_v1_file_is_reported(copy_model, modelfs):
    file = copy_model("tf114_ckpt_v1_format") / "model-288"
    values = modelfs("cat", file, "layer/w", text=False).stdout
    file.write_bytes(file.read_bytes().replace(values, bytes(len(values))))
    assert "checksum" in modelfs("ls", file, status=2).stderr


def test_keys_that_the_graph_restores_but_the_bundle_lacks_are_missing(copy_model, mount):
    model = copy_model("tf114_ckpt_sparse")
    other = fixture("tf114_ckpt_partitioned") / "model-288.meta"
    (model / "model-288.meta").write_bytes(other.read_bytes())
    rows = [row.split("\t")[:2] for row in mount(model).report("collisions").splitlines()]
    assert rows == [["missing", "cols"], ["missing", "emb"]]


def test_a_refused_commit_can_be_mended_and_tried_again(copy_model, mount, run):
    model = copy_model("tf114_ckpt_adam")
    with mount(model, "edit") as mnt:
        run("mv", mnt / "beta1_power", mnt / "p")
        (mnt / "p@").mkdir()
        run("mv", mnt / "beta2_power", mnt / "p@/read")
        run("sync", mnt, status=1)
        assert CLASH.format("p/read") in mnt.log()
        run("mv", mnt / "p@/read", mnt / "p@/q")
    assert {"p", "p@/q"} <= mount(model).tensors().keys()
    assert mount(model).report("collisions") == ""
