from ..format import Format

JUDGED = {"judge": "torch", "reader": "onnx_models.hashes", "loader": ("onnx_models.whole",)}

ROWS = [
    Format(
        "onnx",
        sample="small.onnx",
        others=("storage.onnx", "torch_script.onnx", "onnx_dynamo"),
        rename=("head", "top"),
        swap=("head", "hidden"),
        overwrite=("head/bias",),
        remove="unused",
        **JUDGED,
    ),
    Format(
        "onnx_external",
        sample="onnx_external",
        others=(),
        rename=("enc", "encoder"),
        swap=("enc", "dec"),
        overwrite=("enc/bias", "dec/kernel", "dec/bias"),
        **JUDGED,
    ),
]
