"""What h5py makes of a file, for comparison with what modelfs shows and writes."""

import errno
import os
from pathlib import Path

import h5py
import numpy as np
import pytest


def random(shape, dtype="<f4", seed=0):
    return np.random.default_rng(seed).uniform(1, 100, shape).astype(dtype)


def little_endian(values):
    values = np.asarray(values)
    return values.astype(values.dtype.newbyteorder("<")).tobytes()


def assert_unreadable(mnt, path, reason):
    with pytest.raises(OSError) as caught:
        (mnt / path).read_bytes()
    assert caught.value.errno == errno.EIO
    assert reason in mnt.log()


def read_at(path, offset, size):
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, offset)


def _attributes(item):
    return [
        (name, item.attrs.get_id(name).dtype, repr(item.attrs[name])) for name in list(item.attrs)
    ]


def _dataset(item):
    properties = item.id.get_create_plist()
    filters = [properties.get_filter(i)[:3] for i in range(properties.get_nfilters())]
    is_outside = item.is_virtual or item.external
    values = None if is_outside or item.shape is None else repr(np.asarray(item[()]).tolist())
    return {
        "form": (item.dtype, item.shape, item.maxshape),
        "storage": (properties.get_layout(), item.chunks, filters, item.external),
        "links": h5py.h5o.get_info(item.id).rc,
        "values": values,
    }


def describe(path):
    """All that an edit must keep, by path."""
    found = {}

    def walk(group, prefix, above):
        for name in group:
            link = group.get(name, getlink=True)
            if not isinstance(link, h5py.HardLink):
                found[prefix + name] = (getattr(link, "filename", None), link.path)
                continue
            item = group[name]
            found[prefix + name] = {"attributes": _attributes(item), "kind": type(item)}
            if isinstance(item, h5py.Dataset):
                found[prefix + name].update(_dataset(item))
            elif isinstance(item, h5py.Group) and item not in above:
                walk(item, f"{prefix}{name}/", [*above, item])

    with h5py.File(path, "r") as file:
        walk(file, "", [file["/"]])
        found["/"] = (_attributes(file), Path(path).read_bytes()[: file.userblock_size])
    return found
