"""All that a framework finds in a model, to tell an old state from a new one and from a mixture."""

import glob
import hashlib
import io
import json
import os
import zipfile

import h5py
import numpy as np
import safetensors
import tensorflow as tf

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def digest(array):
    array = np.asarray(array)
    content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return f"{array.dtype} {array.shape} {hashlib.sha256(content).hexdigest()}"


def sha256(array):
    array = np.asarray(array)
    if array.dtype.kind in "OSU" or array.dtype.names:
        return None
    return hashlib.sha256(array.astype(array.dtype.newbyteorder("<")).tobytes()).hexdigest()


def hdf5_hashes(source):
    found = {}

    def note(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = sha256(item[()])

    with h5py.File(source) as file:
        file.visititems(note)
    return found


def keras_archive_hashes(path):
    with zipfile.ZipFile(path) as archive:
        return hdf5_hashes(io.BytesIO(archive.read("model.weights.h5")))


def keras_shards_hashes(path):
    shards = glob.glob(os.path.dirname(path) + "/*.h5")
    return {key: value for shard in shards for key, value in hdf5_hashes(shard).items()}


def bundle_hashes(path):
    (index,) = glob.glob(path + "/**/*.index", recursive=True)
    reader = tf.train.load_checkpoint(index.removesuffix(".index"))
    keys = reader.get_variable_to_shape_map().keys() - {OBJECT_GRAPH}
    return {key: sha256(reader.get_tensor(key)) for key in keys}


def safetensors_hashes(path):
    found = {}
    for shard in glob.glob(path + "/*.safetensors") or [path]:
        with open(shard, "rb") as file:
            for key, tensor in safetensors.deserialize(file.read()):
                found[key] = hashlib.sha256(tensor["data"]).hexdigest()
    return found


def hdf5(path):
    found = {}

    def note(name, item):
        is_dataset = isinstance(item, h5py.Dataset)
        found[name] = [repr(sorted(item.attrs.items())), is_dataset and digest(item[()])]

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def describe(model):
    weights = {layer.name: list(map(digest, layer.get_weights())) for layer in model.layers}
    return [model.name, weights]


def keras_h5(path):
    import tf_keras

    return [hdf5(path), describe(tf_keras.models.load_model(path, compile=False))]


def keras_archive(path):
    import keras

    model = keras.saving.load_model(path)
    slots = getattr(getattr(model, "optimizer", None), "variables", [])
    return [describe(model), list(map(digest, slots))]


def keras_shards(path, architecture):
    import keras

    model = keras.saving.load_model(architecture, compile=False)
    model.load_weights(path)
    shards = sorted(glob.glob(os.path.dirname(path) + "/*.h5"))
    return [describe(model), list(map(hdf5, shards))]


def bundle(prefix):
    reader = tf.train.load_checkpoint(prefix)
    return {key: digest(reader.get_tensor(key)) for key in reader.get_variable_to_shape_map()}


def saved_model(path):
    from tensorflow.python.keras.protobuf import saved_metadata_pb2

    variables = [[item.name, digest(item)] for item in tf.saved_model.load(path).variables]
    with open(path + "/keras_metadata.pb", "rb") as file:
        layers = saved_metadata_pb2.SavedMetadata.FromString(file.read()).nodes
    return [variables, bundle(path + "/variables/variables"), [item.metadata for item in layers]]


def checkpoint(path):
    prefix = tf.train.latest_checkpoint(path)
    tf.train.Checkpoint().read(prefix).expect_partial()
    # A rename puts the edge last among its parent's, which means nothing.
    return {key: value for key, value in bundle(prefix).items() if key != OBJECT_GRAPH}


def restored(restore):
    config = tf.compat.v1.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        restore(session)
        return {item.name: digest(session.run(item)) for item in tf.compat.v1.global_variables()}


def tf1_checkpoint(path):
    (meta,) = glob.glob(path + "/*.meta")
    prefix = meta.removesuffix(".meta")
    load = tf.compat.v1.train.import_meta_graph
    return [restored(lambda session: load(meta).restore(session, prefix)), bundle(prefix)]


def tf1_saved_model(path):
    load = tf.compat.v1.saved_model.load
    variables = restored(lambda session: load(session, ["serve"], path))
    return [variables, bundle(path + "/variables/variables")]


def safetensors_file(path):
    with safetensors.safe_open(path, "numpy") as file:
        keys = file.keys()
        return [{key: digest(file.get_tensor(key)) for key in keys}, file.metadata()]


def safetensors_shards(path):
    with open(path + "/model.safetensors.index.json") as file:
        index = json.load(file)
    names = set(index["weight_map"].values())
    shards = {name: safetensors_file(os.path.join(path, name)) for name in names}
    assert index["weight_map"] == {key: name for name in names for key in shards[name][0]}
    return [index, shards]
