"""Writes PyTorch files without PyTorch, opcode by opcode."""

import struct
import zipfile

import numpy

ORDERED_DICT = b"ccollections\nOrderedDict\n"


def text(value):
    return b"X" + struct.pack("<I", len(value.encode())) + value.encode()


def number(value):
    return b"\x8a\x08" + struct.pack("<q", value)


def numbers(values):
    return b"(" + b"".join(map(number, values)) + b"t"


def tensor(key="0", shape=(2,), strides=(1,), offset=0):
    """A float32 view of the storage `key`."""
    count = int(numpy.prod(shape[:8]))
    storage = text("storage") + b"ctorch\nFloatStorage\n" + text(key) + text("cpu") + number(count)
    layout = number(offset) + numbers(shape) + numbers(strides)
    hooks = b"\x89" + ORDERED_DICT + b")R"
    return b"ctorch._utils\n_rebuild_tensor_v2\n((" + storage + b"tQ" + layout + hooks + b"tR"


def table(items):
    return b"}(" + b"".join(text(key) + value for key, value in items.items()) + b"u"


def write(path, opcodes, storages=None, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("m/data.pkl", b"\x80\2" + opcodes + b".")
        for key, content in (storages or {"0": bytes(8)}).items():
            archive.writestr(f"m/data/{key}", content)
        archive.writestr("m/version", "3\n")
    return path
