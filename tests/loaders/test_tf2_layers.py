"""layout=layers in SavedModels and checkpoints, and ensembles whose layers share names."""

import os

import pytest

from support.judge import JudgeError
from support.models import fixture
from support.settings import LONG
from support.tree import snapshot

LAYERS = "layout=layers"
BRANCH = ["d/bias", "d/kernel", "norm/count", "norm/mean", "norm/variance"]


@pytest.fixture(scope="module")
def owners(tf219, tmp_path_factory):
    model = tmp_path_factory.mktemp("saved") / "owners"
    tf219("tf2_models.owners", model)
    return model


@pytest.fixture(scope="module")
def ensemble(tf219, tmp_path_factory):
    model = tmp_path_factory.mktemp("saved") / "ensemble"
    tf219("tf2_models.ensemble", model, "conv_pw_13_relu" if LONG else "conv_dw_1_relu")
    with pytest.raises(JudgeError, match="name already exists"):
        tf219("tf2.save_h5", model, adam=True)
    return model


def test_each_weight_is_under_the_layers_that_own_it(owners, mount):
    tree = mount(owners, "ro", LAYERS).tree(folders=True)
    assert sorted(path for path, content in tree.items() if content is not None) == [
        *(f"{branch}/{path}" for branch in "ab" for path in BRANCH),
        *("block/gain", "block/gain~2", "block/inner/bias", "block/inner/kernel"),
    ]
    assert {"x", "sum", "a/a_in", "b/b_in"} <= tree.keys()
    by_name = mount(owners, "ro").tree()
    assert (tree["a/d/kernel"], tree["b/d/kernel"]) == (by_name["d/kernel"], by_name["d/kernel~2"])


@pytest.mark.parametrize("name", ["tf24_keras_adam", "tf215_module", "tf219_keras3_export"])
def test_a_flat_model_shows_as_it_does_by_name(name, mount):
    by_layer, by_name = mount(fixture(name), "ro", LAYERS), mount(fixture(name), "ro")
    assert by_layer.tree(folders=True) == by_name.tree(folders=True)


def test_layers_and_weights_are_renamed(owners, copy_model, mount, run, tf219):
    model = copy_model(owners)
    before = tf219("tf2.load_keras", model)
    moves = [("b/d", "b/e"), ("b/norm", "b/scale"), ("b", "right"), ("a/norm/mean", "a/norm/mu")]
    with mount(model, LAYERS) as mnt:
        for old, new in [*moves, ("block", "top"), ("top/gain~2", "top/spare")]:
            run("mv", mnt / old, mnt / new)
        assert "in no config" not in mnt.log()
        left = mnt.tree(folders=True)
    after = tf219("tf2.load_keras", model)
    assert after["outputs"] == before["outputs"]
    assert {"a", "d", "norm", "right", "e", "scale", "top", "inner"} <= set(after["layers"])
    assert sorted(after["weights"]) == [
        *("count", "d/bias", "d/kernel", "e/bias", "e/kernel", "mu"),
        *("scale/count", "scale/mean", "scale/variance"),
        *("top/inner/bias", "top/inner/kernel", "top/spare", "variance"),
    ]
    assert tf219("tf2.graph", model) == tf219("tf2.graph", owners)
    assert mount(model, LAYERS).tree(folders=True) == left


def test_a_layer_is_renamed_where_keras_kept_its_records_in_the_graph(copy_model, modelfs, tf24):
    model = copy_model("tf24_dup_nested")
    modelfs("mv", "-o", LAYERS, model, "body/right/dense", "body/right/head")
    assert "head/kernel" in tf24("tf2.load_keras", model)["weights"]
    assert tf24("tf2.save_h5", model) == tf24("tf2.load_keras", fixture(model.name))["outputs"]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["mv", "a/d", "b/e"], "the layer a/d cannot leave the layer that holds it"),
        (["mv", "a/d/bias", "a/bias"], "a/d/bias cannot leave the layer that owns it"),
        (["mv", "a/d", "a/_d"], "Keras would reject the name '_d'"),
        (["rm", "sum"], "the model needs its layer 'sum'"),
    ],
)
def test_a_refusal_changes_nothing(command, reason, owners, copy_model, modelfs):
    model = copy_model(owners)
    assert reason in modelfs(command[0], "-o", LAYERS, model, *command[1:], status=1).stderr
    assert snapshot(model) == snapshot(owners)


