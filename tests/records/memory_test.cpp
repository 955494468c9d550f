// Each allocation of a job fails in turn. The call throws std::bad_alloc, never from where that
// ends the process, and making it again gives what it would have given.

#include <cstdlib>
#include <new>
#include <utility>

#include <gtest/gtest.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/records/file_pattern.hpp>
#include <sluice/records/queued_readers.hpp>

#include "scratch.hpp"

namespace {

long until_failure = 0;  // The allocation that takes this to 0 fails.
bool in_library = false;

}  // namespace

void* operator new(std::size_t size) {
  if (in_library && --until_failure == 0) throw std::bad_alloc();
  if (void* block = std::malloc(size == 0 ? 1 : size)) return block;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size == 0 ? 1 : size);
}
// Not inlined, or g++ takes the free() for a mismatch.
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept {
  std::free(block);
}

namespace sluice::testing {
namespace {

/// Makes a call whose allocations count, and makes it again if one of them failed.
auto retried(auto call) {
  struct Counting {
    Counting() { in_library = true; }
    ~Counting() { in_library = false; }
  } const counting;
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return call();
  }
}

void with_each_allocation_failing(auto job) {
  long failing = 0;
  do {
    until_failure = ++failing;
    SCOPED_TRACE("allocation " + std::to_string(failing));
    job();
  } while (until_failure <= 0 && !::testing::Test::HasFailure());
  EXPECT_GT(failing, 1) << "no allocation was failed";
}

class FailedAllocation : public ::testing::Test, protected ScratchFolder {
 protected:
  /// Calls `keep` with each value that `read(reader)` gives.
  template <class Reader>
  static void read_to_the_end(const Strings& files, const auto& options, auto read, auto keep) {
    FifoQueue<std::string> names(files.size());
    ASSERT_EQ(names.push_many(files).status, Status::ok);
    names.close();
    Reader reader(names, options);
    while (const auto result = retried([&] { return read(reader); })) keep(*result);
    EXPECT_EQ(reader.files_completed(), files.size());
  }

  // Ever longer, so that a batch outgrows what it reserved.
  const Strings records{std::string(20, 'a'), std::string(200, 'b'), std::string(2000, 'c')};
};

TEST_F(FailedAllocation, AQueuedReaderLosesNoRecordAndNoReport) {
  for (const Compression compression : {Compression::none, Compression::gzip}) {
    const std::string whole = put_records("whole", records, compression);
    const Strings files{whole, put("empty", ""), put("junk", content_of(whole) + "junk"), whole};
    Strings expected;
    for (int i = 0; i < 3; ++i) expected.insert(expected.end(), records.begin(), records.end());

    const auto check = [&](auto read, auto values_of) {
      with_each_allocation_failing([&] {
        Strings seen;
        int losses = 0;
        const RecordReaderOptions options{.compression = compression,
                                          .on_data_loss = [&](const DataLoss&) { ++losses; }};
        read_to_the_end<QueuedRecordReader>(files, options, read, [&](const auto& result) {
          for (const std::string& value : values_of(result)) seen.push_back(value);
        });
        EXPECT_TRUE(seen == expected);
        EXPECT_EQ(losses, 1);
      });
    };
    check([](auto& reader) { return reader.read(); },
          [](const Record& record) { return Strings{record.value}; });
    check([](auto& reader) { return reader.read_up_to(3); }, strings_of);
  }
}

TEST_F(FailedAllocation, AWholeFileReaderLosesNoFile) {
  const Strings files{put("a", records[0]), put("b", records[1]), put("c", records[2])};
  with_each_allocation_failing([&] {
    Strings seen;
    read_to_the_end<WholeFileReader>(
        files, WholeFileReaderOptions{}, [](auto& reader) { return reader.read(); },
        [&](const Record& file) { seen.push_back(file.value); });
    EXPECT_TRUE(seen == records);
  });
}

TEST_F(FailedAllocation, AShortBatchIsFollowedByItsErrorAndThenTheRest) {
  const std::string file = put_records("f", records);
  with_each_allocation_failing([&] {
    RecordReader reader(file);
    const RecordBatch batch = retried([&] { return reader.read_up_to(3); });
    if (batch.size() == 3) return;
    EXPECT_THROW(static_cast<void>(reader.next()), std::bad_alloc);
    EXPECT_EQ(reader.next(), records[batch.size()]);
  });
}

TEST_F(FailedAllocation, AppendingHarmsNoRecordEvenThroughTheDestructor) {
  for (const Compression compression : kCompressions) {
    with_each_allocation_failing([&] {
      const std::string file = put_records("f", {records[0]}, compression);
      retried([&] {
        RecordWriter writer(file, {.compression = compression, .append = true});
        writer.write(records[1]);
        writer.write(records[2]);
      });
      const Reading reading = read_all(file, {compression});
      EXPECT_TRUE(reading.records == records && !reading.loss);
    });
  }
}

TEST_F(FailedAllocation, APatternLosesNoMatch) {
  const Strings files{put("a.rec", ""), put("b.rec", "")};
  const std::string pattern = path("{a,[b]}.r*");
  with_each_allocation_failing(
      [&] { EXPECT_EQ(retried([&] { return match_files(pattern); }), files); });
}

}  // namespace
}  // namespace sluice::testing
