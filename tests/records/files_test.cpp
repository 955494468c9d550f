// Record files: the reader, the writer, patterns and the readers that a queue of names feeds.

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <limits>
#include <semaphore>
#include <thread>

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/producers.hpp>
#include <sluice/records/file_pattern.hpp>
#include <sluice/records/queued_readers.hpp>
#include <sluice/records/tensor.hpp>

#include "expectations.hpp"
#include "scratch.hpp"

namespace sluice::testing {
namespace {

using namespace std::literals;
using FileError = std::filesystem::filesystem_error;

class RecordFiles : public ::testing::Test, protected ScratchFolder {
 protected:
  /// "a" and "b" are good; the third record, at offset 34, is cut.
  std::string put_cut_file() const {
    const std::string whole = content_of(put_records("cut", {"a", "b", "ccc"}));
    return put("cut", whole.substr(0, whole.size() - 5));
  }
};

using ::testing::ExitedWithCode;

TEST(Exit, StackWorksWhileStaticObjectsAreDestroyed) {
  static constexpr auto kStacks = [] {
    return stack(std::vector<std::array<char, 11>>(2)).shape == Shape{2, 11};
  };
  const auto child = [] {
    std::atexit([] { _exit(kStacks() ? 0 : 1); });
    std::exit(kStacks() ? 2 : 3);  // NOLINT(concurrency-mt-unsafe): there is one thread
  };
  EXPECT_EXIT(child(), ExitedWithCode(0), "");
}

std::string deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  EXPECT_EQ(compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                     reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()),
            Z_OK);
  return packed.substr(0, size);
}

TEST_F(RecordFiles, FramingIsTensorFlows) {
  EXPECT_EQ(content_of(put_records("x", {"x"})),
            "\1\0\0\0\0\0\0\0\x01\x75\xde\x41x\x50\x3d\xaa\x61"s);
}

TEST_F(RecordFiles, RecordsLargerThanTheBuffersSurvive) {
  const Strings records{"a", std::string(700'000, 'b'), "", std::string(131'060, 'c'), "d"};
  for (const Compression compression : kCompressions) {
    const Reading reading = read_all(put_records("big", records, compression), {compression});
    EXPECT_TRUE(reading.records == records);
    EXPECT_FALSE(reading.loss);
  }
}

TEST_F(RecordFiles, KeysGiveEachRecordsOffset) {
  const std::string file = put_records("f", {"a", "", "ccc", "d"}, Compression::gzip);
  RecordReader reader(file, {.compression = Compression::gzip});
  EXPECT_EQ(reader.next(), "a");
  EXPECT_EQ(reader.key(), file + ":0");
  const RecordBatch batch = reader.read_up_to(std::numeric_limits<std::size_t>::max());
  ASSERT_EQ(strings_of(batch), (Strings{"", "ccc", "d"}));
  EXPECT_EQ(batch.key(0), file + ":17");
  EXPECT_EQ(batch.key(1), file + ":33");
  EXPECT_EQ(batch.key(2), file + ":52");
}

TEST_F(RecordFiles, DataLossNamesFileOffsetAndCauseAndRepeats) {
  const std::string file = put_cut_file();
  RecordReader reader(file);
  EXPECT_EQ(strings_of(reader.read_up_to(10)), (Strings{"a", "b"}));
  EXPECT_TRUE(
      throws<DataLoss>([&] { return reader.read_up_to(10); }, {file + ":34: ", "ends inside"}));
  EXPECT_TRUE(throws<DataLoss>([&] { return reader.next(); }, {file + ":34: "}));
}

TEST_F(RecordFiles, EachWrongCompressionSettingSaysWhichIsRight) {
  for (const Compression written : kCompressions) {
    const std::string file = put_records("f", {"a"}, written);
    for (const Compression setting : kCompressions) {
      if (setting == written) continue;
      EXPECT_TRUE(throws<DataLoss>([&] { return RecordReader(file, {setting}).next(); },
                                   {"wrong compression", "needs "s.append(to_string(written))}));
    }
  }
}

