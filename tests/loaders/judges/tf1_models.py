"""Writes TF1 models with features that the fixtures lack. Runs under TensorFlow 1.14."""

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import lookup_ops

from .tf1 import describe, feeds, new_optimizer, new_session


def weight(name, shape=(2, 2), **options):
    start = tf.random_uniform_initializer(0.1, 1, seed=len(tf.global_variables()) + 1)
    return tf.get_variable(name, shape, initializer=start, **options)


def loss_of(*matrices):
    out = tf.placeholder(tf.float32, [None, 2], name="X")
    for matrix in matrices:
        out = tf.matmul(out, matrix)
    return tf.reduce_mean(tf.square(tf.identity(out, name="Scale1")), name="loss")


def estimator():
    """As an Estimator builds it: partitioned slots, a step in a shard of its own, summaries."""
    with tf.device("/cpu:1"):
        step = tf.train.get_or_create_global_step()
    table = weight("emb", partitioner=tf.fixed_size_partitioner(2), use_resource=True)
    loss = loss_of(table, weight("w"))
    tf.train.AdagradOptimizer(0.1).minimize(loss, global_step=step)
    tf.summary.histogram("slot", tf.global_variables()[-1])
    tf.add_to_collection("summary_op", tf.summary.merge_all())
    tf.add_to_collection("ready_op", tf.report_uninitialized_variables())
    queue = tf.FIFOQueue(1, tf.float32)
    with tf.name_scope("w/"):
        enqueue = queue.enqueue(tf.trainable_variables()[-1], name="read")
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [enqueue]))
    saver = tf.train.Saver(sharded=True, save_relative_paths=True)
    tf.add_to_collection("savers", saver)
    return saver


def saver_first(optimizer, use_resource, name=None):
    """The Saver is made before the optimizer, so the slots are in the graph alone."""
    kernel = weight("conv2d_0/kernel", use_resource=use_resource)
    table = weight("conv2d_0/table", (3, 2), use_resource=use_resource)
    loss = loss_of(kernel, tf.gather(table, [0, 2]))
    saver = tf.train.Saver(save_relative_paths=True)
    new_optimizer(optimizer, name).minimize(loss)
    return saver


def unsaved_parts():
    """A local variable that the output needs, beside one that is saved."""
    loss_of(weight("w"), weight("net/scale", trainable=False, collections=["local_variables"]))


def spare_parts():
    """Variables that no output needs, with the step alone in its shard."""
    with tf.device("/cpu:1"):
        tf.train.get_or_create_global_step()
    w = weight("w")
    weight("unused")
    loss_of(w)
    tf.add_to_collection("train_op", tf.train.ExponentialMovingAverage(0.5).apply([w]))
    return tf.train.Saver(sharded=True, save_relative_paths=True)


def averaged():
    """A second saver loads the moving average into the weight."""
    w = weight("w")
    loss_of(w)
    average = tf.train.ExponentialMovingAverage(0.5)
    average.apply([w])
    tf.train.Saver(average.variables_to_restore())


def handmade_adam():
    """BERT's optimizer: slots that are updated by plain arithmetic, inside a cond."""
    w = weight("w")
    (gradient,) = tf.gradients(loss_of(w), [w])
    m, v = (weight("w/" + name, trainable=False) for name in ("adam_m", "adam_v"))

    def update():
        new_m, new_v = 0.9 * m + 0.1 * gradient, 0.9 * v + 0.1 * tf.square(gradient)
        return tf.group(w.assign(w - new_m / tf.sqrt(new_v)), m.assign(new_m), v.assign(new_v))

    finite = tf.reduce_all(tf.is_finite(gradient))
    tf.add_to_collection("train_op", tf.cond(finite, update, tf.no_op).op)


def misleading_names():
    """Weights that are named like slots, and a variable whose scope holds the user's nodes."""
    frozen = weight("Momentum/scale", trainable=False)
    w = weight("dense")
    with tf.name_scope("dense/"):
        product = tf.matmul(w, frozen, name="product")
    loss_of(weight("Adam/kernel"), product)


def named_after_its_optimizer():
    """The whole network lies in a scope called Adam, its frozen variable and its output too."""
    with tf.variable_scope("Adam"):
        loss_of(weight("w"), weight("frozen", trainable=False))


def table_and_metric():
    table = lookup_ops.MutableHashTable(tf.string, tf.int64, -1, name="counts")
    tf.add_to_collection("train_op", table.insert(["red"], tf.constant([7], tf.int64)))
    weight("seen", collections=["variables", "metric_variables"], trainable=False)
    loss_of(weight("w"))


def shared_storage():
    """A second handle opens the storage of `w` by its shared name."""
    weight("w", use_resource=True)
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 2], shared_name="w", name="alias")
    loss_of(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32))


def tensor_names_as_keys():
    w = weight("layer/w")
    loss_of(w)
    return tf.train.Saver({w.name: w}, save_relative_paths=True)


def warm_start(source):
    loss_of(weight("w"))
    tf.train.init_from_checkpoint(source, {"w": "w"})


def many(count):
    for i in range(count):
        tf.Variable(float(i), name=f"block{i}/w")


def v1_shards():
    """Each type that the format has, and slices in two shards."""
    for name in [
        "float32",
        "float64",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "bool",
        "complex64",
        "complex128",
    ]:
        tf.Variable(np.array([[-3, 0, 100], [1, 2, -128]]).astype(name), name=name)
    tf.Variable(np.float16([1.5, -2]), name="float16")
    tf.Variable(["ab", ""], name="string")
    tf.Variable(7, name="scalar")
    with tf.device(lambda op: "/cpu:1" if "part_1" in op.name else "/cpu:0"):
        weight("cols", (3, 5), partitioner=tf.fixed_size_partitioner(2, axis=1))
    return tf.train.Saver(sharded=True, write_version=1, save_relative_paths=True)


def v1_large():
    """As in VGG: a small tensor shares its block with one of 128 MiB."""
    tf.Variable([1.0, 2.0], name="fc/biases")
    tf.Variable(tf.reshape(tf.cast(tf.range(1 << 25), tf.float32), [-1, 4096]), name="fc/weights")
    tf.Variable(tf.range(1 << 19), name="ids")
    tf.Variable(tf.cast(tf.range(1 << 18), tf.complex64), name="waves")
    return tf.train.Saver(write_version=1, save_relative_paths=True)


def write(folder, kind, *arguments):
    with tf.Graph().as_default() as graph, new_session() as session:
        saver = globals()[kind](*arguments) or tf.train.Saver(save_relative_paths=True)
        session.run(tf.global_variables_initializer())
        session.run(tf.get_collection("train_op"), feeds(graph))
        saver.save(session, folder + "/model")


def write_without_checkpoint(folder):
    """A SavedModel whose only variable is local, so that it has no bundle."""
    with tf.Graph().as_default(), new_session() as session:
        loss_of(weight("scale", trainable=False, collections=["local_variables"]))
        builder = tf.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.save()


def values_of_v1(prefix):
    """As a Saver restores them: the checkpoint reader lacks most types in this format."""
    with tf.Graph().as_default(), new_session() as session:
        tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix + "-?????-of-?????")
        values = session.run({variable.op.name: variable for variable in tf.global_variables()})
    values["cols"] = np.hstack([values.pop("cols/part_0"), values.pop("cols/part_1")])
    return {name: describe(value) for name, value in values.items()}


def write_keras_export(folder):
    """A TF1 SavedModel whose bundle is an object-based checkpoint."""
    with tf.Graph().as_default():
        model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(2,))])
        tf.keras.experimental.export_saved_model(model, folder)
