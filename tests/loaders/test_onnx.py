"""onnx.checker and onnxruntime judge what modelfs makes of ONNX."""

import hashlib
import os

import numpy as np
import pytest

from support import onnx_files
from support.bundles import field
from support.judge import JudgeError
from support.manual import follow_recipe
from support.models import fixture
from support.onnx_files import BOOL, adder, constant, external, graph, info, node, text, weight
from support.settings import LONG
from support.tree import snapshot

EVERY_NAME = r"s,([^/~@]+)((~\d+)?)$,new_\1\2,"


@pytest.fixture
def onnx(torch):
    return lambda function, *arguments: torch(f"onnx_models.{function}", *arguments)


@pytest.fixture
def write(tmp_path):
    return lambda *parts, **more: onnx_files.write(tmp_path / "model.onnx", *parts, **more)


def check_renaming_everything(onnx, modelfs, model):
    outputs, tensors = onnx("checked_outputs", model), onnx("tensors", model)
    names = onnx("names", model)
    modelfs("rename", model, EVERY_NAME)
    modelfs("rename", "-o", "layout=graph", model, EVERY_NAME)
    assert onnx("checked_outputs", model) == outputs
    after = onnx("tensors", model)
    assert all("new_" in name for name, _ in after)
    assert [[name.replace("new_", ""), digest] for name, digest in after] == tensors
    for kind, new_names in onnx("names", model).items():
        assert all(name.startswith("new_") for name in new_names if name)
        assert [name.replace("new_", "") for name in new_names] == names[kind]
    assert "no problems" in modelfs("check", model).stdout
    return outputs


@pytest.mark.parametrize(
    "name", ["scopes.onnx", "storage.onnx", "torch_script.onnx", "onnx_dynamo", "onnx_external"]
)
def test_a_model_computes_the_same_with_every_name_changed(onnx, modelfs, copy_model, name):
    check_renaming_everything(onnx, modelfs, copy_model(name))


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"] if LONG else ["torchscript"])
def test_so_does_a_torchvision_network(onnx, modelfs, tmp_path, exporter):
    model = tmp_path / "squeezenet.onnx"
    onnx("export_squeezenet", model, exporter == "dynamo")
    assert np.std(check_renaming_everything(onnx, modelfs, model)) > 0


@pytest.mark.parametrize("path", ["w", "w~2", "w~3", "w~4"])
def test_a_rename_stays_within_its_scope(onnx, mount, run, copy_model, path):
    model = copy_model("scopes.onnx")
    outputs, tensors = onnx("outputs", model), onnx("tensors", model)
    with mount(model) as mnt:
        assert "harmless" in mnt.report("collisions")
        digest = hashlib.sha256((mnt / path).read_bytes()).hexdigest()
        run("mv", mnt / path, mnt / "v")
    assert onnx("tensors", model) == [["v" if d == digest else name, d] for name, d in tensors]
    assert onnx("checked_outputs", model) == outputs


def branching(other_branch_uses):
    """The first branch has its own `w`, which hides that of the main graph."""
    first = graph([node("Add", ["x", "w"], ["a"])], [weight("w", 2)], outputs=[info("a")])
    second = graph([node("Mul", ["x", other_branch_uses], ["b"])], outputs=[info("b")])
    choice = node("If", ["flag"], ["c"], then_branch=first, else_branch=second)
    nodes = [choice, node("Add", ["c", "w"], ["y"])]
    return graph(nodes, [weight("w", 7)], [info("x"), info("flag", [], BOOL)], [info("y")])


@pytest.mark.parametrize("path", ["w", "w~2"])
def test_a_hidden_value_and_the_one_that_hides_it_are_renamed_apart(onnx, modelfs, write, path):
    model = write(branching("x"))
    outputs = onnx("outputs", model)
    modelfs("mv", model, path, "v")
    assert onnx("checked_outputs", model) == outputs


@pytest.mark.parametrize("path", ["w", "w~2"])
def test_but_not_where_onnxruntime_ignores_the_inner_one(onnx, modelfs, write, path):
    by_the_standard = onnx("outputs", write(branching("x")))[1]
    model = write(branching("w"))
    assert onnx("outputs", model)[1] != by_the_standard
    assert "runtimes differ" in modelfs("mv", model, path, "v", status=1).stderr


def test_layout_graph_renames_inputs_outputs_and_nodes(onnx, mount, run, copy_model):
    model = copy_model("scopes.onnx")
    outputs = onnx("outputs", model)
    with mount(model, "layout=graph") as mnt:
        assert sorted(os.listdir(mnt / "inputs")) == ["flag", "x"]
        run("mv", mnt / "inputs/flag", mnt / "inputs/serving%2Fflag:0")
        run("mv", mnt / "outputs/y", mnt / "outputs/scores")
        run("mv", mnt / "nodes/repeat", mnt / "nodes/x")
        assert "input\tserving/flag:0\tbool\t[]" in mnt.report("signatures")
    assert onnx("names", model) == {
        "inputs": ["x", "serving/flag:0"],
        "outputs": ["scores"],
        "nodes": ["choose", "x", "shift"],
    }
    assert onnx("checked_outputs", model) == outputs


@pytest.mark.parametrize("layout", ["names", "graph"])
def test_duplicate_nodes_are_reported_and_cured(onnx, modelfs, write, layout):
    steps = [("x", "a", "relu"), ("a", "b", "relu_2"), ("b", "c", "relu"), ("c", "y", "relu")]
    nodes = [node("Relu", [old], [new], name) for old, new, name in steps]
    model = write(graph(nodes, [], [info("x")], [info("y")]))
    with pytest.raises(JudgeError, match="two nodes with same node name"):
        onnx("outputs", model)
    options = "-o", f"layout={layout}"
    report = modelfs("check", *options, model, status=1).stdout
    assert report.startswith("duplicate\tnodes/relu nodes/relu~2 nodes/relu~3\tonnxruntime refuses")
    assert modelfs("rename", *options, model, "--duplicates").stdout == (
        "nodes/relu~2/ -> nodes/relu_3/\nnodes/relu~3/ -> nodes/relu_4/\n"
    )
    assert onnx("names", model)["nodes"] == ["relu", "relu_2", "relu_3", "relu_4"]
    assert onnx("checked_outputs", model)


