#!/usr/bin/env python3
"""Checks that TensorFlow reads what RecordWriter and ExampleBuilder write.

usage: read_with_tensorflow.py BUILD_FOLDER/examples/records/write_images

Run by hand, with a Python that has TensorFlow; the test suite does not need it.
"""
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf

SPEC = {
    "Label": tf.io.FixedLenFeature([], tf.int64),
    "image_raw": tf.io.FixedLenFeature([], tf.string),
    "offsets": tf.io.FixedLenFeature([2], tf.int64),
    "weight": tf.io.FixedLenFeature([], tf.float32),
    "tags": tf.io.FixedLenFeature([2], tf.string),
}


def check(path, compression):
    records = list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())
    parsed = tf.io.parse_example(records, SPEC)
    i = np.arange(1000)
    same = np.testing.assert_array_equal
    same(parsed["Label"], i % 10)
    same(tf.io.decode_raw(parsed["image_raw"], tf.uint8), (i[:, None] + np.arange(42 * 42)) % 256)
    same(parsed["offsets"], np.stack([-i, i << 40], axis=1))
    same(parsed["weight"], i / 4)
    assert parsed["tags"].numpy().tolist() == [[b"made up", b"#%d" % n] for n in i]
    for record in records:  # Protobuf itself would have written the very same bytes.
        assert tf.train.Example.FromString(record).SerializeToString(deterministic=True) == record
    print(f"TensorFlow {tf.__version__} read {len(records)} records, {compression or 'plain'}")


if len(sys.argv) != 2:
    sys.exit(__doc__)
for compression in ("", "GZIP", "ZLIB"):
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([sys.argv[1], file.name, compression], check=True)
        check(file.name, compression)
