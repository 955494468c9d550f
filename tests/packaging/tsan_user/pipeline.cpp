// The input stages and the record readers. See expect.hpp. It writes files into its folder.

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sluice/records/records.hpp>
#include <sluice/sluice.hpp>

#include "expect.hpp"

namespace {

using namespace sluice;
using namespace std::chrono_literals;

constexpr std::size_t kFiles = 4;
constexpr std::size_t kRecordsEach = 50;
constexpr std::size_t kEpochs = 3;
const std::string kPayload(100, 'x');

std::vector<std::string> write_files() {
  std::vector<std::string> names;
  while (names.size() < kFiles) {
    RecordWriter writer(names.emplace_back("part-of-a-data-set-" + std::to_string(names.size())));
    for (std::size_t i = 0; i < kRecordsEach; ++i) writer.write(kPayload);
    writer.close();
  }
  return names;
}

/// Reads the stage to its end, while another thread asks how it fares.
std::size_t count_items(Collections& collections, auto& batches) {
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);
  const std::jthread reporter([&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      expect(!stage_report(collections).stages.empty());
      std::this_thread::sleep_for(100us);
    }
  });
  std::size_t count = 0;
  while (const auto batch = batches.pop()) {
    for (const Record& record : *batch) count += record.value.find(kPayload) != std::string::npos;
  }
  coordinator.join();
  return count;
}

template <class Reader>
std::size_t share_a_reader(const std::vector<std::string>& files) {
  Collections collections;
  auto names = string_input_producer(collections, files, {.num_epochs = kEpochs, .capacity = 2});
  Reader reader(names.queue());
  const auto source = [&]() -> std::optional<Record> { return reader.read().value(); };
  auto batches = shuffle_batch(collections, source,
                               {.batch_size = 2, .num_threads = 3, .min_after_dequeue = 4});
  return count_items(collections, batches);
}

/// Its threads call the source one at a time, so that may keep a plain counter.
void a_parallel_map_hands_data_over() {
  Collections collections;
  std::size_t made = 0;
  const auto source = [&]() -> std::optional<Record> {
    return made == 500 ? std::nullopt : (++made, std::optional(Record{"", kPayload}));
  };
  auto mapped =
      parallel_map(collections, source, [](Record record) { return record; }, {.num_threads = 3});
  auto batches =
      batch(collections, mapped, {.batch_size = 5, .num_threads = 2, .repeatable = true});
  expect(count_items(collections, batches) == 500);
}

void a_stop_ends_the_read_of_an_idle_pipe_and_hands_data_over() {
  expect(mkfifo("pipe", 0600) == 0);
  const int writer = open("pipe", O_RDWR);
  FifoQueue<std::string> names(2);
  expect(names.push_many({"pipe", "pipe"}).status == Status::ok);
  const auto stop = [](auto&& reader) {
    std::string note;
    const std::jthread waiter([&](const std::stop_token& token) {
      expect(reader.read(token).status() == Status::stopped && note == "written");
    });
    std::this_thread::sleep_for(5ms);  // Usually long enough for it to fall asleep.
    note = "written";
  };
  stop(RecordReader("pipe"));
  stop(QueuedRecordReader(names));
  stop(WholeFileReader(names));
  expect(close(writer) == 0 && unlink("pipe") == 0);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  const std::vector<std::string> files = write_files();
  if (argc > 1) {
    FifoQueue<std::string> names(1);
    QueuedRecordReader reader(names);
    expect(names.push(files.front()) == Status::ok);
    const auto read = [&] { expect(reader.read().has_value()); };
    race_past(read, read);
    return 0;
  }
  for (int round = 0; round < 5; ++round) {
    expect(share_a_reader<QueuedRecordReader>(files) == kEpochs * kFiles * kRecordsEach);
    expect(share_a_reader<WholeFileReader>(files) == kEpochs * kFiles);
    a_parallel_map_hands_data_over();
    a_stop_ends_the_read_of_an_idle_pipe_and_hands_data_over();
  }
}
