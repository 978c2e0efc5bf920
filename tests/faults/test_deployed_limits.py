"""An ONNX or TFLite model past a limit is refused by name, within the cap of test_limits.py."""

import struct

import pytest

from support import onnx_files
from support.bundles import field
from support.onnx_files import adder, graph, node, tensor, weight
from support.settings import LONG

from .test_limits import capped  # noqa: F401


def nested_graphs(depth):
    inner = graph()
    for _ in range(depth):
        inner = graph([node("If", ["x"], ["y"], then_branch=inner)])
    return inner


ONNX = {
    "nesting": (lambda: nested_graphs(2000), "32"),
    "rank": (lambda: adder([tensor("w", [1] * 33, field(9, bytes(4)))]), "32"),
    "components": (lambda: adder([weight("a." * 256 + "a", 1)]), "the limit is 256"),
}
TFLITE = {
    "components": ((1, 1, b"a/" * 256 + b"a"), "the limit is 256"),
    "names": ((1000, 1000, b"a;" + b"a" * 2**20), "the limit of 200000000 bytes"),
}
if LONG:  # a sanitizer would take these close to the cap
    ONNX["names"] = (lambda: graph([field(1, b"a") * 20_000_000]), "512 MiB")
    TFLITE["tensors"] = ((100_000, 100_000, b"a"), "1000000")


@pytest.mark.parametrize("limit", ONNX)
def test_onnx(capped, tmp_path, limit):  # noqa: F811
    make, message = ONNX[limit]
    status, output = capped("check", onnx_files.write(tmp_path / "m.onnx", make()))
    assert message in output
    assert status == 2


def repeating_tflite(path, subgraphs, tensors, name):
    """Pointers can share their target: every subgraph is one table, and so is every tensor."""
    out = bytearray(b"\0\0\0\0TFL3")

    def point(at):
        struct.pack_into("<I", out, at, len(out) - at)

    def table(pointers, slots):
        """Each slot has four bytes, which start as 1. Gives where they are."""
        vtable = len(out)
        places = [4 + 4 * slots.index(slot) if slot in slots else 0 for slot in range(6)]
        out.extend(struct.pack("<8H", 16, 4 + 4 * len(slots), *places))
        for at in pointers:
            point(at)
        out.extend(struct.pack("<i", len(out) - vtable) + b"\1\0\0\0" * len(slots))
        return range(len(out) - 4 * len(slots), len(out), 4)

    def vector(pointer, count, content=None):
        point(pointer)
        out.extend(struct.pack("<I", count) + (content or bytes(4 * count)))
        return range(len(out) - 4 * count, len(out), 4)

    all_subgraphs, all_buffers = table([0], [2, 4])
    (values,) = table(vector(all_buffers, 2), [0])
    vector(values, 4, bytes(4))
    (all_tensors,) = table(vector(all_subgraphs, subgraphs), [0])
    _, name_field = table(vector(all_tensors, tensors), [2, 3])
    vector(name_field, len(name), name + b"\0")
    path.write_bytes(out)
    return path


@pytest.mark.parametrize("limit", TFLITE)
def test_tflite(capped, tmp_path, limit):  # noqa: F811
    sizes, message = TFLITE[limit]
    status, output = capped("check", repeating_tflite(tmp_path / "m.tflite", *sizes))
    assert message in output
    assert status == 2
