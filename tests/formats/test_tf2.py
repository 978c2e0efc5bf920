"""The trees of TF2 SavedModels and checkpoints, and the edits that they refuse."""

import json
import os
import shutil

import pytest

from support.models import fixture
from support.tree import snapshot


def roles(mnt):
    return {path: row["role"] for path, row in mnt.tensors().items()}


def test_a_saved_model_shows_what_its_h5_shows(mount, run):
    run("diff", "-r", mount(fixture("net_savedmodel"), "ro"), mount(fixture("net.h5"), "ro"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "tf215_keras_adam",
            {
                "bn/moving_mean": "weight",
                "optimizer/iteration": "optimizer",
                "optimizer/Adam/m/dense/kernel": "optimizer",
                "metrics/total~2": "other",
            },
        ),
        ("tf24_keras_adam", {"optimizer/Adam/dense/kernel/m": "optimizer"}),
        ("tf215_slots_userobject", {"Variable": "weight", "optimizer/beta1_power": "optimizer"}),
        ("tf215_table_asset", {"counts/table-keys": "other", "s/0": "weight"}),
        ("tf219_keras3_export", {"seed_generator/seed_generator_state": "other"}),
        (
            "tf24_ckpt_keras",
            {
                "model/layer_with_weights-0/kernel": "weight",
                "model/layer_with_weights-0/kernel@/optimizer/m": "optimizer",
                "optimizer/iter": "optimizer",
                "save_counter": "other",
            },
        ),
        (
            "tf219_ckpt_keras3",
            {"model/_operations/3/_kernel": "weight", "model/optimizer/_variables/2": "optimizer"},
        ),
        ("tf215_ckpt_kinds", {"iterator/ITERATOR_STATE": "other", "rng/_state_var": "other"}),
    ],
)
def test_paths_and_roles(name, expected, mount):
    assert expected.items() <= roles(mount(fixture(name), "ro")).items()


def test_duplicates_are_numbered_in_the_order_of_creation(mount):
    mnt = mount(fixture("tf215_dup_custom"), "ro")
    assert [mnt.tensors()[path]["shape"] for path in ("twin/w", "twin/w~2")] == ["[3,3]", "[3]"]
    assert mnt.report("collisions").startswith("duplicate\ttwin/w ")
    assert "name already exists" in mnt.report("collisions")


@pytest.mark.parametrize("name", ["tf215_keras_adam", "tf215_module", "tf219_keras3_export"])
def test_other_duplicates_do_no_harm(name, modelfs):
    modelfs("check", fixture(name))


def test_weightless_layers_and_inputs_are_empty_folders(mount):
    tree = mount(fixture("tf215_dup_nested"), "ro").tree(folders=True)
    folders = {path for path, content in tree.items() if content is None}
    assert folders == {"x", "body", "left", "right", "left_input", "dense_input", "dense"}


@pytest.mark.parametrize("name", ["tf24_keras_adam", "tf215_keras_adam"])
def test_keras_metadata_is_under_meta(name, mount):
    mnt = mount(fixture(name), "ro")
    assert mnt.report("meta/name") == "net\n"
    layers = json.loads(mnt.report("meta/config.json"))["config"]["layers"]
    assert [layer["name"] for layer in layers] == ["x", "hidden", "bn", "dense"]
    assert json.loads(mnt.report("meta/training_config.json"))["loss"] == {"dense": "mse"}


def test_assets_are_served_but_links_among_them_are_not_followed(copy_model, mount, tmp_path):
    model = copy_model("tf215_table_asset")
    (tmp_path / "private").write_text("private")
    (model / "assets/link").symlink_to(tmp_path / "private")
    assets = mount(model) / ".modelfs/meta/assets"
    assert (assets / "vocab.txt").read_text() == "red\ngreen\nblue\n"
    with pytest.raises(OSError):
        (assets / "link").read_text()


def test_a_checkpoint_gives_each_variables_name(mount):
    mnt = mount(fixture("tf215_ckpt_keras"), "ro")
    path = mnt / "model/layer_with_weights-0/kernel"
    assert os.getxattr(path, "user.modelfs.name") == b"hidden/kernel"


