"""Models for `modelfs diff` to pair, and a reader of pictures that is not libpng's simple API."""


def picture(path):
    """[width, height, the red, green and blue of each pixel as hex]."""
    from PIL import Image

    with Image.open(path) as image:
        image.verify()
    with Image.open(path) as image:
        return [*image.size, image.convert("RGB").tobytes().hex()]


def save_lookup(path, words, twice=False):
    """A vocabulary that only the graph has. With `twice`, the model is loaded and saved again."""
    import tensorflow as tf
    import tf_keras

    text = tf_keras.Input((1,), dtype="string", name="text")
    lookup = tf_keras.layers.StringLookup(name="lookup")
    lookup.adapt([word for rank, word in enumerate(words) for _ in range(len(words) - rank)])
    tf_keras.Model(text, lookup(text), name="net").save(path)
    if twice:
        tf.saved_model.save(tf.saved_model.load(path), path)


def save_tf1_lookup(path, words):
    import tensorflow as tf

    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(words, list(range(len(words)))), -1
        )
        text = tf.placeholder(tf.string, name="text")
        tf.saved_model.simple_save(session, path, {"text": text}, {"id": table.lookup(text)})


def save_subclass_twice(first, second):
    """Keras numbers the second object's layers on from the first's. Only fc1's kernel differs."""
    import keras
    import numpy as np

    class Policy(keras.Model):
        def __init__(self):
            super().__init__()
            self.fc1, self.out = keras.layers.Dense(4), keras.layers.Dense(2)

        def call(self, x):
            return self.out(self.fc1(x))

    a, b = Policy(), Policy()
    for model in (a, b):
        model(np.ones((1, 5)))
    b.set_weights([a.get_weights()[0] + 1, *a.get_weights()[1:]])
    a.save_weights(first)
    b.save_weights(second)


def save_ensemble(paths):
    """Built afresh for each path, with other automatic names and with every weight different."""
    import tf_keras

    def backbone(name):
        x = tf_keras.Input((2,))
        layer = tf_keras.layers.Dense(2, bias_initializer="random_normal")
        return tf_keras.Model(x, layer(x), name=name)

    for path in paths:
        x = tf_keras.Input((2,))
        both = tf_keras.layers.Add()([backbone("left")(x), backbone("right")(x)])
        tf_keras.Model(x, both).save(path)
