"""usage: seeds.py FOLDER. Makes FOLDER/TARGET/* from the fixtures, with every checksum 0."""

import io
import itertools
import json
import re
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
OBJECT_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"
FOOTER_SIZE = 48
ENTRY_SHARD, ENTRY_OFFSET, ENTRY_SIZE, ENTRY_CHECKSUM = 3, 4, 5, 6


def fixtures(pattern):
    return sorted(FIXTURES.glob(f"*/models/{pattern}"))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def field(number, value):
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message):
    """Each field's number, its value if it is a varint, and all its bytes."""
    stream = io.BytesIO(message)
    while (start := stream.tell()) < len(message):
        tag = read_varint(stream)
        value = read_varint(stream) if tag & 7 in (0, 2) else None
        stream.read({0: 0, 1: 8, 2: value, 5: 4}[tag & 7])
        yield tag >> 3, value, message[start : stream.tell()]


def read_handle(stream):
    offset = read_varint(stream)
    return slice(offset, offset + read_varint(stream))


def block_rows(block):
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    stream, key = io.BytesIO(block), b""
    while stream.tell() < end:
        shared, rest, size = (read_varint(stream) for _ in range(3))
        key = key[:shared] + stream.read(rest)
        yield key, stream.read(size)


def blocks(table):
    """Where a table's blocks are: the meta block, the index, then those with the rows."""
    footer = io.BytesIO(table[-FOOTER_SIZE:])
    meta, index = read_handle(footer), read_handle(footer)
    return [meta, index, *(read_handle(io.BytesIO(row[1])) for row in block_rows(table[index]))]


def table_rows(table):
    return [row for block in blocks(table)[2:] for row in block_rows(table[block])]


def table_seeds():
    for path in fixtures("**/*.index") + fixtures("*v1_format/model-288"):
        table = bytearray(path.read_bytes())
        for block in blocks(table):
            table[block.stop + 1 : block.stop + 5] = bytes(4)
        yield table
    # One block of Snappy, as a single literal.
    rows = b"\0\1\1kv" + struct.pack("<II", 0, 1)
    packed = varint(len(rows)) + bytes([len(rows) - 1 << 2]) + rows
    index = b"\0\1\2k\0" + varint(len(packed)) + struct.pack("<II", 0, 1)
    handles = bytes([0, 0, len(packed) + 5, len(index)]).ljust(FOOTER_SIZE - 8, b"\0")
    yield packed + b"\1\0\0\0\0" + index + bytes(5) + handles + table[-8:]


def index_row(key, entry, shards):
    """A Row of unpack.c. The object graph is taken out of its shard, so that it can grow."""
    numbers = {number: value for number, value, _ in fields(entry)}
    dropped, string = {ENTRY_CHECKSUM}, b""
    if key == OBJECT_GRAPH and numbers.get(ENTRY_SHARD, 0) == len(shards) - 1:
        stream = io.BytesIO(shards[-1].read_bytes()[numbers.get(ENTRY_OFFSET, 0) :])
        size = read_varint(stream)
        string = field(3, stream.read(4 + size)[4:])
        dropped |= {ENTRY_OFFSET, ENTRY_SIZE}
    kept = b"".join(whole for number, _, whole in fields(entry) if number not in dropped)
    return field(3, field(1, key) + field(2, kept) + string)


def file_fields(path):
    content = path.read_bytes()
    if path.suffix == ".index":
        shards = sorted(path.parent.glob(f"{path.stem}.data-*"))
        return b"".join(index_row(*row, shards) for row in table_rows(content))
    if path.name == "model-288":
        return b"".join(field(3, field(1, k) + field(2, v)) for k, v in table_rows(content))
    if path.suffix == ".safetensors":
        end = 8 + int.from_bytes(content[:8], "little")
        return field(4, content[8:end]) + field(2, content[end:])
    return field(2, content)


