"""Writes safetensors files byte by byte, also those that the reference library would not."""

import json
import struct

CODES = {"f": "F", "i": "I", "u": "U", "c": "C"}


def write_raw(path, header, data=b""):
    """header is text or bytes. data is bytes, or the size of a hole."""
    header = header if isinstance(header, bytes) else header.encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        if isinstance(data, int):
            file.truncate(file.tell() + data)
        else:
            file.write(data)
    return path


def member(key, begin, end, dtype="U8", shape=None):
    """One tensor's part of a header."""
    shape = [end - begin] if shape is None else shape
    info = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    return f"{json.dumps(key)}:{json.dumps(info, separators=(',', ':'))}"


def header_of(*members):
    text = "{" + ",".join(members) + "}"
    return text + " " * (-len(text) % 8)


def write(path, arrays, metadata=None):
    """arrays is {key: NumPy array}, or a list of such pairs, in which keys may repeat."""
    members = [f'"__metadata__":{json.dumps(metadata)}'] if metadata else []
    data = bytearray()
    for key, array in arrays.items() if isinstance(arrays, dict) else arrays:
        dtype = f"{CODES[array.dtype.kind]}{8 * array.itemsize}"
        members.append(member(key, len(data), len(data) + array.nbytes, dtype, array.shape))
        data += array.tobytes()
    return write_raw(path, header_of(*members), bytes(data))


def write_index(folder, weight_map, **metadata):
    path = folder / "model.safetensors.index.json"
    path.write_text(json.dumps({"metadata": metadata, "weight_map": weight_map}, indent=2))
    return path


def read_header(path):
    """The header, and the offset at which the data starts."""
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        return json.loads(file.read(length)), 8 + length
