"""Loads TF1 checkpoints and SavedModels, under TensorFlow 1.14 or compat.v1."""

import contextlib
import glob
import os
import re
import tempfile

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import ops

tf.logging.set_verbosity(tf.logging.ERROR)


def is_saved_model(model):
    return bool(glob.glob(model + "/saved_model.pb*"))


def prefix_of(model):
    if is_saved_model(model):
        return model + "/variables/variables"
    return tf.train.latest_checkpoint(model)


def describe(value):
    """[dtype, shape, the bytes of its file in hex]"""
    array = np.asarray(value)
    if array.dtype.kind in "OS":
        return ["string", array.shape, b"".join(item + b"\n" for item in array.flat).hex()]
    return [array.dtype.name, array.shape, array.tobytes().hex()]


def read(model):
    reader = tf.train.NewCheckpointReader(prefix_of(model))
    return {key: describe(reader.get_tensor(key)) for key in reader.get_variable_to_shape_map()}


def meta_graphs(model):
    if is_saved_model(model):
        with open(model + "/saved_model.pb", "rb") as file:
            return saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs
    (path,) = glob.glob(model + "/*.meta")
    with open(path, "rb") as file:
        return [tf.MetaGraphDef.FromString(file.read())]


def new_session():
    config = tf.ConfigProto(
        device_count={"CPU": 2}, inter_op_parallelism_threads=1, intra_op_parallelism_threads=1
    )
    # The fixtures are tiny, so optimising them would be most of the work.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(config=config)


@contextlib.contextmanager
def restored(model, meta):
    with tf.Graph().as_default(), new_session() as session:
        if is_saved_model(model):
            tf.saved_model.loader.load(session, meta.meta_info_def.tags, model)
        else:
            tf.train.import_meta_graph(meta).restore(session, prefix_of(model))
        yield session


def feeds(graph):
    random = np.random.RandomState(0)
    inputs = [op.outputs[0] for op in graph.get_operations() if op.name in ("X", "Y")]
    return {x: random.rand(2, *x.shape.as_list()[1:]) for x in inputs}


def outputs(session, meta):
    wanted = {
        op.name: op.outputs[0] for op in session.graph.get_operations() if op.name == "Scale1"
    }
    for signature in meta.signature_def.values():
        wanted.update({key: info.name for key, info in signature.outputs.items()})
    return session.run(wanted, feeds(session.graph))


def keys_saved_by(saver, session):
    with tempfile.TemporaryDirectory() as folder:
        prefix = os.path.join(folder, "again")
        saver.save(session, prefix, write_meta_graph=False, write_state=False)
        return sorted(tf.train.NewCheckpointReader(prefix).get_variable_to_shape_map())


def observe_meta_graph(model, meta):
    with restored(model, meta) as session:
        variables = tf.global_variables()
        seen = {
            "names": [variable.op.name for variable in variables],
            "shared names": [variable.op.get_attr("shared_name") for variable in variables],
            "values": session.run(variables),
            "outputs": outputs(session, meta),
            "stored saver": keys_saved_by(tf.train.Saver(saver_def=meta.saver_def), session),
            "new saver": keys_saved_by(tf.train.Saver(), session),
        }
        for _ in range(2):
            session.run(tf.get_collection("train_op"), feeds(session.graph))
        seen["trained"] = session.run(variables)
        session.run(tf.global_variables_initializer())
        return seen


def observe(model):
    """For each meta graph: what it computes, trains to, and saves."""
    return [observe_meta_graph(model, meta) for meta in meta_graphs(model)]


def save_again(model):
    """The keys that the stored Saver writes after it has restored the model."""
    meta = meta_graphs(model)[0]
    with restored(model, meta) as session:
        return keys_saved_by(tf.train.Saver(saver_def=meta.saver_def), session)


def new_optimizer(kind, name=None):
    options = {"name": name} if name else {}
    if kind == "Momentum":
        options["momentum"] = 0.9
    return getattr(tf.train, kind + "Optimizer")(0.01, **options)


def train_with_new_optimizer(model, kind="Adam", name=None):
    """The loss before and after some steps of a second optimizer, and the keys then saved."""
    with restored(model, meta_graphs(model)[0]) as session:
        loss = session.graph.get_tensor_by_name("loss:0")
        step = new_optimizer(kind, name).minimize(loss)
        unset = set(session.run(tf.report_uninitialized_variables()))
        session.run([v.initializer for v in tf.global_variables() if v.op.name.encode() in unset])
        losses = [session.run([loss, step], feeds(session.graph))[0] for _ in range(10)]
        return losses[0], losses[-1], keys_saved_by(tf.train.Saver(), session)


def references(meta):
    """Every node's name that the meta graph mentions."""
    for node in meta.graph_def.node:
        yield from node.input
        if "_class" in node.attr:
            yield from (group.decode()[len("loc:@") :] for group in node.attr["_class"].list.s)
    for signature in meta.signature_def.values():
        yield from (info.name for info in signature.outputs.values() if info.name)
    for key, collection in meta.collection_def.items():
        yield from collection.node_list.value
        message = ops.get_collection_proto_type(key)
        for member in collection.bytes_list.value if message else []:
            text = str(message.FromString(member))
            yield from re.findall(r'(?<!full_)(?<!context_)(?:name|values|value|key): "(.+)"', text)


def restored_keys(meta):
    nodes = {node.name: node for node in meta.graph_def.node}
    keys = {"own": set(), "foreign": set()}
    for node in nodes.values():
        if node.op == "RestoreV2":
            names = nodes[node.input[1]].attr["value"].tensor.string_val
            keys["own" if node.name.startswith("save") else "foreign"].update(names)
    return {kind: sorted(names) for kind, names in keys.items()}


def wiring(meta):
    """The graph without its names."""
    position = {node.name: i for i, node in enumerate(meta.graph_def.node)}

    def anonymous(reference):
        return re.sub(r"[^^:]+", lambda name: str(position[name.group()]), reference, count=1)

    return [[node.op, *map(anonymous, node.input)] for node in meta.graph_def.node]


def structure(model):
    """What can be said of each meta graph by parsing it. Nothing is imported or run."""
    described = []
    for meta in meta_graphs(model):
        names = [node.name for node in meta.graph_def.node]
        mentioned = {name.lstrip("^").split(":")[0] for name in references(meta)}
        described.append(
            {
                "nodes": names,
                "dangling": sorted(mentioned - set(names)),
                "wiring": wiring(meta),
                "keys": restored_keys(meta),
            }
        )
    return described
