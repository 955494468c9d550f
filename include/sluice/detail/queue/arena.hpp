#pragma once

// A queue's storage: one allocation, from which each part takes its share.
//
// A word that one side writes can be kept there, padded. The queue object then needs no special
// alignment, and only a queue that is large enough to stream pays for the padding.

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <new>
#include <utility>

#include <sluice/detail/util/prefetch.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_options.hpp>

namespace sluice::detail {

/// A memory resource, or else `operator new`.
class Memory {
 public:
  explicit Memory(std::pmr::memory_resource* resource) noexcept : resource_(resource) {}

  [[nodiscard]] bool is_default() const noexcept { return resource_ == nullptr; }
  [[nodiscard]] SLUICE_API void* allocate(std::size_t bytes, std::size_t alignment) const;
  SLUICE_API void deallocate(void* block, std::size_t bytes, std::size_t alignment) const noexcept;

 private:
  std::pmr::memory_resource* resource_;
};

/// What is known of a queue's storage before it is allocated.
struct StoragePlan {
  SLUICE_API StoragePlan(std::size_t capacity, platform::CellType cell_type,
                         const QueueOptions& options) noexcept;

  [[nodiscard]] std::size_t padded(std::size_t bytes) const noexcept {
    return (bytes + spacing - 1) & ~(spacing - 1);
  }
  template <class T>
  [[nodiscard]] std::size_t bytes_for(std::size_t count = 1) const noexcept {
    return padded(count * sizeof(T));
  }
  [[nodiscard]] std::size_t bytes_for_cells(std::size_t count) const noexcept {
    return padded(count * cell.size);
  }
  [[nodiscard]] Idling idling() const noexcept {
    return real_time ? Idling::never : Idling::allowed;
  }

  platform::CellType cell;
  Memory memory;
  std::size_t spacing;  ///< Each part starts at a multiple of this.
  bool real_time;
};

class Arena {
 public:
  /// `bytes` is the sum of the parts, as the plan pads them.
  SLUICE_API Arena(const StoragePlan& plan, std::size_t bytes);
  SLUICE_API ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  [[nodiscard]] const StoragePlan& plan() const noexcept { return plan_; }
  /// Only the first part is aligned for the cells.
  [[nodiscard]] SLUICE_API void* take(std::size_t bytes) noexcept;

 private:
  [[nodiscard]] std::size_t alignment() const noexcept;

  StoragePlan plan_;
  std::size_t size_;
  std::byte* block_;
  std::size_t used_ = 0;
};

/// One object in an arena, on cache lines of its own if the queue is large.
template <class T>
class Padded {
 public:
  template <class... Args>
  explicit Padded(Arena& arena, Args&&... args) noexcept
      : object_(::new(arena.take(sizeof(T))) T{std::forward<Args>(args)...}) {}
  ~Padded() { object_->~T(); }
  Padded(const Padded&) = delete;
  Padded& operator=(const Padded&) = delete;

  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }

 private:
  T* object_;
};

/// A fixed array in an arena, value-initialised.
template <class T>
class ArenaArray {
 public:
  ArenaArray(Arena& arena, std::size_t size) noexcept
      : data_(static_cast<T*>(arena.take(size * sizeof(T)))), size_(size) {
    std::uninitialized_value_construct_n(data_, size_);
  }
  ~ArenaArray() { std::destroy_n(data_, size_); }
  ArenaArray(const ArenaArray&) = delete;
  ArenaArray& operator=(const ArenaArray&) = delete;

  [[nodiscard]] T& operator[](std::size_t i) const noexcept { return data_[i]; }
  [[nodiscard]] T* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  SLUICE_FAST_PATH void prefetch_to_write(std::size_t first, std::size_t count) const noexcept {
    detail::prefetch_to_write(data_, first, count);
  }

 private:
  T* data_;
  std::size_t size_;
};

/// A bounded core's cells, of which it knows only the size. They come first in the arena.
class CellArray {
 public:
  CellArray(Arena& arena, std::size_t size) noexcept
      : type_(arena.plan().cell), data_(arena.take(size * type_.size)), size_(size) {
    type_.create(data_, size_);
  }
  ~CellArray() { type_.destroy(data_, size_); }
  CellArray(const CellArray&) = delete;
  CellArray& operator=(const CellArray&) = delete;

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  SLUICE_FAST_PATH void prefetch_to_read(std::size_t first, std::size_t count) const noexcept {
    prefetch_lines<Intent::read>(data_, first * type_.size, count * type_.size);
  }
  SLUICE_FAST_PATH void prefetch_to_write(std::size_t first, std::size_t count) const noexcept {
    prefetch_lines<Intent::write>(data_, first * type_.size, count * type_.size);
  }

 private:
  platform::CellType type_;
  void* data_;
  std::size_t size_;
};

}  // namespace sluice::detail
