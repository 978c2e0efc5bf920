"""What people do today, in Python. usage: peers.py FUNCTION ARGUMENT..."""

import importlib
import os
import sys


def datasets(path):
    import h5py

    with h5py.File(path, "r") as file:
        found = []
        file.visititems(lambda _, item: found.append(item))
        yield from (item for item in found if isinstance(item, h5py.Dataset))


def read_all(path):
    for dataset in datasets(path):
        dataset[()]


def print_figures(values):
    """The figures of /.modelfs/stats, but for the hash."""
    import numpy as np

    is_finite = np.isfinite(values)
    finite = values if is_finite.all() else values[is_finite]
    nan = np.count_nonzero(np.isnan(values))
    print(
        *(finite.min(), finite.max(), finite.mean(dtype="f8"), finite.std(dtype="f8")),
        *(np.count_nonzero(values == 0), nan, values.size - finite.size - nan),
    )


def statistics(path):
    for dataset in datasets(path):
        print_figures(dataset[()])


def summary(first, second):
    """The figures of diff --summary, for models with one tensor to a folder."""
    import numpy as np
    from safetensors import safe_open

    with safe_open(first, "np") as old, safe_open(second, "np") as new:
        for key in old.offset_keys():
            a, b = (file.get_tensor(key).ravel().astype("f8") for file in (old, new))
            length_a, length_b = np.linalg.norm(a), np.linalg.norm(b)
            print(np.linalg.norm(b - a) / length_a, a @ b / (length_a * length_b), (a != b).any())


def save_onnx(path, count, width):
    import numpy as np
    import onnx
    from onnx import helper

    rng, shape = np.random.default_rng(0), (int(width), int(width))
    names = [f"layer_{number}.kernel" for number in range(int(count))]
    weights = [onnx.numpy_helper.from_array(rng.standard_normal(shape, "f4"), n) for n in names]
    nodes = [helper.make_node("MatMul", [f"x{i}", n], [f"x{i + 1}"]) for i, n in enumerate(names)]
    ends = ([helper.make_tensor_value_info(f"x{i}", 1, shape[:1])] for i in (0, len(names)))
    onnx.save(helper.make_model(helper.make_graph(nodes, "net", *ends, weights)), path)


def list_onnx(path):
    import onnx

    print(*(tensor.name for tensor in onnx.load(path).graph.initializer), sep="\n")


def list_gguf(path):
    import gguf

    print(*(tensor.name for tensor in gguf.GGUFReader(path).tensors), sep="\n")


def gguf_statistics(path):
    import gguf

    for tensor in gguf.GGUFReader(path).tensors:
        print_figures(gguf.dequantize(tensor.data, tensor.tensor_type))


def save_state_dict(path, count, width):
    import torch

    layers = {
        f"layer_{n}": torch.nn.Linear(int(width), int(width), False) for n in range(int(count))
    }
    torch.save(torch.nn.ModuleDict(layers).state_dict(), path)


def list_state_dict(path):
    import torch

    print(*torch.load(path, mmap=True), sep="\n")


def rename_state_dict(path):
    import torch

    renamed = {key.replace("layer_", "block_"): value for key, value in torch.load(path).items()}
    with open(path, "wb") as file:
        torch.save(renamed, file)
        file.flush()
        os.fsync(file.fileno())


def list_variables(path):
    import tensorflow as tf

    print(tf.train.list_variables(f"{path}/variables/variables"))


def network(count, width, package="tf_keras"):
    keras = importlib.import_module(package)
    layers = (
        keras.layers.Dense(int(width), use_bias=False, name=f"layer_{number}")
        for number in range(int(count))
    )
    return keras.Sequential([keras.Input((int(width),)), *layers])


def save_h5(path, count, width):
    network(count, width).save(path, save_format="h5")


def save_keras(path, count, width):
    network(count, width, "keras").save(path)


def save_model(path, count, width):
    network(count, width).save(path, save_format="tf")


def save_checkpoint(path, count, width):
    network(count, width).save_weights(f"{path}/ckpt")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
