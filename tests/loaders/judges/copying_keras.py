"""Keras and TensorFlow give what a converted model must reproduce."""

import keras
import numpy as np
import tensorflow as tf


def predict(path, images):
    return keras.saving.load_model(path, compile=False)(np.float32(images)).numpy()


def variables(prefix):
    reader = tf.train.load_checkpoint(prefix)
    dtypes = reader.get_variable_to_dtype_map()
    return {key: reader.get_tensor(key) for key, dtype in dtypes.items() if dtype != tf.string}
