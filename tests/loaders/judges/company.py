"""Keras at work on a model that is mounted meanwhile."""

import keras
import tf_keras


def save_over(path, bias):
    """Loads a model, gives its last layer a new bias, and saves it where it came from."""
    framework = keras if path.endswith(".keras") else tf_keras
    model = framework.models.load_model(path, compile=False)
    model.layers[-1].bias.assign(bias)
    model.save(path)
    return framework.models.load_model(path, compile=False).layers[-1].bias.numpy()
