// Going on from where things were left: growing files, idle pipes, saved offsets and appending.

#include <chrono>
#include <fstream>
#include <functional>
#include <latch>
#include <stop_token>
#include <thread>

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zlib.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/records/queued_readers.hpp>

#include "expectations.hpp"
#include "scratch.hpp"

namespace sluice::testing {
namespace {

using namespace std::literals;

class Resuming : public ::testing::Test, protected ScratchFolder {};

TEST_F(Resuming, AReaderFollowsAFileThatGrowsByteByByte) {
  const Strings records{"first", "", std::string(60, 's')};
  for (const Compression compression : kCompressions) {
    const std::string bytes = content_of(put_records("whole", records, compression));
    std::ofstream file(path("growing"), std::ios::binary);
    RecordReader reader(path("growing"));
    Strings seen;
    bool ended_cleanly = false;
    for (const char byte : bytes) {
      file << byte << std::flush;
      ended_cleanly = !throws<DataLoss>([&] {
        while (const auto batch = reader.read_up_to(2, {})) {
          seen.insert(seen.end(), batch->begin(), batch->end());
        }
      });
    }
    EXPECT_EQ(seen, records);
    EXPECT_TRUE(ended_cleanly);
  }
}

TEST_F(Resuming, AReaderGoesOnOnceACutRecordHasBeenRemoved) {
  const std::string whole = content_of(put_records("whole", {"a", "torn"}));
  for (std::size_t size = 18; size < whole.size(); ++size) {
    for (const bool met_the_cut : {false, true}) {
      const std::string file = put("f", whole.substr(0, size));
      RecordReader reader(file);
      EXPECT_EQ(reader.next(), "a");
      EXPECT_TRUE(!met_the_cut || throws<DataLoss>([&] { return reader.next(); }));
      std::filesystem::resize_file(file, 17);
      RecordWriter(file, {.append = true}).write("another, longer");
      EXPECT_EQ(reader.next(), "another, longer");
      EXPECT_FALSE(reader.next());
    }
  }
}

TEST_F(Resuming, AReaderGoesOnInAReplacementOnlyIfThatHasItsRecords) {
  for (const Compression compression : kCompressions) {
    const std::string whole = content_of(put_records("whole", {"a"}, compression));
    const std::string file = put("f", whole + whole.substr(0, 5));
    RecordReader reader(file);
    EXPECT_EQ(reader.next(), "a");
    std::filesystem::rename(put_records("other", {"x", "y"}, compression), file);
    EXPECT_TRUE(throws<DataLoss>([&] { return reader.next(); }));
    std::filesystem::rename(put_records("repaired", {"a", "b"}, compression), file);
    EXPECT_EQ(reader.read().value(), (Record{file + ":17", "b"}));
  }
}

/// A named pipe, whose name is in a queue.
class IdlePipe : public Resuming {
 protected:
  IdlePipe() {
    EXPECT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
    EXPECT_EQ(names.push(pipe), Status::ok);
    names.close();
  }

  /// There is no writer until the first call.
  void send(std::string_view bytes) {
    if (!writer.is_open()) writer.open(pipe, std::ios::binary);
    writer << bytes << std::flush;
  }

  static void expect_waits_to_end(auto& reader) {
    EXPECT_EQ(reader.read(0s).status(), Status::timeout);
    // The stop comes before the read, or while it sleeps: either must end it.
    const std::jthread stopped([&](const std::stop_token& stop) {
      EXPECT_EQ(reader.read(stop).status(), Status::stopped);
    });
    std::this_thread::sleep_for(10ms);
  }

