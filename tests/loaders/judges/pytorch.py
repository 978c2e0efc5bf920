"""PyTorch loads the fixtures and what modelfs makes of them. Other people's files never come here."""

import collections
import hashlib
import json
import os
import random
import sys
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy
import torch
from torch.utils.serialization import config

sys.path.insert(0, str(Path(__file__).parents[2] / "fixtures/pytorch/make_models"))
import tiny_net

warnings.simplefilter("ignore")


def sha256(value):
    if isinstance(value, numpy.ndarray):
        return hashlib.sha256(value.astype(value.dtype.newbyteorder("<")).tobytes()).hexdigest()
    if value.is_meta or value.is_nested or value.layout != torch.strided:
        return None
    value = value.int_repr() if value.is_quantized else value.detach().resolve_conj().resolve_neg()
    if value.element_size() == 1:
        value = value.view(torch.uint8)
    flat = torch.empty(value.numel(), dtype=value.dtype).copy_(value.reshape(-1))
    return hashlib.sha256(flat.view(torch.uint8).numpy().tobytes()).hexdigest()


def leaves(value, path=(), above=()):
    """(key, value) for all that is no container. An empty container counts as a value."""
    items = vars(value) if isinstance(value, torch.nn.Module) else value
    if id(value) in above:
        yield ".".join(path), "a cycle"
    elif isinstance(items, (dict, list, tuple)) and items:
        for key, item in items.items() if isinstance(items, dict) else enumerate(items):
            yield from leaves(item, (*path, str(key)), (*above, id(value)))
    else:
        yield ".".join(path), value


def is_tensor(value):
    return isinstance(value, (torch.Tensor, numpy.ndarray))


def describe(value):
    return [[key, sha256(leaf) if is_tensor(leaf) else repr(leaf)] for key, leaf in leaves(value)]


def load(path, weights_only=True):
    """Every way of loading must agree, and a zip must have the right CRCs."""
    loaded = torch.load(path, weights_only=weights_only)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None
        for calculate in (False, True):
            with config.patch({"load.calculate_storage_offsets": calculate}):
                with mock.patch.dict(os.environ, TORCH_SERIALIZATION_DEBUG="1"):
                    mapped = torch.load(path, weights_only=weights_only, mmap=True)
                assert describe(mapped) == describe(loaded)
    return loaded


def load_shards(folder):
    """The index must agree with the folder and the shards exactly."""
    index = json.loads(Path(folder, "pytorch_model.bin.index.json").read_text())["weight_map"]
    shards = {path.name: load(path) for path in sorted(Path(folder).glob("*.bin"))}
    assert index == {key: name for name, shard in shards.items() for key in shard}
    return {key: tensor for shard in shards.values() for key, tensor in shard.items()}


def load_any(path, weights_only):
    return load_shards(path) if os.path.isdir(path) else load(path, weights_only)


def contents(path, weights_only=True):
    """Every key in order, with its tensor's hash or its value."""
    return describe(load_any(path, weights_only))


def hashes(path):
    if Path(path).name == "net_script.pt":
        loaded = torch.jit.load(path).state_dict()
    else:
        loaded = load_any(path, False)
    return {key: sha256(leaf) for key, leaf in leaves(loaded) if is_tensor(leaf)}


def types(path):
    return {key: [str(tensor.dtype), list(tensor.shape)] for key, tensor in load(path).items()}


def save_twin(path, twin):
    import safetensors.torch

    safetensors.torch.save_file(load(path), twin)


def top_keys(path):
    return list(load(path))


def metadata(path, *keys):
    state = load(path)
    for key in keys:
        state = state[key]
    return dict(state._metadata)


def build(name):
    if name != "MNASNet":
        return getattr(tiny_net, name)()
    import torchvision

    return torchvision.models.mnasnet0_5(num_classes=2)


def save_wrapped(path, name):
    torch.save(torch.nn.DataParallel(build(name)).state_dict(), path)


def predict(path, name="Net", wrapped=False, renamed=None):
    """The outputs after a strict load. `renamed` is {child: the name that it has in the file}."""
    model = build(name).eval()
    holder = torch.nn.DataParallel(model) if wrapped else model
    if renamed:
        holder = torch.nn.ModuleDict({renamed.get(k, k): v for k, v in model.named_children()})
    holder.load_state_dict(load(path), strict=True)
    shape = {"Net": (2, 1, 6, 6), "Versioned": (2, 4), "MNASNet": (1, 3, 32, 32)}[name]
    return model(torch.linspace(-1, 1, numpy.prod(shape)).reshape(shape)).tolist()


def predict_whole(path, is_script):
    model = torch.jit.load(path) if is_script else load(path, False)
    return model(torch.ones(1, 1, 6, 6)).tolist()


def save_frozen(path):
    torch.jit.freeze(torch.jit.script(torch.nn.Linear(3, 2).eval())).save(path)


def from_pretrained(folder):
    """The loaded weights. The last bit of an output depends on how they are aligned in memory."""
    import transformers

    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values()), report
    assert model(torch.tensor([[1, 2, 3]])).logits.isfinite().all()
    return {key: sha256(value) for key, value in model.state_dict().items()}


def allowed_globals():
    from torch._weights_only_unpickler import _get_allowed_globals

    return sorted(_get_allowed_globals())


def save(path, expression, **options):
    """Saves the value of a test's own Python expression."""
    names = {"torch": torch, "numpy": numpy, "collections": collections, "T": torch.rand}
    torch.save(eval(expression, names), path, **options)


def save_random(path, seed, protocol, is_zip):
    """Nested dicts whose keys, values and storages recur, so that much comes from the memo."""
    rng = random.Random(seed)
    words = ["a", "b", "storage", "cpu", "weight", "0", "1"]
    base = torch.rand(64)
    earlier = [torch.rand(2)]
    values = [[1, "weight"], {"a": (2.5, None)}, *words]

    def tensor():
        start = rng.randrange(60)
        fresh = torch.rand(3).to(rng.choice([torch.float32, torch.float16, torch.int64]))
        earlier.append(rng.choice([fresh, fresh, base[start : start + 2], rng.choice(earlier)]))
        return earlier[-1]

    def table(depth):
        makers = [tensor, tensor, lambda: rng.choice(values)] + [lambda: table(depth - 1)] * depth
        items = [(word, rng.choice(makers)()) for word in rng.sample(words, rng.randrange(1, 6))]
        return rng.choice([dict, collections.OrderedDict])(items)

    saved = {"first": tensor(), "x": table(2), "y": table(2), "last": tensor(), "values": values}
    torch.save(saved, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)


def save_huge(path):
    """Tensors of zeros, which are holes in the file, on both sides of 4 GiB."""
    sizes = {"below": 2**32 - 4096, "a": 16, "b": 16, "huge": 2**32 + 16, "last": 16}
    with torch.serialization.skip_data():
        torch.save({key: torch.empty(n, dtype=torch.uint8) for key, n in sizes.items()}, path)


def ends_of_huge(path):
    with config.patch({"load.calculate_storage_offsets": True}):
        loaded = torch.load(path, weights_only=True, mmap=True)
    return {key: [len(tensor), tensor[-16:].sum().item()] for key, tensor in loaded.items()}


def npz_hashes(path):
    with numpy.load(path, allow_pickle=True) as archive:
        arrays = {key: archive[key] for key in archive.files}
    return {
        key: sha256(array) if array.dtype.kind in "biufc" else None
        for key, array in arrays.items()
        if isinstance(array, numpy.ndarray)
    }
