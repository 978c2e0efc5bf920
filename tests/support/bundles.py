"""Writes tensor bundles in the forms that today's TensorFlow reads but does not write."""

import struct
from pathlib import Path

import numpy as np

DTYPES = {"float32": 1, "float64": 2, "int16": 5, "object": 7, "complex64": 8, "int64": 9}


def _crc_table():
    for crc in range(256):
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
        yield crc


CRC_TABLE = list(_crc_table())


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(number):
    more = varint(number >> 7) if number >> 7 else b""
    return bytes([number & 0x7F | (0x80 if more else 0)]) + more


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def snappy(data):
    """Snappy's form of `data` as one literal."""
    return varint(len(data)) + b"\xfc" + struct.pack("<I", len(data) - 1) + data


def table(rows, compress=False, rows_in_block=1):
    """A table of (key, value) pairs in the order given."""
    out = bytearray()

    def add_block(pairs):
        block, restarts = b"", []
        for key, value in pairs:
            restarts.append(len(block))
            block += b"\0" + varint(len(key)) + varint(len(value)) + key + value
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        stored = snappy(block) + b"\1" if compress else block + b"\0"
        handle = varint(len(out)) + varint(len(stored) - 1)
        out.extend(stored + struct.pack("<I", masked_crc(stored)))
        return handle

    blocks = [rows[at : at + rows_in_block] for at in range(0, len(rows), rows_in_block)]
    index = [(pairs[-1][0], add_block(pairs)) for pairs in blocks]
    footer = add_block([]) + add_block(index)
    return bytes(out) + footer.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")


def header(shards=1, big_endian=False):
    return field(1, shards) + field(2, int(big_endian)) + field(3, field(1, 1))


def entry(dtype, shape, offset=0, size=0, crc=0):
    dims = b"".join(field(2, field(1, dim)) for dim in shape)
    place = field(4, offset) + field(5, size) + b"\x35" + struct.pack("<I", crc)
    return field(1, DTYPES[dtype]) + field(2, dims) + place


def encode(array, order):
    """The stored bytes and their checksum."""
    if array.dtype != object:
        data = array.astype(array.dtype.newbyteorder(order)).tobytes()
        return data, masked_crc(data)
    lengths = np.array([len(item) for item in array.flat], order + "u4").tobytes()
    rest = struct.pack(order + "I", masked_crc(lengths)) + b"".join(array.flat)
    return b"".join(varint(len(item)) for item in array.flat) + rest, masked_crc(lengths + rest)


def write(prefix, arrays, big_endian=False, compress=False):
    rows, data = [(b"", header(big_endian=big_endian))], b""
    for key, array in sorted(arrays.items()):
        stored, crc = encode(array, ">" if big_endian else "<")
        rows.append(
            (key.encode(), entry(array.dtype.name, array.shape, len(data), len(stored), crc))
        )
        data += stored
    Path(f"{prefix}.index").write_bytes(table(rows, compress))
    Path(f"{prefix}.data-00000-of-00001").write_bytes(data)
    return prefix


def prefix_of(model):
    """The prefix of the one bundle in a folder."""
    (index,) = Path(model).rglob("*.index")
    return index.with_suffix("")
