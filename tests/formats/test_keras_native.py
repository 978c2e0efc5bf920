"""The tree of .keras and .weights.h5 files, and the edits that they take and refuse."""

import hashlib
import io
import json
import os
import shutil

import h5py
import numpy as np
import pytest

from support.archives import WEIGHTS, datasets, members, name_attributes, pack, with_windows_paths
from support.models import fixture, fixture_names, public_models
from support.tree import snapshot

MODELS = [*fixture_names("*.keras"), *fixture_names("*.weights.h5"), "k3_sharded.weights.json"]


def paths(mnt, role="weight"):
    return sorted(path for path, row in mnt.tensors().items() if row["role"] == role)


def by_key(mnt):
    return {row["key"]: (mnt / path).read_bytes() for path, row in mnt.tensors().items()}


def with_weights(path, name, change):
    """A copy of a .keras fixture whose weights change(h5py.File) has altered."""
    contents = members(fixture(name))
    image = io.BytesIO(contents[WEIGHTS])
    with h5py.File(image, "a") as file:
        change(file)
    return pack(path, {**contents, WEIGHTS: image.getvalue()})


@pytest.mark.parametrize("name", MODELS)
def test_both_layouts_hold_what_h5py_reads(name, mount):
    expected = datasets(fixture(name))
    assert by_key(mount(fixture(name))) == expected
    assert mount(fixture(name), "layout=stored").tree() == expected


@pytest.mark.parametrize("layout", ["names", "stored"])
@pytest.mark.parametrize("model", public_models("keras3"))
def test_public_models_match_their_tables(model, layout, mount):
    mnt = mount(model.path, f"layout={layout}")
    found = {key: hashlib.sha256(content).hexdigest() for key, content in by_key(mnt).items()}
    assert found == {key: row["sha256"] for key, row in model.expected().items()}
    if layout == "names":
        assert not [path for path in paths(mnt) if path[-1].isdigit()]


@pytest.mark.parametrize("name", ["k3_func.keras", "tf215_func.keras", "keras213_func.keras"])
def test_layers_have_the_names_in_the_config(name, mount):
    mnt = mount(fixture(name))
    dense = ["aux", "dense", "encoder", "head", "inner/dense", "inner/proj"]
    norm = [f"norm/{weight}" for weight in ("beta", "gamma", "moving_mean", "moving_variance")]
    assert paths(mnt) == [f"{x}/{weight}" for x in dense for weight in ("bias", "kernel")] + norm
    assert all(path.removeprefix("optimizer/").isdigit() for path in paths(mnt, "optimizer"))
    assert len(paths(mnt, "optimizer")) >= 29
    assert all(path.startswith("metrics/mean") for path in paths(mnt, "other"))
    assert os.listdir(mnt / "a") == os.listdir(mnt / "inner/inner_in") == []
    assert mnt.report("meta/name") == "outer\n"
    assert json.loads(mnt.report("meta/config.json")) == json.loads(
        members(fixture(name))["config.json"]
    )
    assert "keras_version" in json.loads(mnt.report("meta/metadata.json"))
    assert "input\ta\tfloat32\t[?,4]\n" in mnt.report("signatures")
    assert mnt.report("collisions").split("\t")[0] == "layer"


def test_keras_213_counts_layers_twice(mount):
    old, new = (mount(fixture(f"{x}_func.keras"), "weights_only") for x in ("keras213", "tf215"))
    assert old.tensors()["dense/kernel"]["key"] == "_layer_checkpoint_dependencies/dense_2/vars/0"
    for path, content in new.tree().items():
        assert np.allclose(np.fromfile(old / path, "f4"), np.frombuffer(content, "f4"), atol=3e-3)


def test_windows_paths_read_as_any_others(tmp_path, mount, modelfs):
    model = with_windows_paths(tmp_path / "windows.keras", fixture("tf215_func.keras"))
    assert mount(model).tree(folders=True) == mount(fixture("tf215_func.keras")).tree(folders=True)
    assert "layers\\dense/vars/0" in mount(model, "layout=stored").tree()
    modelfs("mv", model, "inner/proj", "inner/last")
    assert "inner/last/kernel" in mount(model).tensors()


def test_twins_show_the_same_paths_and_bytes(mount, run):
    legacy = mount(fixture("net.h5"))
    for name in ("net.keras", "net.weights.h5"):
        run("diff", "-r", legacy, mount(fixture(name)))


def test_without_a_config_names_come_from_attributes_or_paths(mount):
    named = mount(fixture("k3_func.weights.h5"))
    assert named.tree(folders=True) == mount(fixture("k3_func.keras")).tree(folders=True)
    assert os.getxattr(named / "encoder", "user.attr.name") == b"encoder"
    assert {"dense_3/kernel", "functional/dense_1/bias", "batch_normalization/gamma"} <= set(
        paths(mount(fixture("tf215_func.weights.h5")))
    )
    assert paths(mount(fixture("k3_subclassed.weights.h5"))) == [
        *(f"{layer}/{weight}" for layer in ("b0", "b1") for weight in ("bias", "kernel")),
        *("first/0", "first/1", "last/bias", "last/kernel"),
    ]


