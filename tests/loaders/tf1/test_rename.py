"""After a rename TensorFlow computes and trains as before, and knows only the new name."""

import pytest

from support.judge import JudgeError
from support.models import fixture, public
from support.settings import LONG
from support.tree import snapshot

VERSIONS = ["tf114", "tf219"]
# Each with a key that is also tried alone.
MODELS = {
    "tf114_ckpt_adam": "conv2d_0/kernel",
    "tf114_ckpt_flow_resource": "head/w",
    "tf114_ckpt_partitioned": "cols",
    "tf114_ckpt_sparse": "bias",
    "tf114_ckpt_two_shards": "v1",
    "tf114_saved_model": "conv2d_0/kernel",
    "estimator": "emb/Adagrad",
    "averaged": "w",
    "handmade_adam": "w",
    "shared_storage": "w",
}
SLOTS = r"s/Adam(_1)?$/old_slot\1/"


def assert_renamed(after, before, new_keys):
    assert len(after) == len(before)
    for now, then in zip(after, before):
        for aspect in ("values", "outputs", "trained"):
            assert now[aspect] == then[aspect]
        keys = sorted(new_keys.get(key, key) for key in then["stored saver"])
        assert now["stored saver"] == now["new saver"] == keys
        for name, shared_name in zip(now["names"], now["shared names"]):
            assert shared_name in ("", name)
        for key in new_keys.values():
            assert any(key in (name, name.rsplit("/part_")[0]) for name in now["names"])


def paths_by_key(mnt):
    return {row["key"]: path for path, row in mnt.tensors().items()}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", MODELS)
def test_every_variable_in_turn(name, version, original, before, copy_model, mount, judge):
    model = copy_model(original(name))
    new_keys = {}
    with mount(model) as mnt:
        (mnt / "moved").mkdir()
        paths = paths_by_key(mnt)
        for number, key in enumerate(sorted(paths, key=lambda key: key != MODELS[name])):
            new_keys[key] = f"moved/v{number}"
            (mnt / paths[key]).rename(mnt / new_keys[key])
            if LONG or (number == 0 and version == "tf114"):
                after = judge(version)("tf1.observe", model)
                assert_renamed(after, before(version, name), new_keys)
    assert_renamed(judge(version)("tf1.observe", model), before(version, name), new_keys)


@pytest.mark.parametrize("name", ["tf114_ckpt_flow_resource", "tf114_saved_model"])
def test_names_can_be_swapped_in_one_commit(name, before, copy_model, mount, tf114):
    model = copy_model(name)
    with mount(model, "edit") as mnt:
        (mnt / "head/w").rename(mnt / "spare")
        (mnt / "conv2d_0/bias").rename(mnt / "head/w")
        (mnt / "spare").rename(mnt / "conv2d_0/bias")
    swap = {"head/w": "conv2d_0/bias", "conv2d_0/bias": "head/w"}
    assert_renamed(tf114("tf1.observe", model), before("tf114", name), swap)
    old, new = tf114("tf1.read", fixture(name)), tf114("tf1.read", model)
    assert new == {swap.get(key, key): tensor for key, tensor in old.items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_second_adam_trains_once_the_slots_are_renamed(version, copy_model, modelfs, judge):
    model = copy_model("tf114_ckpt_adam")
    with pytest.raises(JudgeError, match="Duplicate node name in graph: 'conv2d_0/kernel/Adam'"):
        judge(version)("tf1.train_with_new_optimizer", model)
    modelfs("rename", model, SLOTS)
    first, last, _ = judge(version)("tf1.train_with_new_optimizer", model)
    assert last < first


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tf114_ckpt_key_differs", "stored/name", "stored/other"),
        ("tensor_names_as_keys", "layer/w:0", "layer/v:0"),
    ],
)
def test_a_key_that_is_no_node_moves_alone(
    name, old, new, original, before, copy_model, modelfs, tf114
):
    model = copy_model(original(name))
    modelfs("mv", model, old, new)
    (expected,) = before("tf114", name)
    assert tf114("tf1.observe", model) == [{**expected, "stored saver": [new]}]


def test_a_table_is_restored_under_its_new_key(original, copy_model, modelfs, tf114):
    model = copy_model(original("table_and_metric"))
    modelfs("mv", model, "counts-keys", "colours")
    assert tf114("tf1.save_again", model) == ["colours", "counts-values", "seen", "w"]


def test_the_users_nodes_keep_their_names(original, copy_model, modelfs, tf114):
    model = copy_model(original("misleading_names"))
    modelfs("mv", model, "dense", "top")
    (graph,) = tf114("tf1.structure", model)
    assert [name for name in graph["nodes"] if name.startswith("dense")] == ["dense/product"]


def test_a_warm_start_keeps_the_keys_of_its_source(original, copy_model, modelfs, tf114):
    model = copy_model(original("warm_start", str(original("averaged"))))
    modelfs("mv", model, "w", "kernel")
    (after,) = tf114("tf1.observe", model)  # which also runs the initializers
    assert after["names"] == ["kernel"]


def test_a_checkpoint_without_a_graph(copy_model, modelfs, tf114):
    model = copy_model("tf114_ckpt_partitioned")
    (model / "model-288.meta").unlink()
    old = tf114("tf1.read", model)
    modelfs("mv", model, "emb", "table")
    assert tf114("tf1.read", model) == {"table": old["emb"], "cols": old["cols"]}


def test_many_renames_are_one_commit(original, before, copy_model, modelfs, tf114):
    count = 5000 if LONG else 200
    model = copy_model(original("many", count))
    modelfs("rename", model, "s/block/layer/")
    (after,) = tf114("tf1.observe", model)
    assert after["names"] == [f"layer{i}/w" for i in range(count)]
    assert after["values"] == list(range(count))


def test_a_keras_export_keeps_its_keys(tmp_path, modelfs, tf114):
    model = tmp_path / "export"
    tf114("tf1_models.write_keras_export", model)
    stored = snapshot(model)
    message = modelfs("mv", model, "layer_with_weights-0", "dense", status=1).stderr
    assert "the keys of this TF1 SavedModel are paths in a Keras object graph" in message
    assert snapshot(model) == stored


@pytest.mark.parametrize(
    "path",
    [
        "checkpoint/tf2onnx-regression",
        "checkpoint/tfx-estimator-2022",
        "checkpoint/tfx-two-shards",
        "savedmodel/serving-half-plus-two-tf1",
        "savedmodel/tfx-taxi-estimator",
        "savedmodel/vespa-modelv2",
    ],
)
def test_a_public_graph_keeps_its_wiring(path, copy_model, modelfs, tf219):
    model = copy_model(public(path))
    tensors = tf219("tf1.read", model)
    (old,) = tf219("tf1.structure", model)
    modelfs("rename", model, "s/^/moved_/")
    (new,) = tf219("tf1.structure", model)
    assert tf219("tf1.read", model) == {"moved_" + key: value for key, value in tensors.items()}
    assert new["keys"] == {**old["keys"], "own": ["moved_" + key for key in old["keys"]["own"]]}
    assert (new["wiring"], new["dangling"]) == (old["wiring"], old["dangling"])
    assert len(set(new["nodes"])) == len(new["nodes"])
    assert sum(name.startswith("moved_") for name in new["nodes"]) > len(tensors)
