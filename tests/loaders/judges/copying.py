"""PyTorch and transformers judge what cp and convert make."""

import numpy
import torch
import transformers
from safetensors.torch import load_file, save_file


def bytes_of(tensor):
    return tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


def describe(tensor):
    return [str(tensor.dtype).removeprefix("torch."), list(tensor.shape), bytes_of(tensor).hex()]


def pretrained(folder, dtype=None):
    """What transformers loads, in the config's dtype, and then cast to `dtype`."""
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype="auto", output_loading_info=True
    )
    if dtype:
        model.to(getattr(torch, dtype))
    return {
        "problems": sorted(str(item) for items in report.values() for item in items),
        "is_tied": model.lm_head.weight is model.model.embed_tokens.weight,
        "weights": {key: describe(value) for key, value in model.state_dict().items()},
    }


class Net(torch.nn.Module):
    """The twin of the fixture net.keras."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(1, 3, 3)
        self.norm = torch.nn.BatchNorm2d(3, eps=1e-3)
        self.hidden = torch.nn.Linear(48, 5)
        self.head = torch.nn.Linear(5, 2)

    def forward(self, x):
        x = self.norm(self.conv(x)).permute(0, 2, 3, 1).flatten(1)
        return self.head(self.hidden(x).relu())


def predict(path, images):
    net = Net().eval()
    net.load_state_dict(load_file(path), strict=True)
    return net(torch.tensor(images).permute(0, 3, 1, 2)).detach().numpy()


def arrays(path):
    """A state_dict, an .npz file or a safetensors file, as lists."""
    if path.endswith(".npz"):
        with numpy.load(path) as archive:
            return dict(archive)
    return load_file(path) if path.endswith(".safetensors") else torch.load(path, weights_only=True)


def save_edges(path, dtype):
    """Every 16-bit float, and around each one the floats at which rounding turns; but no NaN."""
    codes = torch.arange(2**16, dtype=torch.int32)
    tensors = {
        "half": codes.to(torch.int16).view(torch.float16),
        "brain": codes.to(torch.int16).view(torch.bfloat16),
    }
    half = tensors["half"].float().sort().values
    ties = torch.cat([(half[1:] + half[:-1]) / 2, (codes << 16 | 0x8000).view(torch.float32)])
    tensors["single"] = torch.cat(
        [(ties.view(torch.int32) + step).view(torch.float32) for step in (-1, 0, 1)]
    )
    tensors["double"] = tensors["single"].double()  # exact in float32, so rounded only once
    target = getattr(torch, dtype)

    def fits(values):
        cast = values.to(target).double()
        limit = torch.finfo(target).max * (1.01 if dtype == "float8_e4m3fn" else 2)
        is_in_range = cast.isfinite() & (values.double().abs() <= limit)
        return is_in_range | (values.isinf() & (dtype != "float8_e4m3fn"))

    kept = {key: values[fits(values)] for key, values in tensors.items()}
    save_file({**kept, "count": codes[:5].clone()}, path)


def count_cast_differences(source, result, dtype):
    """{key: [values, those whose bits differ from PyTorch's cast]}"""
    found = load_file(result)
    counts = {}
    for key, values in load_file(source).items():
        wanted = values.to(getattr(torch, dtype)) if values.is_floating_point() else values
        assert found[key].dtype == wanted.dtype
        a, b = (
            tensor.view(torch.uint8).reshape(len(values), -1) for tensor in (wanted, found[key])
        )
        counts[key] = [len(values), int((a != b).any(dim=1).sum())]
    return counts
