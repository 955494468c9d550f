#pragma once

#include <string>

#include <sluice/platform/compiler.hpp>
#include <sluice/queue_identity.hpp>

namespace sluice::detail {

/// The pipes that one reader has taken from a queue of names. Opened again, by that reader or by
/// another, a pipe would pass for an empty file, wait for ever, or give each a part of its bytes.
class SLUICE_API PipeClaims {
 public:
  PipeClaims();
  ~PipeClaims() { clear(); }
  PipeClaims(const PipeClaims&) = delete;
  PipeClaims& operator=(const PipeClaims&) = delete;

  /// Throws filesystem_error if `path` is a pipe that a living reader of `names` has claimed.
  /// Any thread may call it.
  void claim(QueueIdentity names, const std::string& path);
  void clear() noexcept;
};

}  // namespace sluice::detail
