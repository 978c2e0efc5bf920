"""Models that Keras 2 writes, and what a Keras predicts once it has loaded one."""

import importlib
import os

import numpy as np

IMAGE, STEPS, VOLUME = (6, 6, 2), (4, 3), (4, 4, 4, 2)


def package(name):
    if name == "tf":
        return importlib.import_module("tensorflow").keras
    return importlib.import_module(name)


def layer_cases(K):
    """For each case, the shape of its input and a function that gives its layers."""
    L = K.layers
    return {
        "depthwise": (IMAGE, lambda: [L.DepthwiseConv2D(2), L.SeparableConv2D(2, 2)]),
        "transposed": (IMAGE, lambda: [L.Conv2DTranspose(2, 2, strides=2), L.Conv2D(2, 2)]),
        "convolutions_1d": (
            STEPS,
            lambda: [L.Conv1DTranspose(2, 2), L.SeparableConv1D(2, 2), L.DepthwiseConv1D(2)],
        ),
        "convolutions_3d": (VOLUME, lambda: [L.Conv3DTranspose(2, 2), L.Conv3D(2, 2)]),
        "pooling": (
            IMAGE,
            lambda: [
                *(L.ZeroPadding2D(), L.MaxPooling2D(), L.UpSampling2D(), L.Cropping2D(1)),
                *(L.AveragePooling2D(), L.GlobalMaxPooling2D(), L.RepeatVector(2)),
                *(L.Permute((2, 1)), L.GlobalAveragePooling1D(), L.Reshape((2, 1)), L.Flatten()),
            ],
        ),
        "dropouts": (
            IMAGE,
            lambda: [
                *(L.SpatialDropout2D(0.1), L.Dropout(0.1), L.GaussianNoise(0.1)),
                *(L.GaussianDropout(0.1), L.AlphaDropout(0.1), L.ActivityRegularization(0.1)),
            ],
        ),
        "activations": (
            STEPS,
            lambda: [L.LeakyReLU(0.1), L.PReLU(), L.ELU(), L.ReLU(6.0, 0.1), L.Softmax()],
        ),
        "swish": (STEPS, lambda: [L.Dense(3, activation="swish"), L.Activation("gelu")]),
        "activation_layer": (STEPS, lambda: [L.Dense(3, activation=L.LeakyReLU(0.1))]),
        "batch_norm": (IMAGE, lambda: [L.BatchNormalization(), L.BatchNormalization(axis=1)]),
        "renorm": (STEPS, lambda: [L.BatchNormalization(renorm=True)]),
        "layer_norm": (IMAGE, lambda: [L.LayerNormalization(), L.LayerNormalization([1, 2])]),
        "softmax_axes": (IMAGE, lambda: [L.Softmax([1, 2])]),
        "group_norm": (IMAGE, lambda: [L.GroupNormalization(2), L.UnitNormalization()]),
        "normalization": (STEPS, lambda: [L.Normalization(), L.Normalization(axis=None)]),
        "preprocessing": (
            IMAGE,
            lambda: [
                *(L.Rescaling(2.0), L.Resizing(8, 8), L.CenterCrop(6, 6), L.RandomFlip()),
                *(L.RandomRotation(0.1), L.RandomZoom(0.1), L.RandomTranslation(0.1, 0.1)),
                *(L.RandomContrast(0.1), L.RandomBrightness(0.1)),
            ],
        ),
        "random_crop": (IMAGE, lambda: [L.RandomCrop(4, 4)]),
        "embedding": ((4,), lambda: [L.Embedding(5, 3, input_length=4), L.Masking()]),
        "einsum": (STEPS, lambda: [L.EinsumDense("abc,cd->abd", (4, 2), bias_axes="d")]),
        "recurrent": (
            STEPS,
            lambda: [
                L.LSTM(2, recurrent_activation="sigmoid", return_sequences=True),
                L.GRU(2, recurrent_activation="sigmoid", return_sequences=True),
                L.SimpleRNN(2),
            ],
        ),
        "cells": (STEPS, lambda: [L.RNN([L.SimpleRNNCell(2), L.SimpleRNNCell(3)])]),
        "lstm_cell": (STEPS, lambda: [L.RNN(L.LSTMCell(2, recurrent_activation="sigmoid"))]),
        "conv_lstm": (VOLUME, lambda: [L.ConvLSTM2D(2, 2, recurrent_activation="sigmoid")]),
        "wrappers": (
            STEPS,
            lambda: [
                L.Bidirectional(L.SimpleRNN(2, return_sequences=True, name="a/b")),
                L.TimeDistributed(L.Dense(2, input_shape=(4,))),
                L.TimeDistributed(L.BatchNormalization()),
            ],
        ),
        "wrapped_model": (STEPS, lambda: [L.TimeDistributed(chain(K, (3,), [L.Dense(2)]))]),
        "initializers": (
            STEPS,
            lambda: [
                L.Dense(3, kernel_initializer="he_normal", kernel_regularizer="l2"),
                L.Dense(3, kernel_initializer="identity", kernel_constraint="max_norm"),
                L.Dense(3, bias_initializer=K.initializers.Constant(0.5)),
                L.Dense(3, kernel_initializer=K.initializers.VarianceScaling()),
                L.Dense(3, kernel_initializer="truncated_normal", bias_initializer="uniform"),
                L.Dense(3, activity_regularizer=K.regularizers.l1_l2(0.1, 0.1)),
            ],
        ),
        "policy": (STEPS, lambda: [L.Dense(2, dtype=K.mixed_precision.Policy("mixed_float16"))]),
        "slashes": (
            STEPS,
            lambda: [L.Dense(3, name=name) for name in ("fc", "fc/out", "fc_out", "a/b/c")],
        ),
        "nested_slashes": (
            STEPS,
            lambda: [chain(K, STEPS, [L.Dense(3, name="c/d")], name="a/b"), L.Dense(2)],
        ),
        "nested_sequential": (STEPS, lambda: [K.Sequential([L.Dense(3, input_shape=STEPS)])]),
        "partly_frozen": (
            STEPS,
            lambda: [chain(K, STEPS, [L.Dense(3, trainable=False), L.Dense(3)]), L.Dense(2)],
        ),
        "frozen": (
            STEPS,
            lambda: [frozen(chain(K, STEPS, [L.BatchNormalization(), L.Dense(3)])), L.Dense(2)],
        ),
        "frozen_sequential": (
            STEPS,
            lambda: [frozen(K.Sequential([L.BatchNormalization(), L.Dense(3)])), L.Dense(2)],
        ),
        "nested_normalization": (STEPS, lambda: [chain(K, STEPS, [L.Normalization()])]),
        "time_major": (STEPS, lambda: [L.SimpleRNN(2, time_major=True)]),
        "hard_sigmoid": (STEPS, lambda: [L.LSTM(2, recurrent_activation="hard_sigmoid")]),
        "hard_sigmoids": (
            STEPS,
            lambda: [
                L.Bidirectional(
                    L.GRU(2, recurrent_activation="hard_sigmoid", return_sequences=True)
                ),
                L.Dense(2, activation="hard_sigmoid"),
            ],
        ),
        "thawed": (
            STEPS,
            lambda: [thawed(chain(K, STEPS, [L.Dense(3), L.Dense(3)])), L.Dense(2)],
        ),
        "lambda": (STEPS, lambda: [L.Lambda(lambda x: x * 2)]),
        "locally_connected": (STEPS, lambda: [L.LocallyConnected1D(2, 2)]),
        "thresholded": (STEPS, lambda: [L.ThresholdedReLU(0.5)]),
        "lookup": ((4,), lambda: [L.IntegerLookup(vocabulary=[1, 2]), L.Embedding(3, 2)]),
        "encodings": ((4,), lambda: [L.Discretization([0.5, 1.5]), L.CategoryEncoding(3)]),
    }


