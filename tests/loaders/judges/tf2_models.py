"""Saves the TF2 models that are too large, or too many, to keep as fixtures."""

import numpy as np
import tensorflow as tf

from .tf2 import inputs_for, keras, layer_names, outputs_of

layers = keras.layers


def fresh():
    keras.backend.clear_session()
    tf.random.set_seed(1)


def medley(path):
    """Every way in which one layer refers to another, compiled with settings for each output."""
    fresh()
    steps, plain = keras.Input((2, 3), name="steps"), keras.Input((3,), name="plain")
    inner = keras.Sequential([layers.Dense(3, name="each", input_shape=(3,))], name="inner")
    spread = layers.TimeDistributed(inner, name="spread")(steps)
    summary = layers.Bidirectional(layers.SimpleRNN(1, unroll=True), name="both")(spread)
    shared = layers.Dense(3, name="block/shared")
    mixed = tf.add(shared(plain), y=shared(layers.Activation("tanh", name="squash")(plain)))
    joined = layers.Concatenate(name="join")([summary, mixed])
    outputs = [layers.Dense(1, name="left")(joined), layers.Dense(2, name="right")(joined)]
    net = keras.Model([steps, plain], outputs, name="medley")
    losses = {"left": "mse", "right": "mae"}
    net.compile("adam", losses, loss_weights={"left": 0.5, "right": 2.0}, run_eagerly=True)
    net.train_on_batch(inputs_for(net), [output + 1 for output in outputs_of(net)])
    net.save(path, save_traces=False)


def subclassed(path):
    """Its variables' names begin with the model's."""

    class Outer(keras.Model):
        def __init__(self):
            super().__init__(name="outer")
            self.first = layers.Dense(2, name="first")
            self.second = layers.Dense(2, name="second")

        def call(self, x):
            return self.second(self.first(x))

    fresh()
    net = Outer()
    net(tf.zeros((2, 3)))
    net.save(path)


def application(path, name, **options):
    fresh()
    net = getattr(keras.applications, name)(weights=None, input_shape=(32, 32, 3), **options)
    # Freshly initialised, such a network gives every class the same score.
    random = np.random.RandomState(1)
    for weight in net.weights:
        if "bias" in weight.name or "beta" in weight.name:
            weight.assign(random.uniform(0, 1, weight.shape))
    net.save(path, save_traces=False)


def ensemble(path, last_layer):
    """Two MobileNets, cut off after `last_layer`, whose layers have the same names."""
    fresh()
    image = keras.Input((32, 32, 3), name="image")
    features = []
    for name in ("backbone_a", "backbone_b"):
        whole = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
        backbone = keras.Model(whole.input, whole.get_layer(last_layer).output, name=name)
        features.append(layers.GlobalAveragePooling2D()(backbone(image)))
    head = layers.Dense(2, name="head", bias_initializer="random_normal")
    keras.Model(image, head(layers.Concatenate()(features))).save(path, save_traces=False)


class Block(layers.Layer):
    """Its code names its inner layer. One weight is in no attribute."""

    def __init__(self, **options):
        super().__init__(**options)
        self.inner = layers.Dense(3, name="inner")

    def build(self, shape):
        self.add_weight(name="gain", shape=(), initializer="ones")
        self.add_weight(name="gain", shape=(1,), initializer="ones")

    def call(self, x):
        return self.inner(x)


def owners(path):
    """Weights whose names do not say whose they are. A checkpoint goes beside the SavedModel."""
    fresh()

    def branch(name):
        x = keras.Input((3,), name=name + "_in")
        norm = layers.Normalization(name="norm")
        norm.build((None, 3))  # outside any name scope, as adapt() does
        return keras.Model(x, layers.Dense(3, name="d")(norm(x)), name=name)

    x = keras.Input((3,), name="x")
    joined = layers.Add(name="sum")([branch("a")(x), branch("b")(x)])
    net = keras.Model(x, Block(name="block")(joined), name="net")
    net.save(path)
    tf.train.Checkpoint(model=net).write(path + "_checkpoint/ckpt")


def layers_with_their_code(path):
    return layer_names(keras.models.load_model(path, {"Block": Block}))


def lists(path):
    """A list of three variables, of which the signature uses the last."""
    module = tf.Module()
    module.items = [tf.Variable([float(i)] * 3, name=f"item{i}") for i in range(3)]
    last = module.items[2]
    call = tf.function(lambda x: x + last, input_signature=[tf.TensorSpec([None, 3])])
    tf.saved_model.save(module, path, signatures=call)


def no_variables(path):
    call = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec([None, 3])])
    tf.saved_model.save(tf.Module(), path, signatures=call)


def text_form(path):
    """Turns a SavedModel's saved_model.pb into saved_model.pbtxt."""
    from tensorflow.core.protobuf import saved_model_pb2

    with open(path + "/saved_model.pb", "rb") as file:
        saved = saved_model_pb2.SavedModel.FromString(file.read())
    tf.io.write_file(path + "/saved_model.pbtxt", str(saved))
    tf.io.gfile.remove(path + "/saved_model.pb")
