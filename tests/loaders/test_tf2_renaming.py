"""Renames in TF2 SavedModels and checkpoints, judged by TensorFlow's three loaders."""

import os
import shutil

import pytest

from support import bundles
from support.judge import JudgeError
from support.models import fixture, fixture_names
from support.settings import LONG

DUPLICATES = {
    "custom": {"twin/w~2": "twin/b"},
    "nested": {"dense/kernel~2": "dense/kernel_b", "dense/bias~2": "dense/bias_b"},
    "features": {"dense_features/embedding_weights~2": "dense_features/zip"},
}


def version_of(name):
    return name.split("_")[0]


def rename_everything(mnt):
    """Gives a new name to each file and folder that can have one, from the bottom up."""
    fixed = (".shapes", "optimizer", "metrics", "table-keys", "table-values", "ITERATOR_STATE")
    for folder, folders, files in os.walk(mnt, topdown=False):
        for name in [*folders, *files]:
            new = name.replace("~", "_").replace("@", "_slots") + "_r"
            if name not in fixed:
                os.rename(os.path.join(folder, name), os.path.join(folder, new))


def renamed(path):
    return "/".join(part + "_r" for part in path.split("/"))


@pytest.mark.parametrize("name", fixture_names("tf2*_dup_*"))
def test_mv_cures_name_already_exists(name, copy_model, mount, run, judge):
    tf = judge(version_of(name))
    model = copy_model(name)
    moves = DUPLICATES[name.split("_")[-1]]
    with pytest.raises(JudgeError, match="name already exists"):
        tf("tf2.save_h5", model)
    outputs = tf("tf2.load_keras", model)["outputs"]

    mnt = mount(model)
    for old, new in moves.items():
        run("mv", mnt / old, mnt / new)
    run("umount", mnt.path)
    mnt.unmount()

    loaded = tf("tf2.load_keras", model)
    assert loaded["outputs"] == outputs
    assert set(moves.values()) <= set(loaded["weights"])
    assert set(moves.values()) <= set(tf("tf2.full_names", bundles.prefix_of(model)).values())
    assert tf("tf2.save_h5", model) == outputs
    if name != "tf24_dup_features":  # which has no signature
        assert tf("tf2.graph", model) == tf("tf2.graph", fixture(name))


@pytest.mark.parametrize(
    "name", ["tf24_keras_adam", "tf215_keras_adam", *["tf215_keras_legacy_adam"] * LONG]
)
def test_a_keras_model_renamed_all_over_trains_the_same(name, copy_model, mount, judge):
    tf = judge(version_of(name))
    model = copy_model(name)
    before = tf("tf2.load_keras", model, train=True)
    with mount(model) as mnt:
        rename_everything(mnt)
        (mnt / ".modelfs/meta/name").write_text("other\n")
        left = mnt.tree(folders=True)
    assert tf("tf2.load_keras", model, train=True) == {
        **before,
        "name": "other",
        "layers": sorted(map(renamed, before["layers"])),
        "weights": list(map(renamed, before["weights"])),
    }
    assert before["trained"] != before["outputs"]
    assert tf("tf2.graph", model) == tf("tf2.graph", fixture(name))
    assert mount(model).tree(folders=True) == left


MODULES = ["tf215_module", "tf215_mirrored", "tf215_table_asset", "tf219_keras3_export"]


@pytest.mark.parametrize("name", [*MODULES, "tf24_subclassed"])
def test_renamed_variables_show_in_the_eager_loader(name, copy_model, mount, tf219):
    model = copy_model(name)
    before = tf219("tf2.eager", model)
    with mount(model) as mnt:
        for path, row in mnt.tensors().items():
            if row["role"] == "weight":
                os.rename(mnt / path, mnt / (path.replace("~", "_") + "_r"))
        paths = set(mnt.tensors())
    after = tf219("tf2.eager", model)
    assert after["outputs"] == before["outputs"]
    assert all(name.endswith("_r") and name in paths for name in after["names"])
    assert len(after["names"]) == len(before["names"]) > 0
    assert set(mount(model).tensors()) == paths
    if name != "tf215_mirrored":  # on which the graph loader fails as it is
        assert tf219("tf2.graph", model) == before["outputs"]


@pytest.mark.parametrize("version", ["tf219", *["tf24", "tf215"] * LONG])
def test_layers_are_renamed_wherever_they_are_mentioned(version, tmp_path, mount, judge):
    tf, model = judge(version), tmp_path / "medley"
    tf("tf2_models.medley", model)
    before = tf("tf2.load_keras", model, train=True)
    with mount(model, "edit") as mnt:
        tops = set(os.listdir(mnt)) - {".shapes", "optimizer", "metrics", "left", "right"}
        for name in tops:
            os.rename(mnt / name, mnt / (name + "_r"))
        for old, new in [("left", "spare"), ("right", "left"), ("spare", "right")]:
            os.rename(mnt / old, mnt / new)
        assert '"right": "mse"' in mnt.report("meta/training_config.json")
        left = mnt.tree(folders=True)
    after = tf("tf2.load_keras", model, train=True)
    assert (after["outputs"], after["trained"]) == (before["outputs"], before["trained"])
    expected = {"steps_r", "squash_r", "spread_r", "each_r", "both_r", "block_r/shared", "join_r"}
    assert expected <= set(after["layers"])
    assert mount(model).tree(folders=True) == left


