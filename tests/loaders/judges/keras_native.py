"""Loads .keras and .weights.h5 files with the environment's own Keras: 2.15 or 3."""

import hashlib
import importlib

import keras
import numpy as np
import tensorflow as tf

IS_KERAS3 = keras.__version__.startswith("3")
layers = keras.layers


def randomize(model, seed=0):
    """Gives each float weight distinct values; positive ones, so that variances stay valid."""
    rng = np.random.RandomState(seed)
    for weight in model.weights:
        value = weight.numpy()
        if value.dtype.kind == "f":
            weight.assign(rng.uniform(0.05, 0.6, value.shape).astype(value.dtype))
    return model


def sample(model):
    rng = np.random.RandomState(1)
    batch = [
        tf.constant([["green"], ["blue"]])
        if tensor.dtype == "string"
        else tf.constant(rng.uniform(0, 1, (2, *tensor.shape[1:])).astype("float32"))
        for tensor in model.inputs
    ]
    return batch if len(batch) > 1 else batch[0]


def predict(model):
    return [np.asarray(output, "float64") for output in tf.nest.flatten(model(sample(model)))]


def layer_paths(model, prefix=""):
    for layer in model.layers:
        yield prefix + layer.name
        if isinstance(layer, keras.Model):
            yield from layer_paths(layer, f"{prefix}{layer.name}/")


def load(path, **options):
    keras.backend.clear_session()
    return keras.models.load_model(path, **options)


def outputs(path, tf_keras=False):
    if tf_keras:
        return predict(importlib.import_module("tf_keras").models.load_model(path, compile=False))
    return predict(load(path, compile=False))


def activation(path, layer):
    return load(path, compile=False).get_layer(layer).activation.__name__


def wrapped_name(path, layer):
    return load(path, compile=False).get_layer(layer).layer.name


def behaviour(path):
    """A model's names, its outputs, and its outputs after one more step of training."""
    model = load(path)
    found = {
        "name": model.name,
        "layers": list(layer_paths(model)),
        "inputs": [tensor._keras_history[0].name for tensor in model.inputs],
        "outputs": predict(model),
    }
    if getattr(model, "optimizer", None):
        found["steps"] = int(model.optimizer.iterations.numpy())
        model.run_eagerly = True
        model.train_on_batch(sample(model), [np.ones_like(output) for output in found["outputs"]])
        found["trained"] = predict(model)
    return found


def digests(model, prefix=""):
    found = {}
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            found.update(digests(layer, f"{prefix}{layer.name}/"))
            continue
        for weight in layer.weights:
            name = weight.name.split("/")[-1].removesuffix(":0")
            found[f"{prefix}{layer.name}/{name}"] = hashlib.sha256(
                np.asarray(weight.numpy()).tobytes()
            ).hexdigest()
    return found


def weights(path, weights_path=None):
    """{"layer/weight": SHA-256} as Keras loads them, from weights_path if that is given."""
    model = load(path, compile=False)
    if weights_path:
        randomize(model).load_weights(weights_path)
    return digests(model)


def join(first, second, how):
    """Makes one model of two, as "layers" or by their "graphs", and says whether it computes."""
    a, b = (keras.models.load_model(path) for path in (first, second))
    if how == "layers":
        x = keras.Input(a.inputs[0].shape[1:], name="joint")
        joint = keras.Model(x, [a(x), b(x)])
        found = joint(sample(a))
    else:
        joint = keras.Model(a.inputs + b.inputs, a.outputs + b.outputs)
        found = joint([sample(a), sample(b)])
    return np.array_equal(found, predict(a) + predict(b))


def save_application(name, path):
    keras.backend.clear_session()
    options = {"alpha": 0.25} if name == "MobileNet" else {}
    build = getattr(keras.applications, name)
    model = build(weights=None, input_shape=(75, 75, 3), include_top=False, **options)
    model.save(path)
    return {"layers": list(layer_paths(model)), "outputs": predict(model)}


def save_namesakes(path):
    """Two nested models whose inner layers have one name."""
    x = keras.Input((4,), name="x")
    parts = [
        keras.Sequential([keras.Input((4,)), layers.Dense(4, name="dense")], name=name)
        for name in ("left", "right")
    ]
    keras.Model(x, parts[1](parts[0](x))).save(path)


def train_and_save_h5(path, target):
    model = load(path)
    model.compile("adam", "mean_squared_error", run_eagerly=True)
    model.train_on_batch(sample(model), predict(model))
    model.save(target)


def save_shared(path):
    """A layer that two models share, followed by another of its class."""
    x = keras.Input((4,), name="x")
    shared = layers.Dense(4, name="shared")
    inner = keras.Sequential([keras.Input((4,)), shared, layers.Dense(4, name="own")], name="inner")
    model = randomize(keras.Model(x, inner(shared(x))))
    model.save(path)
    return digests(model)


def save_wrappers(path):
    x = keras.Input((3, 4))
    y = layers.TimeDistributed(layers.Dense(4, name="step"), name="each")(x)
    y = layers.MultiHeadAttention(2, 2, name="attention")(y, y)
    keras.Model(x, layers.Bidirectional(layers.LSTM(2, name="lstm"), name="both")(y)).save(path)


def save_trained_shards(model_path, index):
    model = load(model_path)
    model.save_weights(index, max_shard_size=200 / 1024**3)


class Net(keras.Model):
    """The model of k3_subclassed.weights.h5, with its first layer in any attribute."""

    def __init__(self, attribute):
        super().__init__()
        self.attribute = attribute
        setattr(self, attribute, layers.Dense(3))
        self.blocks = [layers.Dense(3), layers.Dense(3)]
        self.zeta = layers.Dense(2)

    def call(self, x):
        return self.zeta(self.blocks[1](self.blocks[0](getattr(self, self.attribute)(x))))


def built_net(attribute):
    model = Net(attribute)
    model(np.ones((1, 3), "float32"))
    return model


def save_subclassed(path, **options):
    randomize(built_net("encoder")).save_weights(path, **options)


def subclassed_outputs(path, attribute):
    model = built_net(attribute)
    model.load_weights(path)
    return model(np.ones((1, 3), "float32")).numpy()
