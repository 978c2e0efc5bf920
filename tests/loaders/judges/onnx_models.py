"""ONNX, as the onnx package and onnxruntime find it."""

import glob
import hashlib
import os

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def file_of(path):
    return glob.glob(path + "/*.onnx")[0] if os.path.isdir(path) else path


def stored(nodes, graph):
    """Yields the name and the message of each initializer and Constant, in subgraphs too."""
    if graph:
        yield from ((tensor.name, tensor) for tensor in graph.initializer)
        yield from ((tensor.values.name, tensor) for tensor in graph.sparse_initializer)
    for node in nodes:
        for attribute in node.attribute:
            if node.op_type == "Constant" and attribute.HasField("t"):
                yield node.output[0], attribute.t
            if attribute.HasField("g"):
                yield from stored(attribute.g.node, attribute.g)


def values(tensor):
    if isinstance(tensor, onnx.TensorProto):
        return numpy_helper.to_array(tensor)
    given, indices = values(tensor.values), values(tensor.indices)
    dense = np.zeros(tensor.dims, given.dtype)
    dense[np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)] = given
    return dense


def digest(array):
    if array.dtype.kind in "OSUT":
        return None
    return hashlib.sha256(numpy_helper.from_array(array).raw_data).hexdigest()


def tensors(path):
    """[name, SHA-256] for each tensor. A name can come more than once."""
    model = onnx.load(file_of(path))
    found = list(stored(model.graph.node, model.graph))
    for function in model.functions:
        found += stored(function.node, None)
    return [[name, digest(values(tensor))] for name, tensor in found]


def hashes(path):
    return dict(tensors(path))


def check(path):
    onnx.checker.check_model(file_of(path))


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(file_of(path), options)


def outputs(path):
    """What onnxruntime makes of fixed inputs, with every flag false and then true."""
    loaded = session(path)
    results = []
    for flag in False, True:
        rng = np.random.default_rng(0)
        feed = {}
        for wanted in loaded.get_inputs():
            shape = [size if isinstance(size, int) else 2 for size in wanted.shape]
            is_flag = wanted.type == "tensor(bool)"
            feed[wanted.name] = np.full(shape, flag) if is_flag else rng.random(shape, "f4")
        results.append(loaded.run(None, feed))
    return results


def checked_outputs(path):
    check(path)
    return outputs(path)


def whole(path):
    return [checked_outputs(path), tensors(path)]


def names(path):
    graph = onnx.load(file_of(path), load_external_data=False).graph
    parts = {"inputs": graph.input, "outputs": graph.output, "nodes": graph.node}
    return {kind: [item.name for item in items] for kind, items in parts.items()}


def export_squeezenet(path, dynamo):
    import torch
    import torchvision

    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = torchvision.models.squeezenet1_1(num_classes=10).eval()
    torch.onnx.export(net, (torch.zeros(1, 3, 48, 48),), path, dynamo=dynamo, verbose=False)