def pack(folder, paths):
    """A Model of unpack.c. The first file is the one to open, and shards precede their index."""
    first = re.compile(r"saved_model\.pb.*|checkpoint|.*\.index\.json")
    return b"".join(
        field(1, field(1, bytes(path.relative_to(folder))) + file_fields(path))
        for path in sorted(paths, key=lambda path: (not first.fullmatch(path.name), path))
        if path.is_file()
    )


def bundle_seeds():
    for folder in fixtures("*ckpt*"):
        yield pack(folder, [path for path in folder.iterdir() if path.suffix != ".meta"])
    for folder in fixtures("*/variables"):
        yield pack(folder, folder.iterdir())


def graph_seeds():
    for path in fixtures("*/saved_model.pb*") + fixtures("*/*.meta"):
        yield pack(path.parent, path.parent.rglob("*"))


def safetensors_seeds():
    for path in fixtures("*.safetensors"):
        yield pack(path.parent, [path])
        yield field(1, field(1, b"raw.safetensors") + field(2, path.read_bytes()))
    for path in fixtures("*/*.safetensors.index.json"):
        yield pack(path.parent, path.parent.iterdir())


def gguf_seeds():
    for path in fixtures("*.gguf"):
        if path.stat().st_size < 50_000:
            yield pack(path.parent, [path])
    for folder in fixtures("llama_split"):
        yield pack(folder, folder.iterdir())


def keras_seeds():
    for path in fixtures("*.keras"):
        with zipfile.ZipFile(path) as archive:
            yield archive.read("config.json")
    for path in fixtures("*.h5"):
        with h5py.File(path) as file:
            texts = [file.attrs.get(name) for name in ("model_config", "training_config")]
        config, settings = (text.encode() if isinstance(text, str) else text for text in texts)
        if config:
            yield config
            yield config + b"\0" + (settings or config)


def json_seeds():
    yield from itertools.islice(keras_seeds(), 3)
    yield from (path.read_bytes() for path in fixtures("**/*.json"))
    yield rb'[NaN, -Infinity, -0.1e+5, 9223372036854775807, "\ud83d\ude00\u0000\n", {"a":1,"a":2}]'
    yield b'{"a": [1, {"b": null}], "c": true}\0' + json.dumps({"c": False, "a": [1]}).encode()


