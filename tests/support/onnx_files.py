"""Writes ONNX files field by field, so that they can be odd or damaged."""

import numpy as np

from .bundles import field

FLOAT, INT32, INT64, STRING, BOOL = 1, 6, 7, 8, 9


def text(number, value):
    return field(number, value.encode())


def each(number, messages):
    return b"".join(field(number, message) for message in messages)


def tensor(name, shape, payload, kind=FLOAT):
    """`payload` is whole fields."""
    return each(1, shape) + field(2, kind) + text(8, name) + payload


def weight(name, value, size=4):
    return tensor(name, [size], field(9, np.full(size, value, "f4").tobytes()))


def external(name, size=4, **place):
    pairs = [text(1, key) + text(2, str(value)) for key, value in place.items()]
    return tensor(name, [size], each(13, pairs) + field(14, 1))


def info(name, shape=(4,), kind=FLOAT):
    dims = each(1, [field(1, size) for size in shape])
    return text(1, name) + field(2, field(1, field(1, kind) + field(2, dims)))


def node(op_type, inputs, outputs, name="", more=b"", **graphs):
    names = [text(1, value) for value in inputs] + [text(2, value) for value in outputs]
    attributes = [text(1, key) + field(6, inner) + field(20, 5) for key, inner in graphs.items()]
    return b"".join(names) + text(3, name) + text(4, op_type) + each(5, attributes) + more


def constant(output, value):
    attribute = text(1, "value") + field(5, value) + field(20, 4)
    return node("Constant", [], [output], more=field(5, attribute))


def graph(nodes=(), weights=(), inputs=(), outputs=(), more=b""):
    parts = each(1, nodes), text(2, "net"), each(5, weights), each(11, inputs), each(12, outputs)
    return b"".join(parts) + more


def adder(weights, used="w", size=4, nodes=(), inputs=(), more=b""):
    """A graph in which y is x plus the value `used`."""
    nodes = [*nodes, node("Add", ["x", used], ["y"])]
    return graph(nodes, weights, [info("x", [size]), *inputs], [info("y", [size])], more)


def write(path, main, ir_version=10, more=b""):
    opset = field(8, text(1, "") + field(2, 21 if ir_version > 3 else 8))
    path.write_bytes(field(1, ir_version) + field(7, main) + opset + more)
    return path
