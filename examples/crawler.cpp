// Counts the files and bytes under a folder, with tasks that queue more tasks. A bounded queue
// could deadlock here, with every worker waiting for room. Each task carries a Sender, so the
// channel closes by itself when the last task is done.
//
//     crawler [FOLDER]    without one, it crawls a tree of its own making

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/channel.hpp>
#include <sluice/unbounded_queue.hpp>

namespace {

namespace fs = std::filesystem;

struct Task {
  fs::path folder;
  sluice::Sender<sluice::UnboundedQueue<Task>> tasks;
};

struct Totals {
  std::atomic<std::uintmax_t> files = 0;
  std::atomic<std::uintmax_t> bytes = 0;
  std::atomic<int> errors = 0;
};

/// Follows no links, so it cannot go round in circles.
void visit(const Task& task, Totals& totals) {
  for (const fs::directory_entry& entry : fs::directory_iterator(task.folder)) {
    if (entry.is_symlink()) continue;
    if (entry.is_directory()) {
      if (task.tasks.push({entry.path(), task.tasks}) != sluice::Status::ok) return;
    } else if (entry.is_regular_file()) {
      totals.bytes += entry.file_size();
      ++totals.files;
    }
  }
}

void crawl(const fs::path& root, Totals& totals) {
  auto [sender, receiver] = sluice::make_channel<sluice::UnboundedQueue<Task>>();
  if (sender.push({root, sender}) != sluice::Status::ok) return;
  sender.reset();  // From here on, only tasks hold Senders.

  const auto work = [&totals, tasks = std::move(receiver)] {
    while (const sluice::Result<Task> task = tasks.pop()) {
      try {  // Inside the task's lifetime: unwinding its Sender would mark the channel as broken.
        visit(*task, totals);
      } catch (const fs::filesystem_error& error) {
        ++totals.errors;
        std::cerr << std::string(error.what()) + '\n';
      }
    }
  };
  std::vector<std::jthread> workers(4);
  for (std::jthread& worker : workers) worker = std::jthread(work);
}

/// Each folder has a file of 5 bytes and, but for the deepest, 4 folders.
void plant(const fs::path& folder, int depth) {
  fs::create_directory(folder);
  std::ofstream(folder / "file") << "12345";
  for (int i = 0; depth > 0 && i < 4; ++i) plant(folder / std::to_string(i), depth - 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) {
    std::cerr << "usage: crawler [FOLDER]\n";
    return EXIT_FAILURE;
  }
  Totals totals;
  bool as_planted = true;
  if (argc == 2) {
    crawl(argv[1], totals);
  } else {
    const fs::path root =
        fs::temp_directory_path() / ("sluice-crawler-" + std::to_string(std::random_device()()));
    plant(root, 3);
    crawl(root, totals);
    fs::remove_all(root);
    constexpr std::uintmax_t kFolders = 1 + 4 + 16 + 64;
    as_planted = totals.files == kFolders && totals.bytes == 5 * kFolders;
  }
  std::cout << totals.files << " files, " << totals.bytes << " bytes\n";
  return as_planted && totals.errors == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
