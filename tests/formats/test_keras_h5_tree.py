"""How Keras .h5 files are shown, judged by h5py."""

import hashlib
import json

import h5py
import numpy as np
import pytest

from support.models import fixture, fixture_names, public_models

LEGACY = [
    name
    for name in fixture_names("*.h5")
    if not name.startswith("generic") and not name.endswith(".weights.h5")
]


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda key, node: found.update({key: node[()]} if hasattr(node, "shape") else {})
        )
    return found


def collisions(mnt):
    return [line.split("\t") for line in mnt.report("collisions").splitlines()]


@pytest.mark.parametrize("name", LEGACY)
def test_each_dataset_is_shown_once_in_both_layouts(name, mount):
    stored = {key: np.asarray(value).tobytes() for key, value in datasets(fixture(name)).items()}
    roles = []
    for layout in "names", "stored":
        with mount(fixture(name), "ro", f"layout={layout}") as mnt:
            rows = mnt.tensors()
            assert len(rows) == len(stored)
            assert {row["key"]: (mnt / path).read_bytes() for path, row in rows.items()} == stored
            roles.append({row["key"]: row["role"] for row in rows.values()})
    assert list(rows) == sorted(stored)
    assert roles[0] == roles[1]


@pytest.mark.parametrize("layout", ["names", "stored"])
@pytest.mark.parametrize("model", public_models("keras-h5"))
def test_public_models_match_their_tables(model, layout, mount):
    with mount(model.path, "ro", f"layout={layout}") as mnt:
        found = {
            row["key"]: (row["dtype"], row["shape"], hashlib.sha256((mnt / path).read_bytes()))
            for path, row in mnt.tensors().items()
        }
    assert {key: (dtype, shape, sha.hexdigest()) for key, (dtype, shape, sha) in found.items()} == {
        key: (row["dtype"], f"[{row['shape']}]", row["sha256"])
        for key, row in model.expected().items()
    }


@pytest.mark.parametrize(
    ("name", "path", "key", "role"),
    [
        ("tf215_seq.h5", "dense/kernel", "dense/dense/kernel:0", "weight"),
        ("tf215_seq.h5", "optimizer/Adam/m/dense/bias", "Adam/m/dense/bias:0", "optimizer"),
        ("k3_seq.h5", "dense/kernel", "dense/sequential/dense/kernel", "weight"),
        ("keras224_func.h5", "dense/bias", "dense/dense_3/bias:0", "weight"),
        ("keras122_seq.h5", "dense_1/W", "dense_1/dense_1_W:0", "weight"),
        ("keras122_func.h5", "inner/proj/b", "inner/proj_b:0", "weight"),
        ("tf215_func.h5", "inner/dense/bias", "inner/dense/bias:0", "weight"),
        ("tf215_failed_nested.h5", "pair/left/dense/bias", "pair/dense/bias:0", "weight"),
        ("tf215_rnn.h5", "gru/gru_cell/bias", "gru/gru/gru_cell/bias:0", "weight"),
        ("tf215_slash.h5", "fc/out/bias", "fc/out/fc/out/bias:0", "weight"),
        ("tf215_top_level_weights.h5", "scale", "top_level_model_weights/scale:0", "weight"),
        ("keras224_duplicate_layers.h5", "dense~2/other/bias", "dense/other/bias:0", "weight"),
        ("keras224_duplicate_layers.h5", "unlisted/dense/dense_4/bias:0", "bias:0", "other"),
    ],
)
def test_paths_and_roles(name, path, key, role, mount):
    row = mount(fixture(name), "ro").tensors()[path]
    assert f"/{row['key']}".endswith(f"/{key}")
    assert row["role"] == role


@pytest.mark.parametrize(
    ("name", "empty"),
    [
        ("tf215_seq.h5", {"dense_input", "dropout"}),
        ("k3_func.h5", {"a", "b", "add", "tanh", "inner/inner_in"}),
        ("tf215_seq_weights.h5", {"dropout"}),
    ],
)
def test_inputs_and_layers_without_weights_are_empty_folders(name, empty, mount):
    tree = mount(fixture(name), "ro").tree(folders=True)
    parents = {path.rpartition("/")[0] for path in tree}
    assert {path for path, data in tree.items() if data is None} - parents == empty


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tf215_seq.h5", []),
        ("tf215_features.h5", []),
        ("tf215_func.h5", [("layer", "inner/dense")]),
        ("tf24_failed_features.h5", [("missing", "dense_features/embedding_weights")] * 2),
        ("keras224_duplicate_layers.h5", [("duplicate", "dense~2"), ("missing", "dense")]),
        (
            "tf215_failed_nested.h5",
            [
                ("layer", "pair/right/dense"),
                ("missing", "pair/right/dense/bias"),
                ("missing", "pair/right/dense/kernel"),
                ("missing", "tail"),
            ],
        ),
    ],
)
def test_collisions(name, expected, mount):
    lines = collisions(mount(fixture(name), "ro"))
    assert sorted((line[0], line[1].split()[-1]) for line in lines) == expected