def graph_cases(K):
    """For each case, a function from an input of the shape STEPS to the model's outputs."""
    L = K.layers

    def called_twice(x):
        inner = chain(K, STEPS, [L.Dense(3)])
        first = inner(x)
        second = inner(L.Dense(3)(x))
        return [first, second, L.Dense(2)(second)]

    def initial_state(x):
        _, *state = L.LSTM(2, recurrent_activation="sigmoid", return_state=True)(x)
        return L.LSTM(2, recurrent_activation="sigmoid")(x, initial_state=state)

    def both_ways(x):
        state = [L.Dense(2)(L.Flatten()(x)) for _ in range(2)]
        return L.Bidirectional(L.SimpleRNN(2))(x, initial_state=state)

    def merges(x):
        pair = [L.Dense(3)(x), L.Dense(3)(x)]
        kinds = (L.Add(), L.Subtract(), L.Multiply(), L.Average(), L.Maximum(), L.Concatenate())
        return [merge(pair) for merge in (*kinds, L.Dot(2))]

    def shared(x):
        layer = L.Dense(3)
        return chain(K, STEPS, [layer])(layer(x))

    def dictionary(x):
        parts = {"b": K.Input(STEPS), "a": K.Input(STEPS)}
        inner = K.Model(parts, L.Subtract()([parts["a"], parts["b"]]))
        return inner({"a": L.Dense(3)(x), "b": x})

    return {
        "dictionary": dictionary,
        "called_twice": called_twice,
        "initial_state": initial_state,
        "both_ways": both_ways,
        "merges": merges,
        "shared": shared,
        "multi_head": lambda x: L.MultiHeadAttention(2, 2)(x, L.Dense(3)(x)),
        "causal": lambda x: L.MultiHeadAttention(2, 2)(query=x, value=x, use_causal_mask=True),
        "attention": lambda x: L.AdditiveAttention()([L.Attention()([x, x]), x]),
        "not_training": lambda x: L.Dense(2)(chain(K, STEPS, [L.Dense(3)])(x, training=False)),
        "constant": lambda x: L.Add()([x, K.backend.constant(np.ones((1, *STEPS)))]),
        "operator": lambda x: L.Dense(2)(x) * 2.0,
    }


