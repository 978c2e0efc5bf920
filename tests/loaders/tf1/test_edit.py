"""Removals, overwrites and additions in TF1 models, as TensorFlow sees them."""

import json

import numpy as np
import pytest

from support.models import public


def size_of_data(model):
    return sum(path.stat().st_size for path in model.rglob("*.data-*"))


def assert_removed(after, before, removed):
    assert len(after) == len(before)
    for now, then in zip(after, before):
        assert now["outputs"] == then["outputs"] != {}
        kept = [key for key in then["stored saver"] if key not in removed]
        assert now["stored saver"] == now["new saver"] == kept
        values = dict(zip(then["names"], then["values"]))
        assert now["values"] == [values[name] for name in now["names"]]


@pytest.mark.parametrize("version", ["tf114", "tf219"])
@pytest.mark.parametrize(
    "name",
    [
        "tf114_ckpt_adam",
        "tf114_ckpt_flow_resource",
        "tf114_saved_model",
        "estimator",
        "handmade_adam",
    ],
)
def test_a_stripped_model_computes_the_same(
    name, version, original, before, copy_model, modelfs, mount, judge
):
    model = copy_model(original(name))
    with mount(model, "ro") as mnt:
        state = {
            r["key"]: int(r["bytes"]) for r in mnt.tensors().values() if r["role"] == "optimizer"
        }
    assert state
    modelfs("rm", model, "--optimizer")
    assert_removed(judge(version)("tf1.observe", model), before(version, name), state)
    assert size_of_data(model) == size_of_data(original(name)) - sum(state.values())
    for graph in judge(version)("tf1.structure", model):
        assert graph["dangling"] == []
        assert not [node for node in graph["nodes"] if node.startswith(tuple(state))]


@pytest.mark.parametrize("name", ["tf24_keras_adam", "tf215_keras_adam"])
def test_a_stripped_tf2_graph_can_still_save(name, copy_model, modelfs, tf219):
    model = copy_model(name)
    modelfs("rm", model, "--optimizer")
    keys = modelfs("ls", "-o", "layout=stored", "--json", model).stdout
    assert tf219("tf1.save_again", model) == sorted(row["key"] for row in json.loads(keys))


def test_a_second_adam_trains_after_a_strip(copy_model, modelfs, tf114):
    model = copy_model("tf114_ckpt_adam")
    modelfs("rm", model, "--optimizer")
    first, last, _ = tf114("tf1.train_with_new_optimizer", model)
    assert last < first


@pytest.mark.parametrize("key", ["unused", "global_step", "w/ExponentialMovingAverage"])
def test_what_no_output_needs_can_go(key, original, before, copy_model, modelfs, tf114):
    model = copy_model(original("spare_parts"))
    modelfs("rm", model, key.replace("/", "@/"))
    assert_removed(tf114("tf1.observe", model), before("tf114", "spare_parts"), [key])


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("tf114_ckpt_adam", "conv2d_0/bias"),
        ("tf114_ckpt_partitioned", "emb"),
        ("tf114_ckpt_sparse", "bias"),
        ("tf114_saved_model", "head/w"),
        ("averaged", "w/ExponentialMovingAverage"),
        ("misleading_names", "Momentum/scale"),
        ("named_after_its_optimizer", "Adam/frozen"),
        ("shared_storage", "w"),
        ("table_and_metric", "counts-keys"),
    ],
)
def test_what_the_graph_needs_stays(name, key, original, copy_model, refused):
    message = refused(copy_model(original(name)), "rm", key.replace("w/", "w@/"))
    assert f"the graph computes with '{key}'; overwrite it instead" in message


def test_a_partitioned_variable_is_removed_whole(before, copy_model, modelfs, tf114):
    model = copy_model("tf114_ckpt_partitioned")
    modelfs("rm", model, "cols")
    assert_removed(tf114("tf1.observe", model), before("tf114", model.name), ["cols"])


def test_a_removed_name_is_free_in_the_same_commit(before, copy_model, mount, tf114):
    model = copy_model("tf114_ckpt_two_shards")
    with mount(model, "edit") as mnt:
        (mnt / "v0").unlink()
        (mnt / "v1").rename(mnt / "v0")
    (after,) = tf114("tf1.observe", model)
    assert after["names"] == after["stored saver"] == ["v0"]
    assert after["values"] == before("tf114", model.name)[0]["values"][1:]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("tf114_ckpt_partitioned", "cols"),
        ("tf114_saved_model", "head/w"),
        ("tf114_saved_model_pbtxt", "head/w"),
    ],
)
def test_an_overwrite_changes_one_tensor(name, key, copy_model, mount, tf114):
    model = copy_model(name)
    expected = tf114("tf1.read", model)
    values = np.arange(np.prod(expected[key][1]), dtype="float32").tobytes()
    with mount(model, "edit") as mnt:
        (mnt / key).write_bytes(values)
    expected[key][2] = values.hex()
    assert tf114("tf1.read", model) == expected


def test_a_checkpoint_takes_a_new_tensor(before, copy_model, mount, tf114):
    model = copy_model("tf114_ckpt_adam")
    values = np.arange(6, dtype="int32").reshape(2, 3)
    with mount(model, "edit") as mnt:
        np.save(mnt / ".modelfs/npy/head/extra.npy", values)
    assert tf114("tf1.read", model)["head/extra"] == ["int32", [2, 3], values.tobytes().hex()]
    assert tf114("tf1.observe", model) == before("tf114", model.name)


@pytest.mark.parametrize("path", ["checkpoint/tfx-estimator-2022", "checkpoint/tfx-two-shards"])
def test_a_stripped_public_graph_has_no_loose_ends(path, copy_model, modelfs, tf219):
    model = copy_model(public(path))
    tensors = tf219("tf1.read", model)
    modelfs("rm", model, "--optimizer")
    kept = {
        key: value for key, value in tensors.items() if "Adagrad" not in key and "Ftrl" not in key
    }
    assert tf219("tf1.read", model) == kept != tensors
    (graph,) = tf219("tf1.structure", model)
    assert (graph["dangling"], graph["keys"]["own"]) == ([], sorted(kept))