def test_duplicates_that_the_layout_hides_are_reported_and_cured(owners, copy_model, modelfs):
    model = copy_model(owners)
    report = modelfs("check", "-o", LAYERS, model, status=1).stdout
    assert "a/d b/d" in report and "a/norm b/norm" in report
    modelfs("rename", "-o", LAYERS, model, "--duplicates")
    modelfs("check", "-o", LAYERS, model)
    modelfs("check", model)


@pytest.mark.parametrize("layout", ["layout=names", LAYERS])
def test_renaming_a_layer_that_its_code_names_warns(layout, owners, copy_model, modelfs, tf219):
    model = copy_model(owners)
    warning = modelfs("mv", "-o", layout, model, "block/inner", "block/core").stderr
    assert "the layer 'inner' is in no config" in warning
    assert "inner" in tf219("tf2_models.layers_with_their_code", model)


def test_a_checkpoint_shows_weights_by_their_layers_names(owners, copy_model, mount, modelfs):
    model = copy_model(owners.with_name("owners_checkpoint"))
    tree, saved = mount(model, "ro", LAYERS).tree(), mount(owners, "ro", LAYERS).tree()
    assert tree["model/layer-1/d/kernel"] == saved["a/d/kernel"]
    assert tree["model/layer-2/d/kernel"] == saved["b/d/kernel"]
    assert tree["model/layer-2/layer-1/variance"] == saved["b/norm/variance"]
    assert tree["model/block/inner/kernel"] == saved["block/inner/kernel"]
    message = modelfs("mv", "-o", LAYERS, model, "model/block", "model/top", status=1).stderr
    assert "restores its layers by position" in message


@pytest.mark.parametrize("name", ["tf24_ckpt_keras", "tf219_ckpt_keras3"])
def test_a_checkpoint_is_stripped_in_this_layout_as_in_the_other(name, copy_model, modelfs):
    by_layer, by_name = copy_model(name), copy_model(name)
    assert "model/hidden/kernel" in modelfs("ls", "-o", LAYERS, by_layer).stdout.split()
    modelfs("rm", "-o", LAYERS, by_layer, "--optimizer")
    modelfs("rm", by_name, "--optimizer")
    assert snapshot(by_layer) == snapshot(by_name)


def diff(run, old, new):
    return run("diff", "-r", "-x", ".shapes", old, new, status=1).stdout.splitlines()


def assert_trains_and_saves(tf219, model, original):
    """Gives what Keras loads."""
    before, after = tf219("tf2.load_keras", original), tf219("tf2.load_keras", model)
    assert after["outputs"] == before["outputs"]
    assert len(set(after["weights"])) == len(before["weights"])
    assert tf219("tf2.save_h5", model, adam=True) != before["outputs"]
    return after


def test_mv_parts_the_layers_of_an_ensemble(ensemble, copy_model, mount, run, tf219):
    model = copy_model(ensemble)
    with mount(model, "edit", LAYERS) as mnt:
        layers = [name for name in run("ls", mnt / "backbone_b").stdout.split() if "conv" in name]
        assert "conv1_bn" in layers and set(layers) <= set(os.listdir(mnt / "backbone_a"))
        for name in layers:
            run("mv", mnt / "backbone_b" / name, mnt / "backbone_b" / f"b_{name}")
    old, new = mount(ensemble, "ro", LAYERS), mount(model, "ro", LAYERS)
    assert set(diff(run, old, new)) == {
        *(f"Only in {old / 'backbone_b'}: {name}" for name in layers),
        *(f"Only in {new / 'backbone_b'}: b_{name}" for name in layers),
    }
    assert {"conv1", "b_conv1"} <= set(assert_trains_and_saves(tf219, model, ensemble)["layers"])


def test_mv_parts_the_weights_of_an_ensemble(ensemble, copy_model, mount, run, tf219):
    model = copy_model(ensemble)
    with mount(model) as mnt:
        assert run("ls", mnt / "conv1").stdout.split() == ["kernel", "kernel~2"]
        duplicates = sorted(mnt.path.glob("conv*/*~2"))
        for path in duplicates:
            run("mv", path, str(path).replace("~2", "_b"))
        differences = diff(run, mount(ensemble, "ro"), mnt)
    assert len(differences) == 2 * len(duplicates)
    assert all(line.startswith("Only in") and line.endswith(("~2", "_b")) for line in differences)
    assert "conv1/kernel_b" in assert_trains_and_saves(tf219, model, ensemble)["weights"]
