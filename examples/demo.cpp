// Counts the files, bytes and lines under a folder, as find and wc would, through two queues:
//
//     walker --names--> readers --pieces--> main()
//
// Ctrl-C stops it cleanly. An error in any thread reaches main() through the queues.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/queue_runner.hpp>

namespace {

namespace fs = std::filesystem;
using sluice::Status;

constexpr std::size_t kReaders = 4;
constexpr std::size_t kPieceBytes = std::size_t{64} << 10;  // Memory does not follow file size.

struct Piece {
  std::string bytes;
  bool ends_file;
};

/// Pushes the regular files under `root`. Like find, it follows no link below the root.
Status walk(const fs::path& root, sluice::FifoQueue<fs::path>& names) {
  for (std::vector<fs::path> folders{root}; !folders.empty();) {
    if (names.is_cancelled()) return Status::cancelled;
    const fs::path folder = std::move(folders.back());
    folders.pop_back();

    std::error_code error;
    fs::directory_iterator entries(folder, error);
    if (error) throw std::system_error(error, "cannot open folder '" + folder.string() + "'");
    for (const fs::directory_entry& entry : entries) {
      if (entry.is_symlink()) continue;
      if (entry.is_directory()) folders.push_back(entry.path());
      if (!entry.is_regular_file()) continue;
      if (const Status status = names.push(entry.path()); status != Status::ok) return status;
    }
  }
  return Status::closed;
}

Status read_file(const fs::path& path, sluice::FifoQueue<Piece>& pieces) {
  const auto failure = [&] {
    const std::error_code error(errno, std::generic_category());
    return std::system_error(error, "cannot read '" + path.string() + "'");
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) throw failure();
  for (;;) {
    std::string bytes(kPieceBytes, '\0');
    bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw failure();
    const bool ends_file = bytes.size() < kPieceBytes;
    const Status status = pieces.push({std::move(bytes), ends_file});
    if (ends_file || status != Status::ok) return status;
  }
}

/// Turns Ctrl-C into a stop. A signal handler may not call request_stop(), so a thread waits for
/// the signal instead. Make it before any other thread, as they must inherit its signal mask.
class StopOnInterrupt {
 public:
  explicit StopOnInterrupt(sluice::Coordinator& coordinator) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
    waiter_ = std::jthread([interrupt, &coordinator] {
      int signal = 0;
      sigwait(&interrupt, &signal);
      coordinator.request_stop();
    });
  }
  ~StopOnInterrupt() { pthread_kill(waiter_.native_handle(), SIGINT); }

 private:
  std::jthread waiter_;
};

/// Returns false if it was interrupted.
bool count(const fs::path& root) {
  sluice::Coordinator coordinator;
  const StopOnInterrupt stop_on_interrupt(coordinator);

  sluice::FifoQueue<fs::path> names(256);
  sluice::FifoQueue<Piece> pieces(64);
  const auto read_next = [&] { return read_file(names.pop().value(), pieces); };
  sluice::QueueRunner walker(names, [&] { return walk(root, names); }, {.name = "walker"});
  sluice::QueueRunner readers(pieces, sluice::EnqueueOps::copies(kReaders, read_next),
                              {.name = "reader"});

  const auto began = std::chrono::steady_clock::now();
  walker.start(coordinator);
  readers.start(coordinator);

  std::uintmax_t files = 0;
  std::uintmax_t bytes = 0;
  std::uintmax_t lines = 0;
  coordinator.stop_on_exception([&] {
    for (const Piece& piece : pieces) {
      files += piece.ends_file ? 1 : 0;
      bytes += piece.bytes.size();
      lines += static_cast<std::uintmax_t>(std::ranges::count(piece.bytes, '\n'));
    }
  });
  coordinator.join();

  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::printf("files       %ju\nbytes       %ju\nlines       %ju\n", files, bytes, lines);
  std::printf("throughput  %.0f MB/s, %.0f files/s (%.3f s, %zu readers)\n",
              static_cast<double>(bytes) / 1e6 / took.count(),
              static_cast<double>(files) / took.count(), took.count(), kReaders);
  return !pieces.is_cancelled();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: demo FOLDER\n", stderr);
    return 2;
  }
  if (count(argv[1])) return EXIT_SUCCESS;
  std::fputs("demo: interrupted; the totals are partial\n", stderr);
  return 128 + SIGINT;
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return EXIT_FAILURE;
}
