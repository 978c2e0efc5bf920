"""Writes GGUF files by hand, so that they can break the rules."""

import struct
from dataclasses import dataclass

U8, U16, U32, I32, F32, BOOL, STRING, ARRAY = 0, 2, 4, 5, 6, 7, 8, 9
CODES = {U8: "B", U16: "H", U32: "I", I32: "i", F32: "f", BOOL: "B"}
ARCHITECTURE = ("general.architecture", STRING, "none")

# The code of each block type that ggml decodes, with the elements and the bytes in a block.
BLOCK_TYPES = {
    "q4_0": (2, 32, 18),
    "q4_1": (3, 32, 20),
    "q5_0": (6, 32, 22),
    "q5_1": (7, 32, 24),
    "q8_0": (8, 32, 34),
    "q2_k": (10, 256, 84),
    "q3_k": (11, 256, 110),
    "q4_k": (12, 256, 144),
    "q5_k": (13, 256, 176),
    "q6_k": (14, 256, 210),
    "q8_k": (15, 256, 292),
    "iq4_nl": (20, 32, 18),
    "iq4_xs": (23, 256, 136),
    "tq1_0": (34, 256, 54),
    "tq2_0": (35, 256, 66),
    "mxfp4": (39, 32, 17),
    "nvfp4": (40, 64, 36),
    "q1_0": (41, 128, 18),
}


@dataclass
class Tensor:
    name: str
    data: bytes = bytes(range(32))
    shape: tuple = (8,)
    code: int = 0
    gap: int = 0  # unused bytes before it


@dataclass
class Encoder:
    order: str = "<"
    version: int = 3

    def pack(self, codes, *values):
        """N stands for a count, a length or a dimension."""
        return struct.pack(self.order + codes.replace("N", "QI"[self.version == 1]), *values)

    def value(self, kind, value):
        """An array is (the items' type, the items). Bytes are taken as they are stored."""
        if kind == STRING:
            text = value if isinstance(value, bytes) else value.encode()
            return self.pack("N", len(text)) + text
        if isinstance(value, bytes):
            return value
        if kind == ARRAY:
            kind, items = value
            return self.pack("IN", kind, len(items)) + b"".join(self.value(kind, x) for x in items)
        return self.pack(CODES[kind], value)

    def pair(self, key, kind, value):
        return self.value(STRING, key) + self.pack("I", kind) + self.value(kind, value)

    def start(self, tensors, keys):
        return b"GGUF" + self.pack("INN", self.version, tensors, keys)


def padded(content):
    return content + bytes(-len(content) % 32)


def write(path, tensors, pairs=(ARCHITECTURE,), **encoding):
    encoder = Encoder(**encoding)
    header = bytearray(encoder.start(len(tensors), len(pairs)))
    header += b"".join(encoder.pair(*pair) for pair in pairs)
    offset = 0
    for tensor in tensors:
        rank = len(tensor.shape)
        offset += tensor.gap
        header += encoder.value(STRING, tensor.name)
        header += encoder.pack(f"I{rank}NIQ", rank, *tensor.shape[::-1], tensor.code, offset)
        offset += len(tensor.data) + -len(tensor.data) % 32
    with path.open("wb") as file:
        file.write(padded(header))
        file.writelines(bytes(tensor.gap) + padded(tensor.data) for tensor in tensors)
    return path
