"""Variables that a TF1 graph has and its checkpoint lacks."""

import os

import pytest

from support.judge import JudgeError
from support.settings import LONG

KINDS = ["Adam", "Momentum", "RMSProp", "Ftrl", "Adagrad", "Adadelta", "ProximalAdagrad"]
# The optimizer's class, whether the variables are resources, and the optimizer's own name.
CASES = [("Adam", True, None), ("Adam", False, "Solver"), ("RMSProp", True, "Solver")]
if LONG:
    CASES = [(k, r, n) for k in KINDS for r in (False, True) for n in (None, "Solver")]
WEIGHTS = ["conv2d_0/kernel", "conv2d_0/table"]


def nodes(tf114, model):
    (graph,) = tf114("tf1.structure", model)
    assert graph["dangling"] == []
    return set(graph["nodes"])


def test_mv_cures_duplicate_node_name(original, copy_model, mount, run, tf114):
    source = original("saver_first", "Adam", False)
    model = copy_model(source)
    with pytest.raises(JudgeError, match="Duplicate node name in graph: 'conv2d_0/kernel/Adam'"):
        tf114("tf1.train_with_new_optimizer", model)

    with mount(model) as mnt:
        assert run("ls", mnt / "conv2d_0/kernel@").stdout.split() == ["Adam", "Adam_1"]
        for slot in sorted(mnt.path.glob("conv2d_0/*@/Adam*")):
            run("mv", slot, slot.with_name("old_" + slot.name))
        differences = run("diff", "-r", mount(source, "ro"), mnt, status=1).stdout.splitlines()
    assert all(line.startswith("Only in") for line in differences)
    names = sorted(line.split()[-1] for line in differences)
    assert names == sorted(["Adam", "Adam_1", "old_Adam", "old_Adam_1"] * 2)

    first, last, keys = tf114("tf1.train_with_new_optimizer", model)
    assert last < first
    assert {*WEIGHTS, "conv2d_0/kernel/Adam", "conv2d_0/kernel/old_Adam"} <= set(keys)
    assert tf114("tf1.read", model) == tf114("tf1.read", source)


@pytest.mark.parametrize(("kind", "use_resource", "name"), CASES)
def test_the_commands_cure_it_too(kind, use_resource, name, original, copy_model, modelfs, tf114):
    source = original("saver_first", kind, use_resource, name)
    with pytest.raises(JudgeError, match="Duplicate node name in graph"):
        tf114("tf1.train_with_new_optimizer", source, kind, name)
    renamed, stripped = copy_model(source), copy_model(source)
    modelfs("rename", renamed, "s|@/|@/old_|")
    modelfs("rm", stripped, "--optimizer")
    first, last, _ = tf114("tf1.train_with_new_optimizer", renamed, kind, name)
    assert last < first
    assert tf114("tf1.train_with_new_optimizer", stripped, kind, name)[:2] == [first, last]

    modelfs("rm", renamed, "--optimizer")
    assert nodes(tf114, renamed) == nodes(tf114, stripped)


def test_removing_such_a_variable_is_an_edit_of_the_whole_optimizer(
    original, copy_model, mount, refused
):
    model = copy_model(original("saver_first", "Adam", False))
    assert "half an optimizer would be left" in refused(model, "rm", "beta1_power")
    with mount(model) as mnt:
        assert os.getxattr(mnt / "beta1_power", "user.attr.op") == b"VariableV2"
        with pytest.raises(PermissionError):
            (mnt / "beta1_power").rmdir()
        assert "mount with -o edit" in mnt.log()


def test_a_local_variable_can_be_renamed_but_is_needed(
    original, copy_model, modelfs, refused, tf114
):
    model = copy_model(original("unsaved_parts"))
    assert "the graph computes with 'net/scale'" in refused(model, "rm", "net/scale")
    assert "two nodes named 'loss'" in refused(model, "mv", "net/scale", "loss")
    modelfs("mv", model, "net", "body")
    assert {"body/scale", "body/scale/read"} <= nodes(tf114, model)


def test_a_saved_model_without_a_bundle_is_edited(tmp_path, modelfs, tf114):
    model = tmp_path / "export"
    tf114("tf1_models.write_without_checkpoint", model)
    modelfs("mv", model, "scale", "gain")
    assert {"gain", "scale"} & nodes(tf114, model) == {"gain"}