TEST_F(RecordFiles, AWrongCompressionSettingIsNamedOnAPipeToo) {
  for (const Compression written : kCompressions) {
    const std::string bytes = content_of(put_records("f", {"a"}, written));
    const Compression setting =
        written == Compression::none ? Compression::gzip : Compression::none;
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    ASSERT_EQ(::write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
    RecordReader reader("/dev/fd/" + std::to_string(ends[0]), {setting});
    for (const int end : ends) ::close(end);
    EXPECT_TRUE(throws<DataLoss>([&] { return reader.next(); },
                                 {"wrong compression", "needs "s.append(to_string(written))}));
  }
}

TEST_F(RecordFiles, WithNoSettingEachCompressionIsRecognised) {
  // The lengths of the last two spell the marks of gzip and zlib.
  for (const Strings& records : {Strings{}, Strings{"a", "b"}, Strings{std::string(0x8b1f, 'x')},
                                 Strings{std::string(0x9c78, 'x')}}) {
    for (const Compression compression : kCompressions) {
      const Reading reading = read_all(put_records("f", records, compression));
      EXPECT_TRUE(reading.records == records && !reading.loss) << to_string(compression);
    }
  }
  const Reading small_window = read_all(put("f", "\x18\x95\x03\0\0\0\0\x01"s));
  EXPECT_TRUE(small_window.records.empty() && !small_window.loss);
}

TEST_F(RecordFiles, TheWriterRefusesWhatAReaderWithItsLimitWould) {
  EXPECT_EQ(RecordWriterOptions().max_record_bytes, RecordReaderOptions().max_record_bytes);
  RecordWriter writer(path("f"), {.max_record_bytes = 4});
  EXPECT_TRUE(throws<std::length_error>([&] { writer.write("12345"); },
                                        {"5 bytes", "limit of 4", "max_record_bytes"}));
  writer.write("1234");
  writer.close();
  const Reading reading = read_all(path("f"), {.max_record_bytes = 4});
  EXPECT_TRUE(reading.records == Strings{"1234"} && !reading.loss);
}

TEST_F(RecordFiles, OtherFormatsAreCalledThat) {
  const std::string file = put("table.csv", "label,pixel\n1,2\n");
  EXPECT_TRUE(throws<DataLoss>([&] { return RecordReader(file).next(); }, {"not a TFRecord"}));
}

TEST_F(RecordFiles, AnEmptyFileHasNoRecordsUnderAnySetting) {
  for (const Compression compression : kCompressions) {
    EXPECT_FALSE(RecordReader(put("zero", ""), {compression}).next());
    EXPECT_FALSE(RecordReader(put_records("none", {}, compression), {compression}).next());
  }
}

TEST_F(RecordFiles, JoinedFilesAreReadThroughAndTrailingJunkIsNot) {
  for (const Compression compression : kCompressions) {
    const std::string joined = content_of(put_records("a", {"a"}, compression)) +
                               content_of(put_records("b", {"b"}, compression));
    const Reading clean = read_all(put("joined", joined), {compression});
    const Reading junk = read_all(put("junk", joined + "\r\n"), {compression});
    EXPECT_EQ(clean.records, (Strings{"a", "b"}));
    EXPECT_EQ(junk.records, clean.records);
    EXPECT_FALSE(clean.loss);
    EXPECT_TRUE(junk.loss);
  }
}

TEST_F(RecordFiles, ABadStreamChecksumComesAfterTheRecords) {
  std::string bytes = content_of(put_records("f", {"a", "b"}, Compression::gzip));
  bytes[bytes.size() - 8] ^= 1;
  const Reading reading = read_all(put("f", bytes), {Compression::gzip});
  EXPECT_EQ(reading.records, (Strings{"a", "b"}));
  ASSERT_TRUE(reading.loss);
  EXPECT_TRUE(mentions(reading.loss->cause(), {"gzip stream is damaged"}));
}

TEST_F(RecordFiles, TheLengthLimitIsExact) {
  const Reading reading = read_all(put_records("f", {"1234", "12345"}), {.max_record_bytes = 4});
  EXPECT_EQ(reading.records, Strings{"1234"});
  ASSERT_TRUE(reading.loss);
  EXPECT_TRUE(mentions(reading.loss->cause(), {"5 bytes", "limit of 4", "max_record_bytes"}));
}

// No machine has room for the 2^60 bytes that these claim, so allocating them would not pass.
TEST_F(RecordFiles, AClaimedLengthIsNotAllocated) {
  const std::string claim =
      "\x00\x00\x00\x00\x00\x00\x00\x10\xc4\x23\x4e\x8e"s + std::string(300'000, 'x');
  const std::string plain = put("plain", claim);
  const std::string zlib = put("zlib", deflated(claim));
  constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

  EXPECT_TRUE(
      throws<DataLoss>([&] { return RecordReader(plain).next(); }, {"limit of 1073741824"}));
  EXPECT_TRUE(
      throws<DataLoss>([&] { return RecordReader(plain, {Compression::none, kNoLimit}).next(); },
                       {"ends inside a record of 1152921504606846976 bytes"}));
  EXPECT_TRUE(
      throws<DataLoss>([&] { return RecordReader(zlib, {Compression::zlib, kNoLimit}).next(); },
                       {"ends inside a record of 1152921504606846976 bytes"}));
}

TEST_F(RecordFiles, APipeDeliversEachRecordAsItIsFlushed) {
  for (const Compression compression : kCompressions) {
    const std::string pipe = path("pipe-"s.append(to_string(compression)));
    ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
    std::binary_semaphore first_arrived(0);
    const std::jthread writing([&] {
      RecordWriter writer(pipe, {compression});
      writer.write("first");
      writer.flush();
      first_arrived.acquire();
      writer.write(std::string(300'000, 'x'));
    });
    RecordReader reader(pipe);
    EXPECT_EQ(reader.next(), "first");
    first_arrived.release();
    EXPECT_EQ(reader.next().value_or("").size(), 300'000U);
    EXPECT_FALSE(reader.next());
  }
}

TEST_F(RecordFiles, WhatCannotBeOpenedIsNamed) {
  const std::string absent = path("absent/file");
  EXPECT_TRUE(throws<FileError>([&] { return RecordReader(absent); }, {absent, "No such file"}));
  EXPECT_TRUE(throws<FileError>([&] { return RecordWriter(absent); }, {absent, "No such file"}));
  EXPECT_TRUE(throws<FileError>([&] { return RecordReader(path("")).next(); }, {"Is a directory"}));
}

TEST_F(RecordFiles, AFullDiskIsReportedAndStaysReported) {
  for (const Compression compression : kCompressions) {
    RecordWriter writer("/dev/full", {compression});
    writer.write("buffered");
    EXPECT_TRUE(throws<FileError>([&] { writer.close(); }, {"/dev/full", "No space left"}));
    EXPECT_TRUE(throws<FileError>([&] { writer.write("more"); }));
    EXPECT_TRUE(throws<FileError>([&] { writer.close(); }));
  }
}

TEST_F(RecordFiles, ADestructorThatLosesRecordsSaysSo) {
  ::testing::internal::CaptureStderr();
  RecordWriter("/dev/full").write("buffered");
  EXPECT_TRUE(mentions(::testing::internal::GetCapturedStderr(), {"/dev/full", "No space left"}));
}

TEST_F(RecordFiles, MisuseOfTheWriterLosesNothing) {
  const std::string file = path("f");
  RecordWriter writer(file);
  writer.write("kept");
  writer.close();
  writer.close();
  EXPECT_TRUE(throws<std::logic_error>([&] { writer.write("late"); }, {"closed"}));
  EXPECT_TRUE(throws<std::invalid_argument>([&] { return RecordWriter(file, {.level = 10}); }));
  EXPECT_EQ(read_all(file).records, Strings{"kept"});
}

TEST(CompressionNames, AreReadAsTensorFlowSpellsThem) {
  EXPECT_EQ(parse_compression(""), Compression::none);
  EXPECT_EQ(parse_compression("GZIP"), Compression::gzip);
  EXPECT_EQ(parse_compression("zlib"), Compression::zlib);
  EXPECT_TRUE(throws<std::invalid_argument>([] { return parse_compression("zstd"); }, {"zstd"}));
}

using FilePatterns = RecordFiles;

TEST_F(FilePatterns, MatchFilesOnlyInByteOrder) {
  const Strings sorted{put("B.rec", ""), put("a é.rec", ""), put("b.rec", ""), put("\xe9.rec", "")};
  put("b.txt", "");
  put("._b.rec", "");
  std::filesystem::create_directory(path("folder.rec"));
  EXPECT_EQ(match_files(path("*.rec")), sorted);
  EXPECT_EQ(match_files(path("{b,?,a*}.rec")), sorted);
}

TEST_F(FilePatterns, AFilesOwnNameMatchesItWhateverItContains) {
  put("copy1", "");
  const std::string file = put("copy[1]", "");
  EXPECT_EQ(match_files(file), Strings{file});
}

TEST_F(FilePatterns, AFoldersOwnNameLeadsIntoItWhateverItContains) {
  for (const std::string folder : {"run1", "run[1]", "run[1]/{a,b} \\*?"}) {
    std::filesystem::create_directories(path(folder + "/day"));
    const Strings files{put(folder + "/day/a.rec", "")};
    EXPECT_EQ(match_files(path(folder + "/day/*.rec")), files);
    EXPECT_EQ(match_files(path(folder + "/d?y/a.{rec,r*}")), files);
  }
  EXPECT_EQ(match_files(path("run\\[1\\]/day/*")), Strings{path("run[1]/day/a.rec")});
}

TEST_F(FilePatterns, NoMatchSaysSo) {
  for (const std::string& pattern : {path("*.rec"), path("absent/*"), path("absent"), ""s}) {
    EXPECT_TRUE(
        throws<FileError>([&] { return match_files(pattern); }, {"no file matches", pattern}));
  }
  EXPECT_TRUE(throws<FileError>([&] { return match_files(path("")); }, {"names a folder"}));
}

// A link to itself stands in for a folder without permission, which would not stop root.
// In a filesystem_error's message.
#ifdef _LIBCPP_VERSION
constexpr const char* kEndOfPath = "\"]";
#else
constexpr const char* kEndOfPath = "]";
#endif

TEST_F(FilePatterns, AFolderThatCannotBeEnteredIsNotTakenForAnEmptyOne) {
  put("a.rec", "");
  std::filesystem::create_symlink("loop", path("loop"));
  EXPECT_TRUE(throws<FileError>([&] { return match_files(path("{.,loop}/*.rec")); },
                                {"cannot list", "symbolic links"}));
  EXPECT_TRUE(
      throws<FileError>([&] { return match_files(path("loop/a.rec")); }, {"symbolic links"}));
}

TEST_F(FilePatterns, AFolderThatCannotBeEnteredIsNamedWhereverThePatternPassesIt) {
  std::filesystem::create_directories(path("monday/train"));
  const Strings files{put("monday/train/0.rec", "")};
  put("a file, not a folder", "");
  std::filesystem::create_symlink("nowhere", path("dangling"));
  const std::array patterns{"*/train/*.rec", "*/train/0.rec", "**/0.rec", "*/*/*.rec"};
  for (const char* pattern : patterns) EXPECT_EQ(match_files(path(pattern)), files);
  std::filesystem::create_symlink("tuesday", path("tuesday"));
  for (const char* pattern : patterns) {
    EXPECT_TRUE(throws<FileError>([&] { return match_files(path(pattern)); },
                                  {path("tuesday/") + kEndOfPath}));
  }
}

TEST_F(FilePatterns, TwoStarsGoDownEveryLevelAndThroughLinksButNotRoundThem) {
  std::filesystem::create_directories(path("data/a/b"));
  std::filesystem::create_directories(path("data/.hidden"));
  std::filesystem::create_directories(path("elsewhere"));
  std::filesystem::create_symlink("../elsewhere", path("data/link"));
  std::filesystem::create_symlink("..", path("data/a/up"));
  put("data/.hidden/4.rec", "");
  const Strings files{put("data/0.rec", ""), put("data/a/1.rec", ""), put("data/a/b/2.rec", ""),
                      put("data/link/3.rec", "")};
  for (const char* pattern : {"data/**/*.rec", "data/**", "d*/**/**/?.rec"}) {
    EXPECT_EQ(match_files(path(pattern)), files);
  }
  EXPECT_EQ(match_files(path("**/b/*")), Strings{files[2]});
  EXPECT_TRUE(throws<std::invalid_argument>([&] { return match_files(path("data/**.rec")); },
                                            {"'**.rec'", "**/*.rec"}));
}

TEST_F(FilePatterns, EachChoiceInBracesMustMatchAndOtherBracesAreThemselves) {
  put("train.rec", "");
  put("copy1.rec", "");
  const Strings copy{put("copy{1}.rec", "")};
  EXPECT_TRUE(throws<FileError>([&] { return match_files(path("{train,vaild}.rec")); },
                                {"no file matches", path("vaild.rec")}));
  EXPECT_TRUE(throws<FileError>([&] { return match_files(path("*.{rec,gz}")); }, {"*.gz"}));
  EXPECT_EQ(match_files(path("*{1}.rec")), copy);
  EXPECT_EQ(match_files(path("*{{1,?}}.rec")), copy);
}

TEST_F(FilePatterns, BracesNestAndMayHoldWholePaths) {
  const Strings files{put("a1", ""), put("a2", ""), put("b", ""), put("c,{d", "")};
  EXPECT_EQ(match_files(path("{a{1,2},b,c\\,\\{d}")), files);
  EXPECT_EQ(match_files("{" + path("a?") + "," + path("[bc]*") + "}"), files);
  EXPECT_EQ(match_files(path("?,{d")), Strings{files[3]});
}

class QueuedReaders : public RecordFiles {
 protected:
  void offer(const Strings& files) { ASSERT_EQ(names.push_many(files).status, Status::ok); }

  FifoQueue<std::string> names{16};
};

TEST_F(QueuedReaders, FilesFollowEachOtherAndBatchesNeverSpanThem) {
  const std::string first = put_records("first", {"a", "b", "c"});
  offer({first, put("empty", ""), put_records("last", {"d", "e", "f"})});
  names.close();
  QueuedRecordReader reader(names);
  EXPECT_EQ(reader.read().value(), (Record{first + ":0", "a"}));
  EXPECT_EQ(strings_of(reader.read_up_to(0).value()), Strings{});
  EXPECT_EQ(strings_of(reader.read_up_to(5).value()), (Strings{"b", "c"}));
  EXPECT_EQ(strings_of(reader.read_up_to(2).value()), (Strings{"d", "e"}));
  EXPECT_EQ(reader.files_completed(), 2U);
  EXPECT_EQ(reader.read().value().value, "f");
  EXPECT_EQ(reader.read().status(), Status::closed);
  EXPECT_EQ(reader.records_produced(), 6U);
  EXPECT_EQ(reader.files_completed(), 3U);
}

TEST_F(QueuedReaders, GoodRecordsComeFirstThenDataLossUntilReset) {
  offer({put_cut_file(), put_records("next", {"z"})});
  QueuedRecordReader reader(names);
  EXPECT_EQ(strings_of(reader.read_up_to(10).value()), (Strings{"a", "b"}));
  EXPECT_TRUE(throws<DataLoss>([&] { return reader.read_up_to(10); }, {"cut:34"}));
  EXPECT_TRUE(throws<DataLoss>([&] { return reader.read(); }, {"cut:34"}));
  reader.reset();
  EXPECT_EQ(reader.records_produced(), 0U);
  EXPECT_EQ(reader.read().value().value, "z");
}

TEST_F(QueuedReaders, DamageCanBeReportedAndSkipped) {
  offer({put_cut_file(), put_records("next", {"z"})});
  names.close();
  Strings events;
  const auto report = [&](const DataLoss& loss) {
    events.push_back(std::to_string(loss.offset()));
  };
  QueuedRecordReader reader(names, {.on_data_loss = report});
  while (const auto batch = reader.read_up_to(10)) {
    events.insert(events.end(), batch->begin(), batch->end());
  }
  EXPECT_EQ(events, (Strings{"a", "b", "34", "z"}));
}

TEST_F(QueuedReaders, AFileThatCannotBeOpenedOrReadIsThrownOnceAndPassedOver) {
  const std::string file = put_records("f", {"a"});
  const auto reads_after_failures = [&](auto&& reader) {
    offer({path("absent"), path(""), file});
    EXPECT_TRUE(throws<FileError>([&] { return reader.read(); }, {"absent", "No such file"}));
    EXPECT_TRUE(throws<FileError>([&] { return reader.read(); }, {"Is a directory"}));
    return reader.read().value().key;
  };
  EXPECT_EQ(reads_after_failures(QueuedRecordReader(names)), file + ":0");
  EXPECT_EQ(reads_after_failures(WholeFileReader(names)), file);
}

TEST_F(QueuedReaders, ACancelledQueueGivesItsNamesThenItsCause) {
  offer({put_records("f", {"a"})});
  names.cancel(std::make_exception_ptr(std::domain_error("the listing broke")));
  QueuedRecordReader reader(names);
  EXPECT_EQ(reader.read().value().value, "a");
  EXPECT_TRUE(throws<std::domain_error>([&] { return reader.read(); }, {"the listing broke"}));
  EXPECT_TRUE(throws<std::domain_error>([&] { return WholeFileReader(names).read(); }));
}

TEST_F(QueuedReaders, ACancelWithoutCauseIsNoCleanEndEither) {
  names.cancel();
  EXPECT_TRUE(throws<StatusError>([&] { return QueuedRecordReader(names).read(); }, {"cancelled"}));
}

TEST_F(QueuedReaders, AReadThatWaitsForANameHoldsUpNeitherCountsNorOtherWaits) {
  offer({put("empty", "")});
  QueuedRecordReader reader(names);
  std::jthread waiting(
      [&](const std::stop_token& stop) { EXPECT_EQ(reader.read(stop).status(), Status::stopped); });
  while (reader.files_completed() == 0) std::this_thread::yield();
  EXPECT_EQ(reader.records_produced(), 0U);
  EXPECT_EQ(reader.read(5ms).status(), Status::timeout);
}

TEST_F(QueuedReaders, EmptyFilesDoNotOutlastAWait) {
  offer(Strings(3, put("empty", "")));
  std::stop_source stop;
  stop.request_stop();
  QueuedRecordReader reader(names);
  EXPECT_EQ(reader.read(0s).status(), Status::timeout);
  EXPECT_EQ(reader.read(stop.get_token()).status(), Status::stopped);
  EXPECT_EQ(names.size(), 1U);
}

/// Not a FifoQueue, and without a cause(): it gives `count` names, going round a list.
struct Rounds {
  Result<std::string> pop(const Wait& /*wait*/) {
    if (given == count) return Result<std::string>(end);
    return Result<std::string>(std::in_place, files[given++ % files.size()]);
  }

  Strings files;
  std::size_t count = std::numeric_limits<std::size_t>::max();
  Status end = Status::closed;
  std::size_t given = 0;
};

TEST_F(QueuedReaders, NamesMayComeFromAnyQueue) {
  const std::string file = put_records("f", {"a"});
  Rounds twice{.files = {file}, .count = 2, .end = Status::cancelled};
  EXPECT_EQ(QueuedRecordReader(twice).read().value().value, "a");
  EXPECT_EQ(WholeFileReader(twice).read().value().key, file);
  EXPECT_TRUE(throws<StatusError>([&] { return QueuedRecordReader(twice).read(); }, {"cancelled"}));
}

/// The first read of a reader that skips damage, from a producer of `files`.
Status first_read(Strings files, const ProducerOptions& options) {
  Collections collections;
  const auto producer = string_input_producer(collections, std::move(files), options);
  producer.runner().start();
  return QueuedRecordReader(producer.queue(), {.on_data_loss = [](const DataLoss&) {}})
      .read()
      .status();
}

TEST_F(QueuedReaders, EndlessEpochsThatCanGiveNoRecordAreAnError) {
  const std::string empty = put("empty", "");
  const std::string junk = put("junk", "this is not a record file");
  const std::string good = put_records("good", {"a"});
  EXPECT_TRUE(throws<std::runtime_error>([&] { return first_read({empty, junk, empty}, {}); },
                                         {"endless epochs", "all 2 files", path("")}));
  EXPECT_TRUE(
      throws<std::runtime_error>([&] { return first_read({empty, good}, {.shard = {0, 2}}); }));
  EXPECT_TRUE(throws<std::runtime_error>([&] {
    return first_read({empty, junk, good},
                      {.shuffle = false, .shard = {0, 2}, .remainder = Remainder::drop});
  }));
}

TEST_F(QueuedReaders, EmptyFilesAreNoErrorIfTheEpochsEndOrOneFileHasRecords) {
  Strings files;
  while (files.size() < 100) files.push_back(put(std::to_string(files.size()), ""));
  EXPECT_EQ(first_read(files, {.num_epochs = 110, .shuffle = false}), Status::closed);
  files.push_back(put_records("good", {"a"}));
  EXPECT_EQ(first_read(files, {.shuffle = false}), Status::ok);
}

TEST_F(QueuedReaders, ThreadsThatShareAReaderGetEachRecordOnce) {
  Strings written;
  for (int file = 0; file < 5; ++file) {
    Strings records(200);
    for (std::string& record : records)
      record = written.emplace_back(std::to_string(written.size()));
    offer({put_records(std::to_string(file), records)});
  }
  names.close();

  QueuedRecordReader reader(names);
  FifoQueue<std::string> delivered(2 * written.size());
  const auto singly = [&] {
    while (auto record = reader.read()) EXPECT_EQ(delivered.push(record->value), Status::ok);
  };
  const auto in_batches = [&] {
    while (auto batch = reader.read_up_to(7))
      EXPECT_EQ(delivered.push_many(*batch).status, Status::ok);
  };
  for (std::array threads{std::jthread(singly), std::jthread(singly), std::jthread(in_batches)};
       std::jthread & thread : threads) {
    thread.join();
  }
  delivered.close();

  Strings seen;
  for (std::string record : delivered) seen.push_back(std::move(record));
  std::ranges::sort(seen);
  std::ranges::sort(written);
  EXPECT_EQ(seen, written);
}

TEST_F(QueuedReaders, WholeFilesComeByteForByte) {
  const std::string binary = "\xef\xbb\xbf\0\r\n\x1a"s + std::string(100'000, '\xff');
  offer({put("binary", binary), put("empty", "")});
  names.close();
  WholeFileReader reader(names);
  EXPECT_TRUE(reader.read().value() == (Record{path("binary"), binary}));
  EXPECT_EQ(reader.read().value(), (Record{path("empty"), ""}));
  EXPECT_EQ(reader.read().status(), Status::closed);
  EXPECT_EQ(reader.files_completed(), 2U);
}

TEST_F(QueuedReaders, AWholeFileOverTheLimitIsRefusedEvenIfItHasNoEnd) {
  offer({put("five", "12345"), "/dev/zero", put("four", "1234")});
  WholeFileReader reader(names, {.max_file_bytes = 4});
  EXPECT_TRUE(throws<FileError>([&] { return reader.read(); }, {"five", "limit of 4"}));
  EXPECT_TRUE(throws<FileError>([&] { return reader.read(); }, {"/dev/zero", "max_file_bytes"}));
  EXPECT_EQ(reader.read().value().value, "1234");
}

}  // namespace
}  // namespace sluice::testing