def zip_seeds():
    """The fixtures' members, cut short, in each way that Python packs them."""
    for path, method in itertools.product(
        fixtures("k3_[as]*.keras"), (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    ):
        packed = io.BytesIO()
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(packed, "w", method) as archive:
            for number, name in enumerate(source.namelist()):
                with archive.open(name, "w", force_zip64=number == 1) as member:
                    member.write(source.read(name)[:100])
        yield without_crcs(packed.getvalue())
    yield without_crcs(fixtures("k3_func_deflated.keras")[0].read_bytes())


def without_crcs(packed):
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for member in archive.infolist():
            packed = packed.replace(struct.pack("<I", member.CRC), bytes(4))
    return packed


def npy_seeds():
    shapes = itertools.cycle([(), (0, 2), (3,), (2, 3), (2, 1, 3)])
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    for dtype, order in itertools.product(["?", "i1", ">u2", "<i8", "f2", ">f4", "f8", "c8"], "CF"):
        out = io.BytesIO()
        array = numpy.ones(next(shapes), dtype, order)
        numpy.lib.format.write_array(out, array, next(versions))
        yield out.getvalue()


def single_file(name, content):
    is_zip = content.startswith(b"PK")
    return field(
        1, field(1, name.encode()) + field(2, without_crcs(content) if is_zip else content)
    )


def npz_seeds():
    yield from (single_file(path.name, path.read_bytes()) for path in fixtures("*.npz"))


def onnx_seeds():
    yield from (single_file(path.name, path.read_bytes()) for path in fixtures("*.onnx"))
    for folder in fixtures("onnx_*"):
        paths = sorted(folder.iterdir(), key=lambda path: path.suffix != ".onnx")
        yield b"".join(single_file(path.name, path.read_bytes()) for path in paths)


def tflite_seeds():
    yield from (single_file(path.name, path.read_bytes()) for path in fixtures("*.tflite"))


def pickle_seeds():
    for path in filter(zipfile.is_zipfile, fixtures("*.pt")):
        with zipfile.ZipFile(path) as archive:
            yield archive.read(archive.namelist()[0].partition("/")[0] + "/data.pkl")


def pytorch_seeds():
    yield from (single_file(path.name, path.read_bytes()) for path in fixtures("*.pt"))
    for index in fixtures("*/pytorch_model.bin.index.json"):
        paths = [index, *sorted(index.parent.glob("*.bin"))]
        yield b"".join(single_file(path.name, path.read_bytes()) for path in paths)


def path_seeds():
    yield from [b"dense/kernel:0", b"a.b..c", b"w~2", b"w~12@", b"..", b".modelfs", b".shapes"]
    yield from [b"%", b"%2F%00%7e", b"\x1b[0m\xff\0\xc2\x9b", "é".encode() * 130, b"%" * 90]


def intent_seeds():
    """Notes for the files that intent.c lays out."""
    states = {1: ("3 0 0", "5 0 0"), 2: ("3 0f3ca07a8cc8bf40", "5 2cbe67bc960e4ecb")}
    for version, (old, new) in states.items():
        start = f"modelfs intent {version}\nreplace first {old} {new}\n"
        for last in ["sub/second", "bystander", "..%2Foutside"]:
            for step in [f"replace {last} {old} {new}", f"remove {last} {old} 0"]:
                yield f"{start}{step}\nend\n".encode()


def worker_seeds():
    """A root with one dataset, for each kind of storage. The numbers are those of protocol.h."""
    describe, texts, render, locate, read_chunk, read_values, read_strings = range(7)
    header = (FIXTURES.parents[1] / "include/modelfs/model/dtype.h").read_text()
    dtype = re.findall(r"^    MFS_DTYPE_(\w+),", header, re.MULTILINE).index

    def reply(request, address, *parts):
        records = b"".join(
            varint(part) if isinstance(part, int) else varint(len(part)) + part + b"\0"
            for part in parts
        )
        return struct.pack("<BBH", request, address, len(records)) + records

    values = bytes(range(24))
    packed = zlib.compress(values)
    floats = (dtype("FLOAT32"), 4, 4, 3, 2, 3)  # byte-swapped, and of the shape [2,3]
    for storage in [
        (*floats, 0, 4),
        (*floats, 1),
        (*floats, 2, 2, 3, 2, 2, 1),
        (*floats, 2, 1, 2, 0),
        (*floats, 3, 2, 3),
        (dtype("STRING"), 16, 0, 2, 2, 4),
        (*floats, 5, b"why"),
    ]:
        yield b"".join(
            [
                reply(255, 0, packed),
                reply(describe, 0, 0, b"w", 9, 0, b"g", 0, 1, b"soft", b"/w", 2, b"x", b"f/", 3, 1),
                reply(describe, 9, 6, 1, 0, 1, *storage),
                reply(texts, 0, 0, b"name", 1, 2, b"a", b"b"),
                reply(render, 0, 0, b"name", b"a b"),
                reply(locate, 9, 0, 5, len(packed), 0),
                reply(locate, 9, 1, values[:4]),
                reply(read_chunk, 9, values),
                reply(read_values, 9, values),
                reply(read_strings, 9, b"one\ntwo\n"),
            ]
        )


TARGETS = {
    "bundle": bundle_seeds,
    "gguf": gguf_seeds,
    "graph": graph_seeds,
    "intent": intent_seeds,
    "json": json_seeds,
    "keras": keras_seeds,
    "npy": npy_seeds,
    "npz": npz_seeds,
    "onnx": onnx_seeds,
    "path": path_seeds,
    "pickle": pickle_seeds,
    "pytorch": pytorch_seeds,
    "safetensors": safetensors_seeds,
    "table": table_seeds,
    "tflite": tflite_seeds,
    "worker": worker_seeds,
    "zip": zip_seeds,
}


def write_seeds(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target]()):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    for name in TARGETS:
        write_seeds(name, Path(sys.argv[1], name))
