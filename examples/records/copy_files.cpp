// Copies whole files into a folder. Their names go through a queue to four threads that share one
// reader. Nothing is overwritten, and the first error stops them all.
//
//   copy_files PATTERN FOLDER

#include <cerrno>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>

#include <sluice/records/records.hpp>
#include <sluice/sluice.hpp>

namespace {

void write_new_file(const std::filesystem::path& path, const std::string& content) {
  if (std::FILE* const file = std::fopen(path.c_str(), "wbx")) {
    const bool written = std::fwrite(content.data(), 1, content.size(), file) == content.size();
    if (std::fclose(file) == 0 && written) return;
  }
  const std::error_code error(errno, std::generic_category());
  throw std::filesystem::filesystem_error("cannot write", path, error);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: copy_files 'PATTERN' FOLDER\n";
    return 2;
  }
  const std::filesystem::path folder = argv[2];

  sluice::Collections collections;
  auto names = sluice::string_input_producer(collections, sluice::match_files(argv[1]),
                                             {.num_epochs = 1, .shuffle = false});
  sluice::WholeFileReader reader(names.queue());
  std::filesystem::create_directories(folder);

  sluice::Coordinator coordinator;
  sluice::start_queue_runners(collections, coordinator);
  for (int copier = 0; copier < 4; ++copier) {
    coordinator.spawn("copier", [&] {
      while (!coordinator.should_stop()) {
        const sluice::Result<sluice::Record> file = reader.read();
        if (!file) return;
        write_new_file(folder / std::filesystem::path(file->key).filename(), file->value);
      }
    });
  }
  coordinator.join();
  std::cout << "copied " << reader.files_completed() << " files\n";
} catch (const std::exception& error) {
  std::cerr << "copy_files: " << error.what() << '\n';
  return 1;
}