def test_no_rename_is_offered_for_layers_that_cannot_be_told_apart(modelfs):
    report = modelfs("check", fixture("tf215_failed_layers.h5"), status=1).stdout
    assert "rebuild the model in Keras" in report
    assert "modelfs mv" not in report


def test_missing_slots_come_with_their_remedy(mount):
    lines = collisions(mount(fixture("tf215_failed_optimizer.h5"), "ro"))
    missing = [line for line in lines if line[0] == "missing"]
    assert "optimizer/Adam/m/head/kernel" in [line[1] for line in missing]
    assert all("modelfs rm --optimizer" in line[-1] for line in missing)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("tf114_seq.h5", ["input dense_input float32 [?,3]", "output dense_1 float32 [?,2]"]),
        ("k3_seq.h5", ["input input_layer float32 [?,3]", "output dense_1 float32 [?,2]"]),
        ("tf215_rnn.h5", ["input steps float32 [?,3,2]", "output gru float32 [?,2]"]),
        (
            "keras122_func.h5",
            ["input a float32 [?,3]", "output head float32 [?,2]", "output aux float32 [?,1]"],
        ),
        (
            "tf215_func.h5",
            [
                "input a float32 [?,3]",
                "input b float32 [?,3]",
                "output head float32 [?,2]",
                "output aux float32 [?,1]",
            ],
        ),
    ],
)
def test_signatures(name, rows, mount):
    lines = [
        line.split("\t") for line in mount(fixture(name), "ro").report("signatures").split("\n")
    ]
    assert [" ".join(line[1:]) for line in lines if line[1:2] in (["input"], ["output"])] == rows


def test_meta_shows_the_stored_json(mount):
    mnt = mount(fixture("tf215_func.h5"), "ro")
    with h5py.File(fixture("tf215_func.h5")) as file:
        for name, attribute in ("config", "model_config"), ("training_config", "training_config"):
            assert json.loads(mnt.report(f"meta/{name}.json")) == json.loads(file.attrs[attribute])
    assert mnt.report("meta/name") == "outer\n"
    assert "keras_version" in mnt.report("meta/attributes")


def test_the_attributes_follow_a_rename(copy_model, mount):
    model = copy_model("tfk219_seq.h5")
    mnt = mount(model)
    before = mnt.report("meta/attributes")
    (mnt / "dense").rename(mnt / "first")
    assert before != mnt.report("meta/attributes") == mount(model).report("meta/attributes")


def test_a_broken_config_leaves_the_weights_readable(copy_model, modelfs):
    model = copy_model("tf215_seq.h5")
    with h5py.File(model, "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"][:-9]
    assert len(modelfs("cat", model, "dense/bias", text=False).stdout) == 16
    assert "load_model cannot read meta/config.json" in modelfs("check", model, status=1).stdout
    assert "the config cannot be read" in modelfs("mv", model, "dense", "a", status=1).stderr


def test_the_layout_from_before_keras_1(mount, modelfs, tmp_path):
    model = tmp_path / "old.h5"
    with h5py.File(model, "w") as file:
        file.attrs["nb_layers"] = 1
        file["layer_0/param_0"] = np.arange(3, dtype="u1")
        file["layer_0"].attrs["nb_params"] = 1
    assert mount(model, "ro", "weights_only").tree() == {"layer_0/param_0": b"\0\1\2"}
    assert "by these very numbers" in modelfs("mv", model, "layer_0", "a", status=1).stderr
    assert "needs its weight" in modelfs("rm", model, "layer_0/param_0", status=1).stderr


def test_a_weight_behind_a_link_is_read_but_not_moved(copy_model, modelfs):
    model = copy_model("tf215_seq_weights.h5")
    with h5py.File(model, "r+") as file:
        file.move("dense/dense/bias:0", "elsewhere")
        file["dense/dense/bias:0"] = h5py.SoftLink("/elsewhere")
        values = file["elsewhere"][()].tobytes()
    assert modelfs("cat", model, "dense/bias", text=False).stdout == values
    assert "lead through links" in modelfs("mv", model, "dense", "a", status=1).stderr