def test_a_custom_class_with_a_built_in_name_keeps_its_numbers(tmp_path, mount):
    contents = members(fixture("k3_seq.keras"))
    config = json.loads(contents["config.json"])
    config["config"]["layers"][1]["module"] = None
    model = pack(tmp_path / "m.keras", {**contents, "config.json": json.dumps(config)})
    assert paths(mount(model)) == ["dense/0", "dense/1", "dense_1/bias", "dense_1/kernel"]


def test_narrow_types_are_known(mount):
    types = {
        path: row["dtype"] for path, row in mount(fixture("k3_dtypes.keras")).tensors().items()
    }
    assert (types["q/kernel"], types["q/kernel_scale"]) == ("int8", "float32")
    assert {"bfloat16", "float16"} <= set(types.values())


def test_what_keras_passes_over_is_shown_and_can_go(tmp_path, mount, modelfs):
    model = with_weights(tmp_path / "m.keras", "k3_seq.keras", lambda f: f.update({"notes/x": 1}))
    assert paths(mount(model), "other") == ["notes/x"]
    modelfs("rm", model, "notes")
    assert datasets(model) == datasets(fixture("k3_seq.keras"))


@pytest.mark.parametrize("name", ["k3_func.keras", "k3_func.weights.h5"])
def test_renames_keep_the_name_attributes_in_step(name, copy_model, mount):
    model = copy_model(name)
    with mount(model) as mnt:
        (mnt / "inner/dense").rename(mnt / "inner/deep")
        (mnt / "inner").rename(mnt / "core")
        (mnt / "a").rename(mnt / "b")
        (mnt / ".modelfs/meta/name").write_text("whole\n")
        left = mnt.tree(folders=True)
    assert mount(model).tree(folders=True) == left
    assert datasets(model) == datasets(fixture(name))
    assert name_attributes(model) == name_attributes(fixture(name)) | {
        "layers/functional/layers/dense/vars": "deep",
        "layers/functional/vars": "core",
        "layers/input_layer/vars": "b",
        "vars": "whole",
    }


def test_a_name_like_a_class_does_not_rename_the_weights(copy_model, mount):
    mnt = mount(copy_model("k3_subclassed.weights.h5"))
    (mnt / "first").rename(mnt / "dense")
    assert sorted(os.listdir(mnt / "dense")) == ["0", "1"]


def test_an_unnamed_attribute_moves_in_the_default_layout(copy_model, modelfs):
    model = copy_model("k3_subclassed.weights.h5")
    with h5py.File(model, "a") as file:
        del file["encoder/vars"].attrs["name"]
    modelfs("mv", model, "encoder", "stem")
    assert {key.replace("stem", "encoder"): x for key, x in datasets(model).items()} == datasets(
        fixture("k3_subclassed.weights.h5")
    )
    assert "stem/vars/0" in datasets(model)


STORED = ("-o", "layout=stored")
SUBCLASSED = "k3_subclassed.weights.h5"


@pytest.mark.parametrize(
    ("name", "command", "reason"),
    [
        ("k3_func.keras", ("mv", "head/kernel", "head/w"), "stores no name for 'head/kernel'"),
        ("k3_func.keras", ("mv", "head/bias", "a/bias"), "stores no name for 'head/bias'"),
        ("k3_func.keras", ("mv", "optimizer/0", "optimizer/n"), "stores no name for"),
        ("k3_func.keras", ("mv", "optimizer", "adam"), "Keras names 'optimizer' itself"),
        ("k3_func.keras", ("mv", "inner/proj", "proj"), "cannot leave the model"),
        ("k3_func.keras", ("mv", "head", "a/head"), "Keras 3 takes no '/'"),
        ("k3_func.keras", ("mv", "head", "my head"), "Keras would reject the name"),
        ("k3_func.keras", ("mv", *STORED, "layers/dense", "layers/x"), "follows from the config"),
        ("k3_func.keras", ("rm", "head/bias"), "needs 'head/bias'"),
        ("k3_func.keras", ("rm", "a"), "the model needs 'a'"),
        ("k3_func.keras", ("rm", "optimizer/3"), "half an optimizer would be left"),
        ("tf215_func.keras", ("rm", "metrics/mean/0"), "needs 'metrics/mean/0'"),
        ("tf215_func.weights.h5", ("mv", "dense", "first"), "by class and position"),
        (SUBCLASSED, ("mv", "first", "b0/first"), "cannot leave the object"),
        (SUBCLASSED, ("mv", *STORED, "blocks/dense", "blocks/x"), "by class and position"),
        (SUBCLASSED, ("mv", *STORED, "layers", "others"), "by class and position"),
        (SUBCLASSED, ("mv", *STORED, "encoder/vars", "encoder/v"), "by class and position"),
        (SUBCLASSED, ("mv", *STORED, "encoder", "en-coder"), "cannot be the Python attribute"),
        (SUBCLASSED, ("mv", *STORED, "encoder", "optimizer"), "cannot be the Python attribute"),
        ("k3_sharded.weights.json", ("rm", "dense"), "needs 'dense"),
    ],
)
def test_refusals_give_the_reason_and_change_nothing(name, command, reason, copy_model, modelfs):
    model = copy_model(name)
    before = snapshot(model.parent)
    assert reason in modelfs(command[0], model, *command[1:], status=1).stderr
    assert snapshot(model.parent) == before


