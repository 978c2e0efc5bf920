"""Loads TF2 SavedModels and checkpoints in each of the ways that TensorFlow can."""

import os
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import trackable_object_graph_pb2

if tf.__version__.startswith("2.19"):
    import tf_keras as keras
else:
    keras = tf.keras

tf.get_logger().setLevel("ERROR")


class Twin(keras.layers.Layer):
    """The class behind the dup_custom fixtures, with its second weight renamed."""

    def build(self, shape):
        self.a = self.add_weight(name="w", shape=(3, 3))
        self.b = self.add_weight(name="b", shape=(3,))

    def call(self, x):
        return x @ self.a + self.b


def sample(shape, dtype, seed=0):
    shape = [2 if size is None else size for size in shape]
    values = np.random.RandomState(seed).uniform(0, 2, shape)
    return values.astype(tf.as_dtype(dtype).as_numpy_dtype)


def as_lines(array):
    escaped = (
        item.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\0", b"\\0")
        for item in np.asarray(array, dtype=object).flat
    )
    return b"".join(item + b"\n" for item in escaped)


def read(prefix):
    """{key: [dtype, shape, the bytes of its file in hex]}. Python cannot read a variant."""
    reader = tf.train.load_checkpoint(prefix)
    shapes = reader.get_variable_to_shape_map()
    table = {}
    for key, dtype in reader.get_variable_to_dtype_map().items():
        if dtype == tf.variant:
            content = None
        elif dtype == tf.string:
            content = as_lines(reader.get_tensor(key)).hex()
        else:
            content = np.asarray(reader.get_tensor(key)).tobytes().hex()
        table[key] = [dtype.name, shapes[key], content]
    return table


def full_names(prefix):
    """{key: variable name}, as the bundle's object graph has them."""
    graph = trackable_object_graph_pb2.TrackableObjectGraph.FromString(
        tf.train.load_variable(prefix, "_CHECKPOINTABLE_OBJECT_GRAPH")
    )
    return {a.checkpoint_key: a.full_name for node in graph.nodes for a in node.attributes}


def eager(model):
    """The outputs of the default signature, and the names of the variables that it uses."""
    loaded = tf.saved_model.load(model)
    call = loaded.signatures["serving_default"]
    specs = call.structured_input_signature[1]
    outputs = call(**{key: tf.constant(sample(s.shape, s.dtype)) for key, s in specs.items()})
    return {
        "outputs": {key: value.numpy() for key, value in outputs.items()},
        "names": sorted(variable.name[:-2] for variable in call.variables),
    }


def graph(model):
    """The same outputs, restored as TensorFlow Serving restores them."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta = tf.compat.v1.saved_model.loader.load(session, ["serve"], model)
        signature = meta.signature_def["serving_default"]
        feeds = {
            info.name: sample(tf.TensorShape(info.tensor_shape).as_list(), info.dtype)
            for info in signature.inputs.values()
        }
        return session.run({key: info.name for key, info in signature.outputs.items()}, feeds)


def attribute(model, name):
    return [
        variable.numpy() for variable in tf.nest.flatten(getattr(tf.saved_model.load(model), name))
    ]


def train_saved_function(model, steps):
    """The losses of a module's own `train`, eagerly loaded."""
    loaded = tf.saved_model.load(model)
    return [loaded.train(sample([2, 3], tf.float32)).numpy() for _ in range(steps)]


def inputs_for(net):
    specs = net._saved_model_inputs_spec if net.inputs is None else net.input
    return tf.nest.map_structure(lambda spec: tf.constant(sample(spec.shape, spec.dtype)), specs)


def outputs_of(net):
    return [output.numpy() for output in tf.nest.flatten(net(inputs_for(net)))]


def layer_names(net):
    return sorted(layer.name for layer in net._flatten_layers(include_self=False))


def through_h5(net):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        net.save(path)
        return outputs_of(keras.models.load_model(path, {"Twin": Twin}, compile=False))


def save_h5(model, adam=False):
    """The outputs of the model once it is saved as .h5, and loaded from that."""
    keras.backend.clear_session()
    net = keras.models.load_model(model)
    if adam:
        net.compile("adam", "mse", run_eagerly=True)
        net.train_on_batch(inputs_for(net), outputs_of(net))
    return through_h5(net)


def load_keras(model, train=False):
    """What Keras makes of the model; with `train`, also after two more steps as compiled."""
    keras.backend.clear_session()
    net = keras.models.load_model(model)
    found = {
        "name": net.name,
        "layers": layer_names(net),
        "weights": [weight.name[:-2] for weight in net.weights],
        "outputs": outputs_of(net),
    }
    if train:
        net.run_eagerly = True
        targets = [np.ones_like(output) for output in found["outputs"]]
        for _ in range(2):
            net.train_on_batch(inputs_for(net), targets)
        found["trained"] = outputs_of(net)
    return found


def restore_paths(prefix, paths):
    """Restores into objects whose attributes follow `paths`: {path: [dtype, shape]}."""
    root = tf.train.Checkpoint()
    variables = {}
    for path, (dtype, shape) in paths.items():
        holder = root
        *scopes, leaf = path.split("/")
        for scope in scopes:
            if not hasattr(holder, scope):
                setattr(holder, scope, tf.Module())
            holder = getattr(holder, scope)
        variables[path] = tf.Variable(tf.zeros(shape, dtype))
        setattr(holder, leaf, variables[path])
    root.read(prefix).expect_partial().assert_existing_objects_matched()
    return {path: variable.numpy().tobytes().hex() for path, variable in variables.items()}


def resume(prefix, model_attribute, optimizer_attribute):
    """Restores a ckpt_keras fixture with its optimizer, and trains it for two more steps."""
    keras.backend.clear_session()
    layers = keras.layers
    x = keras.Input((3,))
    net = keras.Model(x, layers.Dense(2)(layers.BatchNormalization()(layers.Dense(4)(x))))
    net.compile(keras.optimizers.Adam(), "mse", run_eagerly=True)
    batch = inputs_for(net), np.ones((2, 2))
    net.train_on_batch(*batch)
    objects = {model_attribute: net}
    if optimizer_attribute:
        objects[optimizer_attribute] = net.optimizer
    tf.train.Checkpoint(**objects).restore(prefix).expect_partial()
    restored = outputs_of(net)
    for _ in range(2):
        net.train_on_batch(*batch)
    return {"restored": restored, "trained": outputs_of(net)}


def restore_table(prefix, name):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    tf.train.Checkpoint(**{name: table}).restore(prefix).expect_partial()
    keys, values = table.export()
    return dict(zip((key.decode() for key in keys.numpy()), values.numpy()))
