"""Writes TFLite files table by table, without TensorFlow."""

import struct


class Flatbuffer:
    """Written front to back. Each method gives the places of the pointers that it leaves open."""

    def __init__(self):
        self.out = bytearray(b"\0\0\0\0TFL3")

    def point(self, at):
        struct.pack_into("<I", self.out, at, len(self.out) - at)

    def last(self, count):
        return range(len(self.out) - 4 * count, len(self.out), 4)

    def table(self, pointers, slots, number=1):
        """Each slot has four bytes, which start as `number`."""
        vtable = len(self.out)
        places = [4 + 4 * slots.index(slot) if slot in slots else 0 for slot in range(6)]
        self.out += struct.pack("<8H", 16, 4 + 4 * len(slots), *places)
        for at in pointers:
            self.point(at)
        self.out += struct.pack("<i", len(self.out) - vtable)
        self.out += struct.pack("<I", number) * len(slots)
        return self.last(len(slots))

    def vector(self, pointer, count, content=None):
        self.point(pointer)
        self.out += struct.pack("<I", count) + (content or bytes(4 * count))
        return self.last(count)


def write(path, names):
    """A float32 scalar for each name, on a buffer of its own."""
    flat = Flatbuffer()
    all_subgraphs, all_buffers = flat.table([0], [2, 4])
    for buffer in flat.vector(all_buffers, len(names) + 1):
        flat.vector(*flat.table([buffer], [0]), 4, bytes(4))
    (all_tensors,) = flat.table(flat.vector(all_subgraphs, 1), [0])
    for number, tensor in enumerate(flat.vector(all_tensors, len(names))):
        _, name_field = flat.table([tensor], [2, 3], number + 1)
        name = names[number].encode()
        flat.vector(name_field, len(name), name + bytes(4 - len(name) % 4))
    path.write_bytes(flat.out)
    return path


def write_repeating(path, subgraphs, tensors, name):
    """Pointers can share their target: every subgraph is one table, and so is every tensor."""
    flat = Flatbuffer()
    all_subgraphs, all_buffers = flat.table([0], [2, 4])
    flat.vector(*flat.table(flat.vector(all_buffers, 2), [0]), 4, bytes(4))
    (all_tensors,) = flat.table(flat.vector(all_subgraphs, subgraphs), [0])
    _, name_field = flat.table(flat.vector(all_tensors, tensors), [2, 3])
    flat.vector(name_field, len(name), name + b"\0")
    path.write_bytes(flat.out)
    return path
