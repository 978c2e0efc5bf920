"""Loads Keras .h5 files. `package` is "tf" for tf.keras, "tf_keras", or "keras" for Keras 3."""

import importlib
import os
import shutil
import tempfile

import h5py
import numpy as np
import tensorflow as tf


def fresh(package):
    keras = tf.keras if package == "tf" else importlib.import_module(package)
    keras.backend.clear_session()
    return keras


def made_up(tensors, seed):
    random = np.random.RandomState(seed)
    shapes = [[2] + [int(size) for size in tensor.shape[1:]] for tensor in tensors]
    return [random.uniform(-1, 1, shape).astype("float32") for shape in shapes]


def like(structure, arrays):
    if isinstance(structure, dict):
        return dict(zip(sorted(structure), arrays))
    return arrays if len(arrays) > 1 else arrays[0]


def inputs_for(model):
    return like(getattr(model, "input", None), made_up(model.inputs, 0))


def predict(model):
    if not tf.executing_eagerly():
        return tf.nest.flatten(model.predict_on_batch(inputs_for(model)))
    return [output.numpy() for output in tf.nest.flatten(model(inputs_for(model)))]


def train(model):
    """One step, eagerly where that can be: tracing takes far longer."""
    if tf.executing_eagerly():
        model.run_eagerly = True
    targets = like(getattr(model, "output", None), made_up(model.outputs, 1))
    model.train_on_batch(inputs_for(model), targets)
    return model.get_weights()


def layer_paths(model, prefix=""):
    paths = []
    for layer in model.layers:
        paths.append(prefix + layer.name)
        if hasattr(layer, "layers"):
            paths += layer_paths(layer, paths[-1] + "/")
    return paths


def behaviour(package, path, resume=True):
    """The model's names and outputs, and its weights after one more step of training."""
    model = fresh(package).models.load_model(path, compile=resume)
    found = {"name": model.name, "layers": layer_paths(model), "outputs": predict(model)}
    if resume and getattr(model, "optimizer", None):
        found["trained"] = train(model)
    return found


def behaviour_afresh(package, path):
    """The same without the optimizer's state, for files from which training cannot resume."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, os.path.join(folder, "copy.h5"))
        with h5py.File(copy, "r+") as file:
            file.pop("optimizer_weights", None)
        return behaviour(package, copy)


def sequential_weights(package, path, names=None):
    """Loads weights into the network of the *_seq fixtures: by position, or else by `names`."""
    keras = fresh(package)
    first, norm, last = names or [None] * 3
    model = keras.Sequential(
        [
            keras.layers.Dense(4, input_shape=(3,), name=first),
            keras.layers.BatchNormalization(name=norm),
            keras.layers.Dense(2, name=last),
        ]
    )
    model.load_weights(path, by_name=bool(names))
    return model.get_weights()


def join(package, first, second, nested):
    """One model of two: with each as a layer, or with their graphs side by side."""
    keras = fresh(package)
    models = [keras.models.load_model(path, compile=False) for path in (first, second)]
    if nested:
        inputs = [keras.Input((3,), name="shared")]
        outputs = [model(inputs[0]) for model in models]
    else:
        inputs = [model.inputs[0] for model in models]
        outputs = [model.outputs[0] for model in models]
    joined = keras.Model(inputs, outputs)
    return tf.nest.flatten(joined([made_up(inputs, 0)[0]] * len(inputs)))[1].numpy()


def add_dense(package, path):
    """Puts a new layer with its default name on a loaded model."""
    keras = fresh(package)
    model = keras.models.load_model(path, compile=False)
    return layer_paths(keras.Model(model.inputs, keras.layers.Dense(1)(model.outputs[0])))


def train_and_save(package, path):
    """Trains every layer with Adam, saves, and gives the layers of what was saved."""
    keras = fresh(package)
    model = keras.models.load_model(path, compile=False)
    model.trainable = True
    model.compile("adam", ["mean_squared_error"] * len(model.outputs))
    train(model)
    with tempfile.TemporaryDirectory() as folder:
        model.save(os.path.join(folder, "again.h5"))
        return layer_paths(keras.models.load_model(os.path.join(folder, "again.h5"), compile=False))


def save_application(package, name, path):
    """Saves a published architecture, and gives its outputs."""
    keras = fresh(package)
    size = 75 if "Inception" in name or "Xception" in name else 32
    model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3), classes=3)
    model.save(path)
    return {"layers": layer_paths(model), "outputs": predict(model), "weights": digest(model)}


def digest(model):
    return [float(np.sum(weight, dtype="float64")) for weight in model.get_weights()]


def load_application(package, path):
    model = fresh(package).models.load_model(path, compile=False)
    return {"layers": layer_paths(model), "outputs": predict(model), "weights": digest(model)}


def save_two_headed(package, path):
    """A nested model gives both outputs, which the compile settings call `pair` and `pair_1`."""
    keras = fresh(package)
    inner, outer = keras.Input((3,)), keras.Input((3,))
    deep = keras.Sequential([keras.layers.Dense(2, input_shape=(3,), name="low")], name="deep")
    pair = keras.Model(inner, [deep(inner), keras.layers.Dense(1, name="side")(inner)], name="pair")
    model = keras.Model(outer, pair(outer))
    model.compile("adam", {"pair": "mse", "pair_1": "mae"}, loss_weights={"pair": 1, "pair_1": 0.5})
    train(model)
    model.save(path)