  const std::string pipe = path("pipe");
  FifoQueue<std::string> names{1};
  std::ofstream writer;
};

TEST_F(IdlePipe, AWaitEndsAReadOfRecordsAndLosesNothing) {
  const std::string bytes = content_of(put_records("f", {"a", "b"}));
  QueuedRecordReader reader(names);
  expect_waits_to_end(reader);
  send(bytes.substr(0, 30));
  EXPECT_EQ(strings_of(reader.read_up_to(5, 1ms).value()), Strings{"a"});
  expect_waits_to_end(reader);
  send(bytes.substr(30));
  writer.close();
  EXPECT_EQ(reader.read().value(), (Record{pipe + ":17", "b"}));
  EXPECT_EQ(reader.read().status(), Status::closed);
}

TEST_F(IdlePipe, AWaitEndsAReadInsideACompressedStream) {
  const std::string bytes = content_of(put_records("f", {"a"}, Compression::gzip));
  RecordReader reader(pipe, {Compression::gzip});
  send(bytes.substr(0, 14));
  expect_waits_to_end(reader);
  send(bytes.substr(14));
  EXPECT_EQ(reader.read().value().value, "a");
}

TEST_F(IdlePipe, AWaitEndsAReadOfAWholeFileAndLosesNothing) {
  WholeFileReader reader(names);
  expect_waits_to_end(reader);
  send("one half, ");
  expect_waits_to_end(reader);
  send("and the other");
  writer.close();
  EXPECT_EQ(reader.read().value(), (Record{pipe, "one half, and the other"}));
  EXPECT_EQ(reader.read().status(), Status::closed);
}

TEST_F(IdlePipe, ARunnersEndReleasesAReadThatWasGivenNoToken) {
  FifoQueue<std::string> no_names(1);
  for (const std::function<void()>& read : std::vector<std::function<void()>>{
           [&] { static_cast<void>(RecordReader(pipe).next()); },
           [&] { QueuedRecordReader(names).read().value(); },
           [&] { WholeFileReader(no_names).read().value(); },
       }) {
    FifoQueue<int> out(1);
    std::latch entered(1);
    Coordinator coordinator;
    {
      QueueRunner runner(out, [&] { entered.count_down(), read(), ADD_FAILURE(); });
      runner.start(coordinator);
      entered.wait();
    }
    coordinator.join();
  }
}

TEST_F(IdlePipe, ASecondEpochIsAnErrorForAnyReaderOfTheSameNames) {
  FifoQueue<std::string> epochs(4);
  ASSERT_EQ(epochs.push_many(Strings(4, pipe)).status, Status::ok);
  const auto is_refused = [&](auto&& reader) {
    return throws<std::filesystem::filesystem_error>([&] { return reader.read(0s); },
                                                     {pipe, "a pipe cannot be read again"});
  };
  QueuedRecordReader reader(epochs);
  EXPECT_EQ(reader.read(0s).status(), Status::timeout);
  EXPECT_TRUE(is_refused(QueuedRecordReader(epochs)));
  EXPECT_TRUE(is_refused(WholeFileReader(epochs)));
  EXPECT_EQ(QueuedRecordReader(names).read(0s).status(), Status::timeout);

  send(content_of(put_records("f", {"a"})));
  writer.close();
  EXPECT_EQ(reader.read().value().value, "a");
  EXPECT_TRUE(is_refused(reader));
}

TEST_F(Resuming, OnlyARecordsStartOrTheEndIsAnOffset) {
  // The second record holds a record file, so what starts at 29 looks just like a record.
  const Strings records{"a", content_of(put_records("inner", {"b"})), ""};
  for (const Compression compression : kCompressions) {
    const std::string file = put_records("f", records, compression);
    std::vector<std::uint64_t> accepted;
    for (std::uint64_t offset = 0; offset < 70; ++offset) {
      const auto open = [&] {
        RecordReader(file, {.compression = compression, .start_offset = offset});
      };
      if (!throws<std::invalid_argument>(open, {file, offset > 66 ? "past the end" : "inside"})) {
        open();
        accepted.push_back(offset);
      }
    }
    EXPECT_EQ(accepted, (std::vector<std::uint64_t>{0, 17, 50, 66}));
  }
}

TEST_F(Resuming, LongRecordsBeforeTheOffsetArePassedOverButMustBeThere) {
  for (const Compression compression : kCompressions) {
    const std::string file = put_records("f", {std::string(400'000, 'x'), "b"}, compression);
    const RecordReaderOptions options{
        .compression = compression, .max_record_bytes = 1, .start_offset = 400'016};
    EXPECT_EQ(RecordReader(file, options).read().value(), (Record{file + ":400016", "b"}));
    std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
    EXPECT_TRUE(throws<DataLoss>([&] { return RecordReader(file, options); }, {file + ":0: "}));
  }
}

TEST_F(Resuming, OneOffsetIsNotAppliedToAQueueOfFiles) {
  FifoQueue<std::string> names(1);
  EXPECT_TRUE(throws<std::invalid_argument>(
      [&] { QueuedRecordReader(names, {.start_offset = 17}); }, {"start_offset"}));
}

class Appending : public Resuming {
 protected:
  static void append(const std::string& file, const Strings& records, Compression compression) {
    RecordWriter writer(file, {.compression = compression, .append = true});
    for (const std::string& record : records) writer.write(record);
    writer.close();
  }

  /// How many bytes the file's first stream holds. zlib checks its trailer.
  static std::size_t first_stream_bytes(const std::string& file) {
    std::string packed = content_of(file);
    std::string bytes(300'000, '\0');
    z_stream stream{};
    EXPECT_EQ(inflateInit2(&stream, 32), Z_OK);  // Either format, with the window that it states.
    stream.next_in = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(packed.size());
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
    int code = Z_OK;
    while (code == Z_OK) {
      stream.avail_out = 100;  // Little, so that zlib has only its window to refer back to.
      code = inflate(&stream, Z_NO_FLUSH);
    }
    EXPECT_EQ(code, Z_STREAM_END);
    inflateEnd(&stream);
    return stream.total_out;
  }
};

TEST_F(Appending, AFileThatNoReaderGetsThroughIsRefusedAndUntouched) {
  for (const Compression compression : kCompressions) {
    const std::string whole = content_of(put_records("f", {"a", "b"}, compression));
    const Compression other =
        compression == Compression::none ? Compression::gzip : Compression::none;
    for (const std::string& bytes : {whole.substr(0, whole.size() - 1), whole + "\n",
                                     content_of(put_records("f", {"a"}, other))}) {
      const std::string file = put("f", bytes);
      EXPECT_TRUE(throws<DataLoss>([&] { append(file, {"c"}, compression); }, {file, "append"}));
      EXPECT_EQ(content_of(file), bytes);
    }
  }
}

TEST_F(Appending, NothingChangesUntilARecordIsAddedAndThenAReaderGoesOn) {
  for (const Compression compression : kCompressions) {
    const std::string file = put_records("f", {"a"}, compression);
    const std::string before = content_of(file);
    RecordReader reader(file, {compression});
    EXPECT_EQ(reader.read_up_to(9).size(), 1U);
    append(file, {}, compression);
    EXPECT_EQ(content_of(file), before);
    append(file, {"b"}, compression);
    EXPECT_EQ(reader.next(), "b");
  }
}

TEST_F(Appending, AFileIsRewrittenAsOneStreamWhereTensorFlowWouldNotReadASecond) {
  const std::string zlib = put_records("zlib", {"a"}, Compression::zlib);
  append(zlib, {"b"}, Compression::zlib);
  EXPECT_EQ(first_stream_bytes(zlib), 34U);

  const std::string empty = put_records("empty", {}, Compression::gzip);
  append(empty, {"b"}, Compression::gzip);
  EXPECT_EQ(first_stream_bytes(empty), 17U);

  const std::string spilling = path("spilling");
  constexpr std::size_t kLength = 262'095;
  RecordWriter(spilling, {Compression::gzip, 0}).write(std::string(kLength, 'x'));
  ASSERT_LT(std::filesystem::file_size(spilling) - (256 << 10), 32U);
  append(spilling, {"b"}, Compression::gzip);
  EXPECT_EQ(first_stream_bytes(spilling), kLength + 16 + 17);
}

TEST_F(Appending, JoinedZlibStreamsBecomeOne) {
  const std::string one = content_of(put_records("f", {"a"}, Compression::zlib));
  const std::string file = put("f", one + one);
  append(file, {"b"}, Compression::zlib);
  EXPECT_EQ(first_stream_bytes(file), 3 * 17U);
}

TEST_F(Appending, ARewrittenFileKeepsItsLinkAndPermissionsAndLeavesNoCopy) {
  namespace fs = std::filesystem;
  const std::string file = put_records("f", {"a"}, Compression::zlib);
  const fs::perms permissions =
      fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(file, permissions);
  fs::create_symlink("f", path("link"));
  put(".f.appending", "left by a writer that was killed");
  append(path("link"), {"b"}, Compression::zlib);
  append(path("link"), {}, Compression::zlib);
  EXPECT_EQ(read_all(file).records, (Strings{"a", "b"}));
  EXPECT_EQ(fs::status(file).permissions(), permissions);
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 2);
}

#ifdef __linux__
TEST_F(Appending, ItReadsTheFileOnce) {
  const auto bytes_read = [] {
    std::string label;
    std::uint64_t bytes = 0;
    std::ifstream("/proc/self/io") >> label >> bytes;
    return bytes;
  };
  if (const std::uint64_t first = bytes_read(); bytes_read() == first)
    GTEST_SKIP() << "this kernel does not count reads";
  for (const Compression compression : kCompressions) {
    RecordWriter(path("f"), {compression, 0}).write(std::string(200'000, 'x'));
    const std::uint64_t before = bytes_read();
    append(path("f"), {"b"}, compression);
    EXPECT_LT(bytes_read() - before, 250'000U);
  }
}
#endif

}  // namespace
}  // namespace sluice::testing
