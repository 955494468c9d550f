// An outside program that needs `sluice-records`, zlib and ISA-L. It prints a record that it wrote.

#include <cstdio>
#include <string>

#include <sluice/records/record_reader.hpp>
#include <sluice/records/record_writer.hpp>

// The library throws it, and this program has hidden symbols.
bool data_loss_is_caught(const char* gzip_file) {
  try {
    static_cast<void>(sluice::RecordReader(gzip_file, {sluice::Compression::none}).next());
  } catch (const sluice::DataLoss&) {
    return true;
  }
  return false;
}

int main(int /*argc*/, char** argv) {
  sluice::RecordWriter writer(argv[1], {.compression = sluice::Compression::gzip});
  writer.write("hello");
  writer.close();
  if (!data_loss_is_caught(argv[1])) return 1;

  sluice::RecordReader reader(argv[1], {.compression = sluice::Compression::gzip});
  std::puts(std::string(reader.next().value()).c_str());
}
