#!/usr/bin/env python3
"""Checks that TensorFlow reads what RecordWriter and the builders write, appended files too.

usage: read_with_tensorflow.py BUILD_FOLDER/examples/records

Run by hand, with a Python that has TensorFlow; the test suite does not need it.
"""
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

same = np.testing.assert_array_equal
SPEC = {
    "Label": tf.io.FixedLenFeature([], tf.int64),
    "image_raw": tf.io.FixedLenFeature([], tf.string),
    "offsets": tf.io.FixedLenFeature([2], tf.int64),
    "weight": tf.io.FixedLenFeature([], tf.float32),
    "tags": tf.io.FixedLenFeature([2], tf.string),
}


def check_images(path, compression):
    records = list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())
    parsed = tf.io.parse_example(records, SPEC)
    i = np.arange(1000)
    same(parsed["Label"], i % 10)
    same(tf.io.decode_raw(parsed["image_raw"], tf.uint8), (i[:, None] + np.arange(42 * 42)) % 256)
    same(parsed["offsets"], np.stack([-i, i << 40], axis=1))
    same(parsed["weight"], i / 4)
    assert parsed["tags"].numpy().tolist() == [[b"made up", b"#%d" % n] for n in i]
    for record in records:  # Protobuf itself would have written the very same bytes.
        assert tf.train.Example.FromString(record).SerializeToString(deterministic=True) == record
    print(f"TensorFlow {tf.__version__} read {len(records)} records, {compression or 'plain'}")


def check_sequences(path, compression, first, count):
    records = list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())[first:]
    assert len(records) == count, len(records)
    context, lists, lengths = tf.io.parse_sequence_example(
        records, {"id": tf.io.FixedLenFeature([], tf.int64)},
        {"tokens": tf.io.FixedLenSequenceFeature([], tf.int64),
         "frames": tf.io.FixedLenSequenceFeature([3], tf.float32),
         "words": tf.io.RaggedFeature(tf.string)})
    ids = np.arange(first, first + count)
    i, s = np.meshgrid(ids, np.arange(6), indexing="ij")
    real = s < i % 7
    same(context["id"], ids)
    same(lengths["frames"], ids % 7)
    same(lists["tokens"], (i + s) * real)
    same(lists["frames"], np.stack([s, s / 2, -i], axis=2) * real[:, :, None])
    assert lists["words"].to_list() == [[[b"w"] * (s % 3) for s in range(i % 7)] for i in ids]
    for record in records:
        message = tf.train.SequenceExample.FromString(record)
        assert message.SerializeToString(deterministic=True) == record
    print(f"TensorFlow {tf.__version__} read {count} appended sequences, {compression or 'plain'}")


def run(program, path, compression):
    subprocess.run([Path(sys.argv[1], program), path, compression], check=True,
                   stdout=subprocess.DEVNULL)


def start_file(path, compression, records):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)


if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.NamedTemporaryFile() as file:
    for compression in ("", "GZIP", "ZLIB"):
        run("write_images", file.name, compression)
        check_images(file.name, compression)
        for records in ([], [b"by TensorFlow"]):
            start_file(file.name, compression, records)
            for _ in range(3):
                run("write_sequences", file.name, compression)
            check_sequences(file.name, compression, len(records), 300)

    # TensorFlow would stop before a second gzip stream, as this one's trailer crosses 256 KiB.
    start_file(file.name, "", [bytes(262_089)])
    size = Path(file.name).write_bytes(gzip.compress(Path(file.name).read_bytes(), 0))
    assert 0 < size - 262_144 <= 8, size
    run("write_sequences", file.name, "GZIP")
    check_sequences(file.name, "GZIP", 1, 100)
