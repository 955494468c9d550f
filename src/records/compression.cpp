#include <stdexcept>
#include <string>

#include <strings.h>

#include <sluice/records/compression.hpp>

namespace sluice {

std::string_view to_string(Compression compression) noexcept {
  switch (compression) {
    case Compression::none: return "none";
    case Compression::gzip: return "gzip";
    case Compression::zlib: return "zlib";
  }
  return "invalid";
}

Compression parse_compression(std::string_view name) {
  if (name.empty()) return Compression::none;
  for (const Compression known : {Compression::none, Compression::gzip, Compression::zlib}) {
    if (::strcasecmp(std::string(name).c_str(), std::string(to_string(known)).c_str()) == 0) {
      return known;
    }
  }
  throw std::invalid_argument("unknown compression '" + std::string(name) +
                              "': use none, gzip or zlib");
}

}  // namespace sluice
