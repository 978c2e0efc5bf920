"""One network with every built-in layer that has weights, in each way that changes them."""

import inspect

import keras

from .keras_native import IS_KERAS3, layers, randomize

VECTOR, SERIES, IMAGE, VOLUME, FILM = (4,), (3, 4), (3, 3, 2), (3, 3, 3, 2), (2, 3, 3, 3, 2)


def convolutions():
    for rank, shape in enumerate((SERIES, IMAGE, VOLUME), 1):
        for pattern in ("Conv{}D", "Conv{}DTranspose", "SeparableConv{}D", "LocallyConnected{}D"):
            if hasattr(layers, pattern.format(rank)):
                yield getattr(layers, pattern.format(rank))(2, 2), shape
    yield layers.Conv2D(2, 2, use_bias=False), IMAGE
    yield layers.DepthwiseConv1D(2), SERIES
    yield layers.DepthwiseConv2D(2, use_bias=False), IMAGE
    yield layers.ConvLSTM1D(1, 2), IMAGE
    yield layers.ConvLSTM2D(1, 2), VOLUME
    yield layers.ConvLSTM3D(1, 2), FILM


def normalizations():
    for kind in (layers.BatchNormalization, layers.LayerNormalization):
        yield kind(), VECTOR
        yield kind(center=False), VECTOR
        yield kind(scale=False), VECTOR
    yield layers.BatchNormalization(center=False, scale=False), VECTOR
    yield layers.BatchNormalization(renorm=True), VECTOR
    yield layers.BatchNormalization(trainable=False), VECTOR
    yield layers.GroupNormalization(2), VECTOR
    yield layers.Normalization(), VECTOR
    yield layers.SpectralNormalization(layers.Dense(2)), VECTOR


def recurrences():
    for kind in (layers.LSTM, layers.GRU, layers.SimpleRNN):
        yield kind(2), SERIES
    yield layers.GRU(2, use_bias=False), SERIES
    yield layers.RNN(layers.SimpleRNNCell(2, name="own_cell")), SERIES
    yield layers.RNN([layers.LSTMCell(2), layers.GRUCell(2), layers.LSTMCell(2)]), SERIES
    yield layers.Bidirectional(layers.LSTM(2)), SERIES
    backward = layers.GRU(2, go_backwards=True)
    yield layers.Bidirectional(layers.SimpleRNN(2), backward_layer=backward), SERIES
    yield layers.TimeDistributed(layers.Dense(2)), SERIES
    yield layers.TimeDistributed(layers.Flatten()), IMAGE
    yield layers.TimeDistributed(layers.LSTM(2)), IMAGE
    inner = keras.Sequential([keras.Input(VECTOR), layers.Dense(2), layers.Dense(2)])
    yield layers.TimeDistributed(inner), SERIES


def others():
    yield layers.Dense(2), VECTOR
    yield layers.Dense(2, use_bias=False), VECTOR
    yield layers.EinsumDense("ab,bc->ac", 2), VECTOR
    yield layers.EinsumDense("ab,bc->ac", 2, bias_axes="c"), VECTOR
    yield layers.Embedding(3, 2), VECTOR
    yield layers.PReLU(), VECTOR
    yield layers.MultiHeadAttention(2, 2), SERIES
    yield layers.MultiHeadAttention(2, 2, use_bias=False), SERIES
    yield layers.AdditiveAttention(), SERIES
    yield layers.Attention(use_scale=True), SERIES
    yield layers.Attention(score_mode="concat"), SERIES
    yield layers.Attention(use_scale=True, score_mode="concat"), SERIES


def keras2_only():
    yield layers.experimental.RandomFourierFeatures(2), VECTOR
    yield layers.Discretization(num_bins=2), VECTOR


def keras3_only():
    yield layers.RMSNormalization(), VECTOR
    yield layers.LayerNormalization(rms_scaling=True), VECTOR
    yield layers.GroupQueryAttention(2, 2, 1), SERIES
    yield layers.MultiHeadAttention(2, 2, use_gate=True), SERIES
    yield layers.ReversibleEmbedding(3, 2, tie_weights=False), VECTOR
    yield layers.Pipeline([layers.Dense(2), layers.Dense(2)]), VECTOR
    yield layers.Dense(2, activation=layers.PReLU()), VECTOR
    for mode in ("log", "real", "imag"):
        yield layers.STFTSpectrogram(mode, 2, 1, 2, window=None), SERIES
    for mode in ("int8", "int4", "float8"):
        yield layers.Dense(2, dtype=f"{mode}_from_float32"), VECTOR
    yield layers.Embedding(3, 2, dtype="int8_from_float32"), VECTOR


def call(layer, x):
    if isinstance(layer, (layers.Attention, layers.AdditiveAttention)):
        return layer([x, x])
    return layer(x, x) if "Attention" in type(layer).__name__ else layer(x)


def makes_weights(kind):
    own = [base for base in kind.__mro__ if issubclass(base, layers.Layer)]
    return any("self.add_weight(" in inspect.getsource(base) for base in own[:-1])


def save_all(*paths):
    """Saves the network to each path, and gives the classes with weights that it lacks."""
    keras.backend.clear_session()
    groups = [convolutions, normalizations, recurrences, others]
    inputs = {shape: keras.Input(shape) for shape in (VECTOR, SERIES, IMAGE, VOLUME, FILM)}
    results = [
        call(layer, inputs[shape])
        for group in [*groups, keras3_only if IS_KERAS3 else keras2_only]
        for layer, shape in group()
    ]
    model = randomize(keras.Model(list(inputs.values()), results))
    for path in paths:
        (model.save_weights if path.endswith(".weights.h5") else model.save)(path)
    used = {type(layer) for layer in model._flatten_layers()}
    kinds = {kind for kind in vars(layers).values() if inspect.isclass(kind)}
    return sorted(
        kind.__name__
        for kind in kinds - used
        if issubclass(kind, layers.Layer) and makes_weights(kind)
    )
