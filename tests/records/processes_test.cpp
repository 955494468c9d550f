// Record files and other processes: second writers, fork(), and writers that are killed.

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <thread>

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expectations.hpp"
#include "scratch.hpp"

namespace sluice::testing {
namespace {

class Processes : public ::testing::Test, protected ScratchFolder {
 protected:
  /// A pipe, for one process to wait until others have ended or closed their ends.
  struct Line {
    Line() { EXPECT_EQ(::pipe(ends.data()), 0); }
    ~Line() { ::close(ends[0]); }

    /// The last number that was sent.
    std::size_t await_hang_up() {
      hang_up();
      std::size_t last = 0;
      while (::read(ends[0], &last, sizeof last) > 0) continue;
      return last;
    }
    void hang_up() { ::close(std::exchange(ends[1], -1)); }
    void send(std::size_t number) const {
      if (::write(ends[1], &number, sizeof number) < 0) _exit(1);
    }

    std::array<int, 2> ends{};
  };

  /// The child destroys nothing but what `body` does.
  static pid_t start_child(const std::function<void()>& body) {
    const pid_t child = ::fork();
    if (child != 0) return child;
    [&]() noexcept { body(); }();
    _exit(0);
  }
  static bool succeeds(pid_t child) {
    int status = 0;
    return ::waitpid(child, &status, 0) == child && status == 0;
  }

  static bool holds(const std::string& file, const Strings& records) {
    const Reading reading = read_all(file);
    return reading.records == records && !reading.loss;
  }
};

TEST_F(Processes, ASecondWriterIsRefusedAndHarmsNothing) {
  for (const Compression compression : kCompressions) {
    const std::string file = put_records("f", {"a"}, compression);
    const auto is_refused = [&](bool append) {
      return throws<std::filesystem::filesystem_error>(
          [&] { return RecordWriter(file, {.compression = compression, .append = append}); },
          {file, "another writer"});
    };
    RecordWriter first(file, {.compression = compression, .append = true});
    for (const char* record : {"b", "c"}) {
      EXPECT_TRUE(is_refused(true) && is_refused(false));
      first.write(record);
      first.flush();
    }
    first.close();
    RecordWriter(file, {.compression = compression, .append = true}).write("d");
    EXPECT_TRUE(holds(file, {"a", "b", "c", "d"}));
  }
  const RecordWriter discarding("/dev/null");
  RecordWriter("/dev/null").close();
}

TEST_F(Processes, AChildThatLivesOnKeepsNoWriterOut) {
  Line line;
  RecordWriter first(path("f"));
  const pid_t child = start_child([&] { line.await_hang_up(); });
  first.close();
  EXPECT_NO_THROW(RecordWriter(path("f")).close());
  line.hang_up();
  EXPECT_TRUE(succeeds(child));
}

TEST_F(Processes, AChildReadsOnWithoutMovingItsParent) {
  RecordReader reader(put_records("big", Strings(1000, std::string(1000, 'x'))));
  const auto rest = [&] {
    int count = 0;
    while (reader.next()) ++count;
    return count;
  };
  ASSERT_TRUE(reader.next());
  EXPECT_TRUE(succeeds(start_child([&] { _exit(rest() == 999 ? 0 : 1); })));
  EXPECT_EQ(rest(), 999);
}

TEST_F(Processes, AChildFinishesOnlyTheWritersThatItUsed) {
  for (const Compression compression : kCompressions) {
    std::optional<RecordWriter> parents(RecordWriter(path("parent's"), {compression}));
    std::optional<RecordWriter> childs(RecordWriter(path("child's"), {compression}));
    parents->write("a");
    childs->write("a");
    EXPECT_TRUE(
        succeeds(start_child([&] { childs->write("c"), childs.reset(), parents.reset(); })));
    parents->write("p");
    parents.reset();
    childs.reset();
    EXPECT_TRUE(holds(path("parent's"), {"a", "p"}));
    EXPECT_TRUE(holds(path("child's"), {"a", "c"}));
  }
}

TEST_F(Processes, OnlyOneSideOfAForkGoesOnWithAWriter) {
  RecordWriter writer(path("f"), {Compression::gzip});
  EXPECT_TRUE(succeeds(start_child([&] { writer.write("child's"), writer.close(); })));
  writer.write("parent's");
  EXPECT_TRUE(throws<std::logic_error>([&] { writer.close(); }, {"fork()", path("f")}));
  EXPECT_TRUE(holds(path("f"), {"child's"}));
}

TEST_F(Processes, RecordsSurviveAParentThatLeavesAsInDaemon) {
  for (const Compression compression : kCompressions) {
    for (const bool child_destroys_it : {false, true}) {
      Line all_ended;
      Line parent_ended;
      const pid_t parent = start_child([&] {
        std::optional<RecordWriter> writer(RecordWriter(path("f"), {compression}));
        writer->write("buffered");
        start_child([&] {
          parent_ended.await_hang_up();
          if (child_destroys_it) writer.reset();
        });
        _exit(0);
      });
      EXPECT_TRUE(succeeds(parent));
      parent_ended.hang_up();
      all_ended.await_hang_up();
      EXPECT_EQ(read_all(path("f")).records, Strings{"buffered"});
      EXPECT_TRUE(!child_destroys_it || holds(path("f"), {"buffered"}));
    }
  }
}

TEST_F(Processes, AnAppenderThatIsKilledBeforeItWritesLeavesTheFileAsItWas) {
  for (const Compression compression : kCompressions) {
    const std::string file = put_records("f", {"a"}, compression);
    const std::string before = content_of(file);
    const RecordWriterOptions options{.compression = compression, .append = true};
    EXPECT_FALSE(succeeds(start_child([&] {
      const RecordWriter writer(file, options);
      std::raise(SIGKILL);
    })));
    EXPECT_EQ(content_of(file), before);
    RecordWriter(file, options).write("b");
    EXPECT_TRUE(holds(file, {"a", "b"}));
  }
}

TEST_F(Processes, AWriterKilledAtAnyMomentLosesNoFlushedRecord) {
  constexpr std::size_t kBefore = 3;
  const auto record = [](std::size_t index) {  // Some are longer than the writer's buffer.
    return std::to_string(index) + std::string(index % 23 == 22 ? 140'000 : index * 7 % 300, 'x');
  };
  std::mt19937 random(1);
  for (const Compression compression : kCompressions) {
    for (int kill = 0; kill < 200; ++kill) {
      const std::string file = put_records("f", {record(0), record(1), record(2)}, compression);
      Line flushed;
      const pid_t child = start_child([&] {
        for (std::size_t next = kBefore;;) {
          RecordWriter writer(file, {.compression = compression, .level = 1, .append = true});
          do {
            writer.write(record(next++));
            if (next % 3 == 0) writer.flush(), flushed.send(next);
          } while (next % 7 != 0);
          writer.close();
          flushed.send(next);
        }
      });
      // Some progress first, so that the moment does not depend on how busy the machine is.
      std::size_t promised = kBefore;
      for (const std::size_t goal = random() % 26; promised < goal;) {
        ASSERT_GT(::read(flushed.ends[0], &promised, sizeof promised), 0);
      }
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 1000));
      ::kill(child, SIGKILL);
      EXPECT_FALSE(succeeds(child));
      promised = std::max(promised, flushed.await_hang_up());

      const Strings records = read_all(file).records;
      ASSERT_GE(records.size(), promised) << to_string(compression);
      for (std::size_t i = 0; i < records.size(); ++i) ASSERT_TRUE(records[i] == record(i));
    }
  }
}

}  // namespace
}  // namespace sluice::testing
