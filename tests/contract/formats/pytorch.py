from ..format import OPTIMIZER, Format

PYTORCH = {"judge": "torch", "reader": "pytorch.hashes", "loader": ("pytorch.contents",)}
NET = {"rename": ("conv", "first"), "swap": ("conv", "head"), "add": "extra", "remove": "conv"}
LAYERS = "model/layers"

ROWS = [
    Format(
        "pytorch",
        sample="checkpoint.pt",
        others=(
            "net.pt",
            "net_[bmps]*.pt",
            "bare_tensor.pt",
            "dtypes.pt",
            "extras*.pt",
            "kinds.pt",
            "versioned.pt",
            "views.pt",
        ),
        **PYTORCH,
        rename=("model/conv", "model/first"),
        swap=("model/conv", "model/head"),
        overwrite=("model/head/bias",),
        add="model/extra",
        remove=OPTIMIZER,
        is_patched=True,
    ),
    Format(
        "pytorch_legacy",
        sample="net_legacy.pt",
        others=("module_legacy.pt",),
        **PYTORCH,
        **NET,
        overwrite=("head/bias",),
    ),
    Format(
        "pytorch_shards",
        sample="sharded_bin",
        others=(),
        **PYTORCH,
        rename=("model", "body"),
        swap=(f"{LAYERS}/0", f"{LAYERS}/1"),
        overwrite=("model/embed_tokens/weight", "lm_head/weight"),
        add="extra",
        remove=f"{LAYERS}/1",
        across_files=("mv", "overwrite", "add", "rm"),
        is_patched=True,
    ),
    Format(
        "npz",
        sample="net.npz",
        others=("net_*.npz", "layouts.npz"),
        judge="torch",
        reader="pytorch.npz_hashes",
        loader=("pytorch.npz_hashes",),
        **NET,
        overwrite=("head/bias",),
        patched_name="tail",
    ),
]