STORED_W = "w/.ATTRIBUTES/VARIABLE_VALUE"
KERNEL = "model/layer_with_weights-0/kernel"

REFUSALS = [
    ("tf215_keras_adam", ["mv", "dense/bias", "dense/a b"], "TensorFlow would reject the name"),
    ("tf215_keras_adam", ["mv", "x", "_x"], "Keras would reject the name '_x'"),
    ("tf215_keras_adam", ["mv", "optimizer/iteration", "step"], "under optimizer/ for its role"),
    ("tf215_keras_adam", ["mv", "metrics", "scores"], "under metrics/ for its role"),
    ("tf215_keras_adam", ["rm", "dense/bias"], "which a saved function uses"),
    ("tf215_keras_adam", ["rm", "metrics/total"], "without which Keras cannot load it"),
    ("tf215_keras_adam", ["rm", "x"], "the model needs its layer 'x'"),
    ("tf215_keras_adam", ["rm", "optimizer/Adam/m"], "half an optimizer would be left"),
    ("tf24_dup_features", ["rm", "dense/bias"], "without which Keras cannot load it"),
    ("tf215_table_asset", ["mv", "counts", "tally"], "is no variable"),
    ("tf215_table_asset", ["rm", "counts/table-keys"], "to restore its table or iterator"),
    ("tf215_module", ["mv", "-o", "layout=stored", STORED_W, "v"], "a key is not a name"),
    ("tf215_module", ["rm", "-o", "layout=stored", "_CHECKPOINTABLE_OBJECT_GRAPH"], "ties the"),
    ("tf24_ckpt_keras", ["mv", "model", "a.b"], "'..' for a dot"),
    ("tf24_ckpt_keras", ["mv", "model/layer_with_weights-0", "model/layer-2"], "already uses"),
    ("tf24_ckpt_keras", ["mv", f"{KERNEL}@/optimizer/m", "m"], "VARIABLE/OPTIMIZER/NAME"),
    ("tf24_ckpt_keras", ["rm", KERNEL], "would outlive its variable"),
    ("tf24_ckpt_keras", ["rm", "optimizer"], "half an optimizer would be left"),
    ("tf215_ckpt_kinds", ["mv", "table/table-keys", "table/k"], "rename its folder"),
    ("tf215_ckpt_kinds", ["mv", "table/table-keys", "rng/table-keys"], "cannot leave the object"),
    ("tf215_ckpt_kinds", ["rm", "table/table-keys"], "is restored together with"),
]


@pytest.mark.parametrize(("name", "command", "reason"), REFUSALS)
def test_a_refusal_gives_its_reason_and_changes_nothing(name, command, reason, copy_model, modelfs):
    model = copy_model(name)
    assert reason in modelfs(command[0], model, *command[1:], status=1).stderr
    assert snapshot(model) == snapshot(fixture(name))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [('{\n  "class', '{"a": 1, "class', "keeps just class_name"), ('"bn"', '"norm"', "'bn'")],
)
def test_a_config_that_does_not_fit_is_refused(old, new, reason, copy_model, mount):
    model = copy_model("tf215_keras_adam")
    with mount(model, "edit") as mnt:
        text = mnt.report("meta/config.json").replace(old, new)
        with pytest.raises(PermissionError):
            (mnt / ".modelfs/meta/config.json").write_text(text)
        assert reason in mnt.log()
    assert snapshot(model) == snapshot(fixture("tf215_keras_adam"))


def test_a_config_with_tuples_in_it_is_accepted(copy_model, mount, run):
    model = copy_model("net_savedmodel")
    with mount(model, "edit") as mnt:
        run("sed", "-i", "s/relu/tanh/", mnt / ".modelfs/meta/config.json")
    assert '"tanh"' in mount(model).report("meta/config.json")


