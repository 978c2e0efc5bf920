"""TensorFlow's interpreter, and its classes for the schema, judge TFLite models."""

import hashlib
import mmap

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils


def stored(path):
    """[name, SHA-256 or None for strings] of each tensor that has values."""
    with open(path, "rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    model = schema.Model.GetRootAs(content)
    found = []
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            buffer = model.Buffers(tensor.Buffer())
            if buffer.Offset() > 1:
                data = content[buffer.Offset() : buffer.Offset() + buffer.Size()]
            else:
                data = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else b""
            if data:
                is_text = tensor.Type() == schema.TensorType.STRING
                digest = None if is_text else hashlib.sha256(data).hexdigest()
                found.append([(tensor.Name() or b"").decode(), digest])
    return found


def hashes(path):
    return dict(stored(path))


def interpreter(path, verify=True):
    """Only model_content= verifies the flatbuffer. model_path= maps a file of any size."""
    if verify:
        with open(path, "rb") as file:
            return tf.lite.Interpreter(model_content=file.read())
    return tf.lite.Interpreter(model_path=path)


def outputs(path, verify=True):
    """What each signature gives for fixed inputs."""
    model = interpreter(path, verify)
    found = {}
    for key in model.get_signature_list():
        runner = model.get_signature_runner(key)
        inputs = {
            name: (np.arange(np.prod(about["shape"])) % 3 + 1)
            .reshape(about["shape"])
            .astype(about["dtype"])
            for name, about in runner.get_input_details().items()
        }
        found[key] = {name: repr(value.tolist()) for name, value in runner(**inputs).items()}
    assert found
    return found


def whole(path):
    names = [about["name"] for about in interpreter(path).get_tensor_details()]
    return [names, stored(path), outputs(path)]


def scales(path):
    """{name: [scales, zero points, axis]} of the quantised tensors."""
    found = {}
    for about in interpreter(path).get_tensor_details():
        parameters = about["quantization_parameters"]
        if len(parameters["scales"]):
            keys = ("scales", "zero_points", "quantized_dimension")
            found[about["name"]] = [parameters[key] for key in keys]
    return found


def change_tensor(source, target, name, shape=None, scale=None, twin=None):
    """Writes the model with one tensor changed, or with a changed `twin` on the same buffer."""
    model = flatbuffer_utils.read_model(source)
    tensors = model.subgraphs[0].tensors
    (tensor,) = (tensor for tensor in tensors if tensor.name == name.encode())
    if twin:
        tensors.append(schema.TensorT())
        vars(tensors[-1]).update(vars(tensor), name=twin)
        tensor = tensors[-1]
    if shape:
        tensor.shape = shape
    if scale:
        tensor.quantization.scale = [scale] * len(tensor.quantization.scale)
    flatbuffer_utils.write_model(model, target)


def move_last_buffer(path, offset):
    """Leaves a hole before the last of the values that follow the flatbuffer."""
    with open(path, "r+b") as file:
        content = file.read()
        model = schema.Model.GetRootAs(content)
        last = max(map(model.Buffers, range(model.BuffersLength())), key=schema.Buffer.Offset)
        file.seek(last._tab.Pos + last._tab.Offset(6))
        file.write(offset.to_bytes(8, "little"))
        file.seek(offset)
        file.write(content[last.Offset() : last.Offset() + last.Size()])
