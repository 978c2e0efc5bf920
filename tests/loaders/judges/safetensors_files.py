"""The reference library reads safetensors models."""

import json
from pathlib import Path

import safetensors


def tensors(path):
    """{key: [dtype, shape, bytes in hex]} of one file."""
    return {
        key: [tensor["dtype"], tensor["shape"], tensor["data"].hex()]
        for key, tensor in safetensors.deserialize(Path(path).read_bytes())
    }


def metadata(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()


def sharded(folder):
    """The same through the index, which must agree with the folder and the shards exactly."""
    index = json.loads(Path(folder, "model.safetensors.index.json").read_text())
    found = {}
    for shard in Path(folder).glob("*.safetensors"):
        held = tensors(shard)
        assert held, f"{shard.name} is empty"
        assert set(held) == {key for key, name in index["weight_map"].items() if name == shard.name}
        found.update(held)
    assert set(found) == set(index["weight_map"])
    assert index["metadata"]["total_size"] == sum(len(data) // 2 for *_, data in found.values())
    return found