def compile_cases(K):
    """For each case, a function that gives the arguments of compile()."""
    optimizers = K.optimizers
    return {
        "short_names": lambda: {"optimizer": "sgd", "loss": "mse", "metrics": ["mae", "acc"]},
        "old_names": lambda: {
            "optimizer": "rmsprop",
            "loss": ["logcosh"],
            "metrics": ["mape", "mse"],
        },
        "divergence": lambda: {"optimizer": "adagrad", "loss": "kld", "weighted_metrics": ["mse"]},
        "classifier": lambda: {
            "optimizer": optimizers.RMSprop(0.25, centered=True, clipnorm=1.0),
            "loss": K.losses.BinaryCrossentropy(from_logits=True),
            "metrics": [K.metrics.AUC(from_logits=True), K.metrics.BinaryAccuracy()],
        },
        "functions": lambda: {
            "optimizer": "adam",
            "loss": K.losses.mean_squared_error,
            "metrics": [K.metrics.mae],
        },
        "objects": lambda: {
            "optimizer": optimizers.Adam(0.25),
            "loss": K.losses.MeanSquaredError(),
            "metrics": [K.metrics.MeanAbsoluteError(), K.metrics.RootMeanSquaredError()],
        },
        "schedule": lambda: {
            "optimizer": optimizers.SGD(optimizers.schedules.ExponentialDecay(0.1, 10, 0.5), 0.9),
            "loss": K.losses.Huber(),
        },
        "legacy_optimizer": lambda: {"optimizer": optimizers.legacy.Nadam(0.25), "loss": "mae"},
        "own_loss": lambda: {"optimizer": "adam", "loss": own_loss},
    }


def own_loss(wanted, found):
    return (wanted - found) ** 2


def frozen(model):
    model.trainable = False
    return model


def thawed(model):
    frozen(model).layers[-1].trainable = True
    return model


def chain(K, shape, layers, name=None):
    x = start = K.Input(shape)
    for layer in layers:
        x = layer(x)
    return K.Model(start, x, name=name)


def build(K, case):
    """A case's name may end in "-sequential"."""
    name, _, form = case.partition("-")
    if name in graph_cases(K):
        start = K.Input(STEPS)
        return K.Model(start, graph_cases(K)[name](start))
    if name in compile_cases(K):
        model = K.Sequential([K.layers.Dense(2, input_shape=(3,))])
        model.compile(**compile_cases(K)[name]())
        model.train_on_batch(np.ones((2, 3)), np.ones((2, 2)))
        return model
    shape, layers = layer_cases(K)[name]
    if form:
        return K.Sequential([K.layers.InputLayer(shape), *layers()])
    return chain(K, shape, layers())


def scramble(model):
    """Gives each vector values of its own, so that no two can be swapped unnoticed."""
    random = np.random.RandomState(0)
    model.set_weights(
        [
            random.uniform(0.5, 1, w.shape) if np.ndim(w) < 2 and w.dtype.kind == "f" else w
            for w in map(np.asarray, model.get_weights())
        ]
    )


def write(name, folder, file):
    """Saves a case in `folder`, as a `file` such as "depthwise.h5"."""
    model = build(package(name), os.path.splitext(file)[0])
    scramble(model)
    model.save(os.path.join(folder, file))


def outputs_of(model):
    """For a fixed input, in one flat array."""
    random = np.random.RandomState(1)
    inputs = [random.uniform(0, 3, (2, *x.shape[1:])).astype("float32") for x in model.inputs]
    outputs = model(inputs if len(inputs) > 1 else inputs[0], training=False)
    flat = importlib.import_module("tensorflow").nest.flatten(outputs)
    return np.concatenate([np.asarray(output, "float64").ravel() for output in flat])


def write_application(name, path, side):
    """Gives the outputs of the model that it saves."""
    make = getattr(package("tf_keras").applications, name)
    model = make(weights=None, include_top=False, input_shape=(side, side, 3))
    scramble(model)
    model.save(path)
    return outputs_of(model)


def predict(name, path, compile=True):
    return outputs_of(package(name).models.load_model(path, compile=compile))


def predict_after_saving(path, new_path):
    package("keras").models.load_model(path, compile=False).save(new_path)
    return predict("keras", new_path)


def learning_rate(name, path):
    return float(np.asarray(package(name).models.load_model(path).optimizer.learning_rate))
