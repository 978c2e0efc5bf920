"""The rows that compare a model of many small tensors with one of a tenth as many."""

import numpy as np

from support import gguf_files, onnx_files, pickles, tflite_files

FEW, MANY = 20_000, 200_000


def write_gguf(path, keys):
    gguf_files.write(path, [gguf_files.Tensor(key) for key in keys])


def write_pytorch(path, keys):
    tensors = {key: pickles.tensor(str(number)) for number, key in enumerate(keys)}
    pickles.write(path, pickles.table(tensors), {str(n): bytes(8) for n in range(len(keys))})


def write_npz(path, keys):
    np.savez(path, **dict.fromkeys(keys, np.zeros(4, "f4")))


def write_onnx(path, keys):
    """A chain in which each node adds one tensor."""
    nodes = [onnx_files.node("Add", [f"v{n}", key], [f"v{n + 1}"]) for n, key in enumerate(keys)]
    weights = [onnx_files.weight(key, 1) for key in keys]
    ends = [onnx_files.info("v0")], [onnx_files.info(f"v{len(keys)}")]
    onnx_files.write(path, onnx_files.graph(nodes, weights, *ends))


def write_tflite(path, keys):
    tflite_files.write(path, [key.replace(".", "/") for key in keys])


FORMATS = {
    "GGUF": ("gguf", write_gguf),
    "PyTorch": ("pt", write_pytorch),
    ".npz": ("npz", write_npz),
    "ONNX": ("onnx", write_onnx),
    "TFLite": ("tflite", write_tflite),
}


def maker(write, count):
    return lambda path: write(path, [f"g{n // 1000}.t{n}" for n in range(count)])


MAKERS = {
    f"{count}.{suffix}": maker(write, count)
    for suffix, write in FORMATS.values()
    for count in (FEW, MANY)
}