@pytest.mark.parametrize(
    ("heading", "name", "error"),
    [
        ("This is an invalid model. Error: two nodes with same node name", "nodes", "same node"),
        ("dense.weight initializer name is not unique", "initializers", "name is not unique"),
    ],
)
def test_the_recipes_cure_their_errors(onnx, fuse, run, tmp_path, heading, name, error):
    with pytest.raises(JudgeError, match=error):
        onnx("checked_outputs", fixture(f"duplicate_{name}.onnx"))
    follow_recipe(run, heading, tmp_path)
    assert onnx("checked_outputs", tmp_path / f"duplicate_{name}.onnx")


def duplicates(folder, kinds, size):
    """One `w` for each letter: r is a raw initializer, e an external one, and c a Constant."""
    nodes, weights = [], []
    for value, kind in enumerate(kinds, 1):
        stored = weight("w", value, size)
        if kind == "e":
            np.full(size, value, "f4").tofile(folder / f"{value}.data")
            stored = external("w", size, location=f"{value}.data")
        if kind == "c":
            nodes.append(constant("w", stored))
        else:
            weights.append(stored)
    return adder(weights, size=size, nodes=[*nodes, node("Relu", ["x"], ["w_2"])])


@pytest.mark.parametrize("size", [31, 32])  # onnxruntime chooses differently from 128 bytes on
@pytest.mark.parametrize("kinds", ["rr", "re", "er", "ee", "cr", "cc", "rrr", "rrer", "rrrrr"])
def test_nodes_keep_the_duplicate_that_onnxruntime_used(
    onnx, modelfs, write, tmp_path, kinds, size
):
    model = write(duplicates(tmp_path, kinds, size))
    outputs = onnx("outputs", model)
    assert modelfs("check", model, status=1).stdout.startswith("duplicate\tw w~2")
    modelfs("rename", model, "--duplicates")
    assert onnx("checked_outputs", model) == outputs


def test_a_rename_may_not_change_which_of_three_is_used(onnx, modelfs, write, tmp_path):
    model = write(duplicates(tmp_path, "rrr", 32))
    outputs = onnx("outputs", model)
    assert "rename --duplicates" in modelfs("mv", model, "w~3", "v", status=1).stderr
    assert "the graph uses it" in modelfs("rm", model, "w~2", status=1).stderr
    modelfs("rm", model, "w", "w~3")
    assert onnx("checked_outputs", model) == outputs


@pytest.mark.parametrize("inputs", [1, 2])
def test_each_parted_duplicate_of_an_old_model_has_an_input(onnx, modelfs, write, inputs):
    weights = [weight("w", 1), weight("w", 2)]
    outputs = onnx("outputs", write(adder(weights, inputs=[info("w")]), ir_version=3))
    model = write(adder(weights, inputs=[info("w")] * inputs), ir_version=3)
    modelfs("rename", model, "--duplicates")
    assert onnx("names", model)["inputs"] == ["x", "w", "w_2"]
    assert onnx("checked_outputs", model) == outputs


def test_a_removed_tensor_takes_its_input_and_its_records_along(onnx, modelfs, write):
    records = field(13, info("spare")) + field(14, text(1, "spare"))
    weights = [weight("w", 1), weight("spare", 2)]
    idle = [constant("idle", weight("", 3))]
    main = adder(weights, nodes=idle, inputs=[info("spare"), info("w")], more=records)
    model = write(main, ir_version=3)
    outputs = onnx("checked_outputs", model)
    modelfs("rm", model, "spare", "idle")
    assert onnx("checked_outputs", model) == outputs
    content = model.read_bytes()
    assert content == write(adder(weights[:1], inputs=[info("w")]), ir_version=3).read_bytes()


def test_a_tensor_can_take_the_name_that_a_node_lacks(onnx, modelfs, write):
    model = write(adder([weight("misnamed", 1)]))
    assert "'w' is used, but" in modelfs("check", model, status=1).stdout
    modelfs("mv", model, "misnamed", "w")
    assert onnx("checked_outputs", model)


def test_every_typed_tensor_can_be_overwritten(onnx, mount, copy_model):
    model = copy_model("storage.onnx")
    outputs, expected = onnx("outputs", model), onnx("hashes", model)
    with mount(model, "edit") as mnt:
        for path in (mnt / "typed").iterdir():
            if path.name != "string":
                content = b"\x01" * path.stat().st_size
                path.write_bytes(content)
                expected[f"typed.{path.name}"] = hashlib.sha256(content).hexdigest()
    assert onnx("hashes", model) == expected
    assert onnx("checked_outputs", model) == outputs


def test_an_external_overwrite_changes_only_its_own_bytes(onnx, mount, copy_model):
    model = copy_model("onnx_external")
    before, outputs = snapshot(model), onnx("outputs", model)
    with mount(model, "edit") as mnt:
        old = (mnt / "scale").read_bytes()
        new = (2 * np.frombuffer(old, "f4")).tobytes()
        (mnt / "scale").write_bytes(new)
    assert snapshot(model) == before | {"external.data": before["external.data"].replace(old, new)}
    assert np.array_equal(onnx("checked_outputs", model), 2 * np.array(outputs))