def test_a_layer_within_a_scope_is_renamed(tmp_path, modelfs, tf219):
    model = tmp_path / "outer"
    tf219("tf2_models.subclassed", model)
    before = tf219("tf2.load_keras", model)
    modelfs("mv", model, "outer/first", "outer/stem")
    modelfs("mv", model, "outer", "scope")
    after = tf219("tf2.load_keras", model)
    assert (after["name"], after["layers"]) == ("outer", ["second", "stem"])
    assert (after["weights"][0], after["outputs"]) == ("scope/stem/kernel", before["outputs"])


APPLICATIONS = [("VGG16", {"include_top": False})]
if LONG:
    APPLICATIONS += [
        ("MobileNet", {"alpha": 0.25, "classes": 3}),
        ("MobileNetV3Small", {"classes": 3}),
        ("DenseNet121", {"classes": 3}),
    ]


@pytest.mark.parametrize(("name", "options"), APPLICATIONS)
def test_a_published_architecture_is_renamed(name, options, tmp_path, modelfs, tf219):
    model = tmp_path / name
    tf219("tf2_models.application", model, name, **options)
    before = tf219("tf2.load_keras", model)
    modelfs("rename", model, "s/^/new_/")
    after = tf219("tf2.load_keras", model)
    assert after["outputs"] == before["outputs"]
    assert after["weights"] == ["new_" + weight for weight in before["weights"]]
    assert {weight.rsplit("/", 1)[0] for weight in after["weights"]} <= set(after["layers"])


def test_moving_its_files_parts_a_layer_from_its_namesake(copy_model, mount, run, tf215):
    model = copy_model("tf215_dup_nested")
    before = tf215("tf2.load_keras", model)
    with mount(model) as mnt:
        run("mkdir", mnt / "other")
        run("mv", mnt / "dense/kernel~2", mnt / "other/kernel")
        run("mv", mnt / "dense/bias~2", mnt / "other/bias")
        left = mnt.tree(folders=True)
    after = tf215("tf2.load_keras", model)
    assert after["outputs"] == before["outputs"]
    assert after["weights"] == ["dense/kernel", "dense/bias", "other/kernel", "other/bias"]
    assert (after["layers"].count("dense"), after["layers"].count("other")) == (1, 1)
    assert mount(model).tree(folders=True) == left


def test_nested_models_train_and_save_once_duplicates_are_renamed(copy_model, modelfs, tf219):
    model = copy_model("tf215_dup_nested")
    modelfs("check", model, status=1)
    modelfs("rename", model, "--duplicates")
    modelfs("check", model)
    assert tf219("tf2.save_h5", model, adam=True) == tf219("tf2.load_keras", model)["outputs"]


def test_a_rename_loads_between_the_switches(copy_model, modelfs, tf219):
    mixed, new = copy_model("tf219_dup_custom"), copy_model("tf219_dup_custom")
    outputs = tf219("tf2.load_keras", mixed)["outputs"]
    for _ in range(4):  # enough for the shard to be refilled, not just appended to
        for old_name, new_name in [("dense", "head"), ("head", "dense")]:
            shutil.copytree(new, mixed, dirs_exist_ok=True)
            modelfs("mv", new, old_name, new_name)
            values = tf219("tf2.read", bundles.prefix_of(mixed))
            shutil.copy(new / "variables/variables.data-00000-of-00001", mixed / "variables")
            assert tf219("tf2.read", bundles.prefix_of(mixed)) == values
    for name in ["variables/variables.index", "saved_model.pb"]:
        shutil.copy(new / name, mixed / name)
        assert tf219("tf2.load_keras", mixed)["outputs"] == outputs


def restorable(mnt):
    """The variables that plain attributes can stand for, as tf2.restore_paths wants them."""
    return {
        path: [row["dtype"], [int(size) for size in row["shape"][1:-1].split(",") if size]]
        for path, row in mnt.tensors().items()
        if row["key"].endswith("VARIABLE_VALUE") and "SLOT" not in row["key"]
        if row["dtype"] != "string"
    }


@pytest.mark.parametrize("name", fixture_names("tf2*_ckpt_*"))
def test_a_checkpoint_restores_into_the_new_attributes(name, copy_model, mount, run, tf219):
    model = copy_model(name)
    with mount(model) as mnt:
        rename_everything(mnt)
        first = next(iter(restorable(mnt)))
        run("mkdir", "-p", mnt / "new/home")
        run("mv", mnt / first, mnt / "new/home/moved")
        paths, left = restorable(mnt), mnt.tree()
    restored = tf219("tf2.restore_paths", bundles.prefix_of(model), paths)
    assert restored == {path: left[path].hex() for path in paths}
    assert mount(model).tree() == left


@pytest.mark.parametrize("name", ["tf24_ckpt_keras", "tf215_ckpt_keras"])
def test_training_resumes_from_a_renamed_checkpoint(name, copy_model, modelfs, judge):
    tf, model = judge(version_of(name)), copy_model(name)
    before = tf("tf2.resume", bundles.prefix_of(model), "model", "optimizer")
    modelfs("mv", model, "model", "net")
    modelfs("mv", model, "optimizer", "adam")
    assert tf("tf2.resume", bundles.prefix_of(model), "net", "adam") == before
    assert tf("tf2.resume", bundles.prefix_of(model), "model", "optimizer") != before


def test_a_table_moves_with_its_folder(copy_model, modelfs, tf215):
    model = copy_model("tf215_ckpt_kinds")
    modelfs("mv", model, "table", "counts")
    assert tf215("tf2.restore_table", bundles.prefix_of(model), "counts") == {"k": 5}
