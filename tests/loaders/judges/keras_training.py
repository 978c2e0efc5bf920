"""Compiled models whose training hangs on their layers' names. `package` is as in keras_h5."""

import h5py
import numpy as np
import tensorflow as tf

from .keras_h5 import fresh

X = np.random.RandomState(0).randn(4, 3).astype("float32")


def optimizer_for(keras, kind):
    optimizers = keras.optimizers
    if kind == "muon":
        return optimizers.Muon(exclude_layers=["head"])
    if kind == "map":
        by_path = optimizers.OptimizerMap(optimizers.SGD(0.0))
        by_path["head/.*"] = optimizers.Adam(0.1)
        return optimizers.MultiOptimizer(by_path)
    return kind


def targets(model):
    """Other values for each output, so that a loss at the wrong output shows."""
    if isinstance(model.output, dict) and tf.executing_eagerly():
        return {key: X * (i + 2) for i, key in enumerate(sorted(model.output))}
    return [X * (i + 2) for i in range(len(model.outputs))]


def step(model):
    if tf.executing_eagerly():
        model.run_eagerly = True
    model.fit(X, targets(model), batch_size=len(X), shuffle=False, verbose=0)


def save(package, path, heads, keys=None, optimizer="sgd", trained=False, **settings):
    """A body with these heads, in a dictionary if there are `keys`, compiled with `settings`."""
    keras = fresh(package)
    x = keras.Input((3,))
    body = keras.layers.Dense(3, name="body")(x)
    outputs = [keras.layers.Dense(3, name=name)(body) for name in heads]
    model = keras.Model(x, dict(zip(keys, outputs)) if keys else outputs)
    model.compile(optimizer_for(keras, optimizer), **settings)
    if trained:
        step(model)
    model.save(path)
    if package == "keras" and path.endswith(".h5"):  # Keras 3 cannot train with this state
        with h5py.File(path, "r+") as file:
            del file["optimizer_weights"]


def training(package, path):
    """The values that evaluate() gives, and the weights and the step count after one more step."""
    keras = fresh(package)
    model = keras.models.load_model(path)
    if tf.executing_eagerly():
        model.run_eagerly = True
    values = sorted(np.ravel(model.evaluate(X, targets(model), verbose=0)).tolist())
    step(model)
    steps = model.optimizer.iterations
    steps = steps.numpy() if tf.executing_eagerly() else keras.backend.get_value(steps)
    return {"values": values, "weights": model.get_weights(), "steps": int(steps)}
