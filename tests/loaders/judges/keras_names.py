"""Models in which it is hard to tell whose tensor is whose. `package` is as in keras_h5.

Each kernel holds the digit at the end of its layer's name.
"""

import numpy as np
import tensorflow as tf

from .keras_h5 import fresh

X = np.ones((1, 4), "float32")


def dense(keras, name):
    value = keras.initializers.Constant(int(name[-1]))
    return keras.layers.Dense(4, name=name, use_bias=False, kernel_initializer=value)


def subclass_with_more_layers(keras, first, rest):
    """Its `layers` setting leaves one layer out."""

    class Net(keras.Model):
        def __init__(self, layers):
            super().__init__()
            setattr(self, first, dense(keras, "a1"))
            setattr(self, rest, list(layers))

        def call(self, x):
            for layer in self.layers:
                x = layer(x)
            return x

        def get_config(self):
            return {"layers": [keras.layers.serialize(x) for x in getattr(self, rest)]}

    model = Net([dense(keras, "b2"), dense(keras, "c3")])
    model(X)
    return model


def layer_in_an_attribute(keras):
    x, first = keras.Input((4,)), dense(keras, "dense_1")
    model = keras.Model(x, dense(keras, "dense_3")(dense(keras, "dense_2")(first(x))))
    model.stem = first
    return model


def layer_shared_with_a_nested_model(keras):
    x, first = keras.Input((4,)), dense(keras, "a1")
    y = first(keras.Sequential([first], name="inner")(x))
    return keras.Model(x, dense(keras, "c3")(dense(keras, "b2")(y)))


def scopes_numbered_by_tensorflow_1(keras):
    keras.Sequential([keras.layers.InputLayer((4,)), dense(keras, "d1")])
    x, y = keras.Input((4,)), keras.Input((4,))
    numbered = keras.layers.Dense(4, name="d1_1", use_bias=False, kernel_initializer="zeros")
    return keras.Model(y, keras.Model(x, numbered(dense(keras, "d1")(x)), name="base")(y))


def nested_normalization(keras):
    x, y = keras.Input((4,)), keras.Input((4,))
    norm = keras.layers.Normalization(name="norm")
    norm.adapt(X)  # which builds the layer outside its scope
    return keras.Model(y, keras.Model(x, dense(keras, "a1")(norm(x)), name="base")(y))


def custom_classes(keras):
    class Block(keras.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.inner = dense(keras, "a1")

        def call(self, x):
            return self.inner(x)

        def get_config(self):
            return {"name": self.name}

    class Squash(keras.layers.Layer):
        def call(self, x):
            return tf.tanh(x)

        def get_config(self):
            return {"name": "Squash"}

    class Unnamed(keras.layers.Layer):
        def build(self, _):
            self.a, self.b = self.add_weight(shape=(4,)), self.add_weight(shape=(4,))

    class Dense(keras.layers.Layer):
        def build(self, _):
            self.bias, self.kernel = self.add_weight(shape=(4,)), self.add_weight(shape=(4, 4))

        def call(self, x):
            return x

    return {kind.__name__: kind for kind in (Block, Squash, Unnamed, Dense)}


def custom(keras, *classes, functional=False):
    layers = [custom_classes(keras)[name]() for name in classes] + [dense(keras, "z9")]
    y = x = keras.Input((4,))
    for layer in layers:
        y = layer(y)
    return keras.Model(x, y) if functional else keras.Sequential([keras.Input((4,)), *layers])


def lookup(keras, followed):
    x = keras.Input((1,), dtype="string", name="i")
    table = keras.layers.StringLookup(name="table")
    table.adapt(["a"])
    return keras.Model(
        x, keras.layers.Embedding(3, 1, name="z")(table(x)) if followed else table(x)
    )


def without_get_config(keras):
    class Scale(keras.layers.Layer):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

    return keras.Sequential([keras.Input((4,)), Scale(object())])


def quantized(keras, mode):
    layer = keras.layers.Dense(4, name="q", dtype=f"{mode}/4/-1_from_float32")
    model = keras.Sequential([keras.Input((4,)), layer])
    setattr(layer, f"is_{mode}_calibrated", True)
    return model


def chain(keras, *names):
    return keras.Sequential([keras.Input((4,)), *(dense(keras, name) for name in names)])


def save(package, path, build, *args, **options):
    """Saves the model that the function `build` of this module makes."""
    model = globals()[build](fresh(package), *args, **options)
    (model.save_weights if "weights" in path.rpartition("/")[2] else model.save)(path)


def load(package, path):
    """The names of the model's layers, and its output."""
    keras = fresh(package)
    classes = {name: kind for name, kind in custom_classes(keras).items() if name != "Dense"}
    model = keras.models.load_model(path, custom_objects=classes)
    return [layer.name for layer in model._flatten_layers()], np.asarray(model(X))


def load_into_chain(package, path, count):
    """The value of each kernel, once a chain of `count` layers has loaded the weights."""
    model = chain(fresh(package), *(f"layer_{i}_0" for i in range(count)))
    model.load_weights(path)
    return [float(kernel[0, 0]) for kernel in model.get_weights()]
