#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/platform/compiler.hpp>

namespace sluice::detail {

template <class Output, class T>
concept ArrayOutput =
    std::contiguous_iterator<Output> && std::same_as<std::iter_value_t<Output>, T>;

/// A Sink that writes to an output iterator. Claimed elements cannot go back into the queue, so
/// this holds the output's first exception until it has offered each of them. Callers that can do
/// so claim no more than sure_room().
template <class T, class Output>
class OutputSink {
 public:
  static constexpr bool kCanReserve =
      std::same_as<Output, std::back_insert_iterator<std::vector<T>>>;

  explicit OutputSink(Output output) : output_(std::move(output)) {}

  void operator()(T&& element) noexcept {
    if constexpr (kCannotThrow) {
      write(std::move(element));
    } else {
      SLUICE_TRY { write(std::move(element)); }
      SLUICE_CATCH_ALL {
        if (!failure_) failure_ = std::current_exception();
      }
    }
  }

  /// Elements that are copied as bytes. A vector has room for them: see sure_room().
  void take_block(const T* first, std::size_t count) noexcept
    requires std::is_trivially_copy_assignable_v<T> && (kCanReserve || ArrayOutput<Output, T>)
  {
    if constexpr (kCanReserve) {
      vector().insert(vector().end(), first, first + count);
    } else {
      output_ = std::copy_n(first, count, output_);
    }
  }

  void rethrow_failure() const {
    if (!kCannotThrow && failure_) std::rethrow_exception(failure_);
  }

  /// How many more elements it will take without throwing.
  [[nodiscard]] std::size_t sure_room() const noexcept {
    if constexpr (kCanReserve) return vector().capacity() - vector().size();
    return kCannotThrow ? std::numeric_limits<std::size_t>::max() : 0;
  }

  /// Grows geometrically, as push_back() would have.
  void reserve(std::size_t count)
    requires kCanReserve
  {
    if (sure_room() < count) vector().reserve(vector().size() + std::max(count, vector().size()));
  }

 private:
  static constexpr bool kCannotThrow =
      noexcept(*std::declval<Output&>() = std::declval<T>()) && noexcept(++std::declval<Output&>());

  [[nodiscard]] std::vector<T>& vector() const noexcept
    requires kCanReserve
  {
    struct Opened : Output {
      using Output::container;  // The standard makes it a protected member.
    };
    return *Opened{output_}.container;
  }

  void write(T&& element) {
    *output_ = std::move(element);
    ++output_;
  }

  Output output_;
  std::exception_ptr failure_;
};

}  // namespace sluice::detail