def test_a_new_tensor_is_refused(copy_model, mount, run):
    mnt = mount(copy_model("k3_seq.keras"), "edit")
    npy = mnt / ".modelfs/npy/dense"
    run("cp", npy / "bias.npy", npy / "more.npy", status=1)
    assert "Keras would never load a new tensor 'dense/more'" in mnt.log()


@pytest.mark.parametrize(
    ("document", "script", "reason"),
    [
        ("config.json", 's/"Dense"/"Conv1D"/', "are stored under its class"),
        ("config.json", 's/"keras.layers"/"mine"/', "would not load layers/dense/vars/0 as"),
        ("metadata.json", 's/"3\\./"2./', "depend on the major version"),
        ("name", "s/^/a b/", "Keras would reject the name"),
    ],
)
def test_documents_that_do_not_fit_are_refused(document, script, reason, copy_model, mount, run):
    model = copy_model("k3_seq.keras")
    with mount(model, "edit") as mnt:
        done = run("sed", "-i", script, mnt / ".modelfs/meta" / document, status=None)
        assert done.returncode != 0
        assert reason in mnt.log()
    assert snapshot(model) == snapshot(fixture("k3_seq.keras"))


def test_shards_are_one_tree(mount):
    whole = mount(fixture("k3_seq_b.keras")).tree()
    assert mount(fixture("k3_sharded.weights.json")).tree() == whole


def test_a_folder_of_shards_is_one_model_and_a_shard_alone_is_read_only(copy_model, mount, modelfs):
    folder = copy_model("k3_sharded.weights.json").parent
    assert len(mount(folder).tensors()) == 4
    shard = folder / "k3_sharded_00000.weights.h5"
    assert paths(mount(shard)) == ["dense/0"]
    assert "one shard of several" in modelfs("mv", shard, "dense", "x", status=1).stderr


def test_a_rename_rewrites_only_the_shard_with_the_name(copy_model, modelfs):
    index = copy_model("k3_sharded.weights.json")
    before = snapshot(index.parent)
    modelfs("mv", index, "dense_1", "last")
    changed = [name for name, content in snapshot(index.parent).items() if content != before[name]]
    assert changed == ["k3_sharded_00001.weights.h5"]
    assert name_attributes(index)["layers/dense_1/vars"] == "last"


def test_a_missing_shard_is_reported(copy_model, mount, modelfs):
    index = copy_model("k3_sharded.weights.json")
    (index.parent / "k3_sharded_00003.weights.h5").unlink()
    mnt = mount(index)
    assert paths(mnt) == ["dense/bias", "dense/kernel", "dense_1/0"]
    kind, path, problem = mnt.report("collisions").split("\t")
    assert (kind, path) == ("missing", "dense_1")
    assert "k3_sharded_00003.weights.h5, which is not there" in problem
    modelfs("check", index, status=1)
    assert "one of its shards is missing" in modelfs("mv", index, "dense", "x", status=1).stderr


def test_check_compares_the_index_with_the_shards(copy_model, modelfs):
    index = copy_model("k3_sharded.weights.json")
    modelfs("check", index)
    listing = json.loads(index.read_text())
    first, second = listing["weight_map"].values()
    first[1], second[1] = second[1], first[1]
    index.write_text(json.dumps(listing))
    report = modelfs("check", index, status=1).stdout
    assert "does not list it in k3_sharded_00001.weights.h5" in report
    assert "lists layers/dense/vars in k3_sharded_00003.weights.h5, which holds none" in report


def test_an_index_leads_to_no_file_outside_its_folder(copy_model, mount, tmp_path):
    index = copy_model("k3_sharded.weights.json")
    shard = "k3_sharded_00003.weights.h5"
    shutil.move(index.parent / shard, tmp_path / shard)
    index.write_text(index.read_text().replace(shard, f"../{shard}"))
    assert mount(index).report("collisions").startswith("missing\tdense_1\t")