def test_no_tensor_can_be_added(copy_model, mount, run):
    mnt = mount(copy_model("tf215_module"), "edit")
    run("cp", mnt / ".modelfs/npy/odd.npy", mnt / ".modelfs/npy/new.npy", status=1)
    assert "would load a new tensor" in mnt.log()


def test_a_checkpoint_with_a_graph_beside_it_keeps_its_keys(copy_model, modelfs):
    model = copy_model("tf219_ckpt_max_shard")
    shutil.copy(next(fixture("tf114_ckpt_adam").glob("*.meta")), model / "ckpt.meta")
    assert "the graph in ckpt.meta" in modelfs("mv", model, "big", "large", status=1).stderr


def test_an_edit_drops_the_fingerprint(copy_model, modelfs):
    model = copy_model("tf215_module")
    modelfs("mv", model, "odd", "even")
    assert set(snapshot(fixture("tf215_module"))) - set(snapshot(model)) == {"fingerprint.pb"}


def test_the_fingerprint_stays_if_only_the_keras_records_change(copy_model, modelfs):
    model = copy_model("tf215_keras_adam")
    modelfs("mv", model, "x", "features")
    before, after = snapshot(fixture(model.name)), snapshot(model)
    assert "fingerprint.pb" in after
    assert [name for name in before if before[name] != after[name]] == ["keras_metadata.pb"]


def test_metrics_that_were_saved_as_layers_are_no_weights(copy_model, mount):
    """As TensorFlow 2.0 saved them. A padded length keeps the file's size."""
    model = copy_model("tf24_keras_adam")
    graph = (model / "saved_model.pb").read_bytes()
    old_style = graph.replace(b"\x10_tf_keras_metric", b"\x8f\x00_tf_keras_layer")
    assert old_style != graph
    (model / "saved_model.pb").write_bytes(old_style)
    mnt, original = mount(model, "ro"), mount(fixture(model.name), "ro")
    assert roles(mnt)["metrics/total"] == "other"
    assert mnt.tree(folders=True) == original.tree(folders=True)


@pytest.mark.parametrize("graph", ["saved_model.cpb", "renamed.pb"])
def test_variables_are_never_edited_apart_from_their_graph(graph, copy_model, modelfs):
    model = copy_model("tf215_module")
    (model / "saved_model.pb").rename(model / graph)
    if graph.endswith(".cpb"):
        (model / graph).write_bytes(b"\x83\xaf\x70\xd1" + bytes(60))
    before = snapshot(model)
    path = modelfs("ls", model / "variables").stdout.split()[0]
    message = modelfs("mv", model / "variables", path, "new", status=1).stderr
    assert f"these are the variables of ../{graph}" in message
    assert snapshot(model) == before


def test_a_rename_appends_to_the_data_but_not_without_bound(copy_model, mount):
    model = copy_model("tf215_module")
    data = model / "variables/variables.data-00000-of-00001"
    size = data.stat().st_size
    with mount(model) as mnt:
        for _ in range(20):
            os.rename(mnt / "odd", mnt / "new")
            os.rename(mnt / "new", mnt / "odd")
            assert data.stat().st_size < 3 * size
    assert mount(model).tree() == mount(fixture("tf215_module"), "ro").tree()


def test_moves_in_a_checkpoint_can_be_undone(copy_model, modelfs, mount):
    model = copy_model("tf215_ckpt_kinds")
    moves = [("rng/_state_var", "seed"), ("table", "rng"), ("int8", "a..b/c.Sd")]
    for old, new in [*moves, *((new, old) for old, new in reversed(moves))]:
        modelfs("mv", model, old, new)
    assert mount(model).tensors() == mount(fixture("tf215_ckpt_kinds"), "ro").tensors()


def test_a_layers_path_is_limited_since_each_weight_repeats_it(copy_model, modelfs):
    model = copy_model("tf215_dup_nested")
    for name in ("left", "body"):
        modelfs("mv", model, name, "/".join([name * 50] * 11))
    message = modelfs("ls", "-o", "layout=layers", model, status=2).stderr
    assert "a layer's path is past the limit of 4096 bytes" in message
