// An outside program that needs `sluice-records`, zlib and ISA-L. It prints a record that it wrote.

#include <cstdio>
#include <string>

#include <sluice/records/record_reader.hpp>
#include <sluice/records/record_writer.hpp>

int main(int /*argc*/, char** argv) {
  sluice::RecordWriter writer(argv[1], {.compression = sluice::Compression::gzip});
  writer.write("hello");
  writer.close();

  sluice::RecordReader reader(argv[1], {.compression = sluice::Compression::gzip});
  std::puts(std::string(reader.next().value()).c_str());
}
