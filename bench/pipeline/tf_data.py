#!/usr/bin/env python3
"""The work of pipeline.cpp in tf.data, tuned: parallel interleave, batched parsing, prefetch.

usage: tf_data.py [RECORDS [PASSES]]

It runs as a graph, which spares each batch the overhead of eager mode.
"""
import os
import sys
import tempfile
import time

import tensorflow.compat.v1 as tf

FILES, READERS, BATCH, FLOOR, SIDE = 8, 4, 128, 10_000, 42
IN_PARALLEL = {"num_parallel_calls": tf.data.AUTOTUNE, "deterministic": False}


def write(path, numbers):
    example = tf.train.Example()
    feature = example.features.feature
    with tf.io.TFRecordWriter(path) as writer:
        for number in numbers:
            feature["Label"].int64_list.value[:] = [number % 10]
            feature["image_raw"].bytes_list.value[:] = [os.urandom(SIDE * SIDE)]
            writer.write(example.SerializeToString())


def parse(records):
    kinds = {"Label": tf.int64, "image_raw": tf.string}
    parsed = tf.parse_example(records, {k: tf.FixedLenFeature([], t) for k, t in kinds.items()})
    images = tf.decode_raw(parsed["image_raw"], tf.uint8)
    return parsed["Label"], tf.reshape(images, [-1, SIDE, SIDE])


def one_pass(paths):
    """Returns the number of records, the sum of their labels, and the seconds it took."""
    with tf.Graph().as_default(), tf.Session() as session:
        batches = (
            tf.data.Dataset.from_tensor_slices(paths)
            .shuffle(FILES)
            .interleave(lambda path: tf.data.TFRecordDataset(path, buffer_size=1 << 20),
                        cycle_length=READERS, block_length=BATCH, **IN_PARALLEL)
            .shuffle(FLOOR)
            .batch(BATCH)
            .map(parse, **IN_PARALLEL)
            .prefetch(tf.data.AUTOTUNE)
        )  # fmt: skip
        iterator = tf.data.make_initializable_iterator(batches)
        next_batch = session.make_callable(iterator.get_next())
        session.run(iterator.initializer)
        count, label_sum, start = 0, 0, time.perf_counter()
        while True:
            try:
                labels, _images = next_batch()
            except tf.errors.OutOfRangeError:
                return count, label_sum, time.perf_counter() - start
            count += len(labels)
            label_sum += int(labels.sum())


def main(records=200_000, passes=3):
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.path.join(folder, str(index)) for index in range(FILES)]
        for index, path in enumerate(paths):
            write(path, range(index, records, FILES))
        for _ in range(passes):
            count, label_sum, seconds = one_pass(paths)
            if (count, label_sum) != (records, sum(number % 10 for number in range(records))):
                sys.exit("the batches are not what was written")
            print(f"tf.data {tf.__version__}: {count / seconds:.0f} records/s", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
