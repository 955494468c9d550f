#pragma once

// The seam's back end for the model checker. It mirrors <sluice/platform/native.hpp>, which says
// what each name promises, and promises no more. A trailing `Where` puts the library's own lines in
// histories and names the sites that are mutated.

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/platform/vocabulary.hpp>

#include "engine/engine.hpp"

namespace sluice::platform {

using verify::Where;

// Memory.

/// Every call names its order.
template <class T>
class Atomic {
  using Bits = verify::Word::Bits;
  using Order = std::memory_order;
  static constexpr std::size_t kSize = sizeof(T);
  static_assert(std::is_trivially_copyable_v<T> && kSize <= sizeof(Bits));

 public:
  static constexpr bool is_always_lock_free = true;

  Atomic(T initial = T{}, Where at = Where::current()) noexcept : word_(to_bits(initial), at) {}

  T load(Order order, Where at = Where::current()) const noexcept {
    return from_bits(word_.load(order, at));
  }
  void store(T value, Order order, Where at = Where::current()) noexcept {
    word_.store(to_bits(value), order, at);
  }
  T exchange(T value, Order order, Where at = Where::current()) noexcept {
    return from_bits(word_.update([](Bits, Bits next) { return next; }, to_bits(value), order, at));
  }
  T fetch_add(T operand, Order order, Where at = Where::current()) noexcept {
    return fetch<std::plus<>>(operand, order, at);
  }
  T fetch_sub(T operand, Order order, Where at = Where::current()) noexcept {
    return fetch<std::minus<>>(operand, order, at);
  }
  T fetch_and(T operand, Order order, Where at = Where::current()) noexcept {
    return fetch<std::bit_and<>>(operand, order, at);
  }
  T fetch_or(T operand, Order order, Where at = Where::current()) noexcept {
    return fetch<std::bit_or<>>(operand, order, at);
  }
  T fetch_xor(T operand, Order order, Where at = Where::current()) noexcept {
    return fetch<std::bit_xor<>>(operand, order, at);
  }

  bool compare_exchange_strong(T& expected, T desired, Order order,
                               Where at = Where::current()) noexcept {
    return compare_exchange_strong(expected, desired, order, std::nullopt, at);
  }
  bool compare_exchange_strong(T& expected, T desired, Order order, std::optional<Order> failure,
                               Where at = Where::current()) noexcept {
    Bits bits = to_bits(expected);
    const bool swapped = word_.compare_exchange(bits, to_bits(desired), order, failure, at);
    if (!swapped) expected = from_bits(bits);
    return swapped;
  }
  bool compare_exchange_weak(T& expected, T desired, Order order,
                             Where at = Where::current()) noexcept {
    return compare_exchange_weak(expected, desired, order, std::nullopt, at);
  }
  bool compare_exchange_weak(T& expected, T desired, Order order, std::optional<Order> failure,
                             Where at = Where::current()) noexcept {
    return !verify::deviate(kSpuriousFailureOdds) &&
           compare_exchange_strong(expected, desired, order, failure, at);
  }

  /// For park() and for models that look at the state without disturbing it.
  [[nodiscard]] T newest() const noexcept { return from_bits(word_.newest()); }

 private:
  static constexpr unsigned kSpuriousFailureOdds = 16;

  static Bits to_bits(T value) noexcept {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const void*>(&value), kSize);
    return bits;
  }
  static T from_bits(Bits bits) noexcept {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, kSize);
    return value;
  }

  template <class Operator>
  T fetch(T operand, Order order, Where at) noexcept {
    static_assert(std::integral<T>);
    const auto apply = [](Bits a, Bits b) { return to_bits(from_bits(Operator{}(a, b))); };
    return from_bits(word_.update(apply, to_bits(operand), order, at));
  }

  verify::Word word_;
};

using verify::Caller;

template <class T>
class Cell {
 public:
  Cell() noexcept {}  // NOLINT(modernize-use-equals-default): the union would delete it
  ~Cell() {}          // NOLINT(modernize-use-equals-default)
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;

  template <class... Args>
  void emplace(Args&&... args) {
    std::construct_at(vacancy(), std::forward<Args>(args)...);
    occupied_ = true;
  }
  void emplace_for_overwrite() {
    ::new (static_cast<void*>(vacancy())) T;
    occupied_ = true;
  }
  [[nodiscard]] T& get(Where at = Where::current()) noexcept {
    shadow_.read(at);
    if (!occupied_) verify::fail("an empty cell was used", at);
    return *std::launder(std::addressof(value_));
  }
  void destroy(Where at = Where::current()) noexcept {
    std::destroy_at(std::addressof(get(at)));
    shadow_.write(at);
    occupied_ = false;
  }

  static void copy_in(Cell* cells, const T* block, std::size_t count) noexcept {
    for (std::size_t i = 0; i != count; ++i) cells[i].emplace(block[i]);
    verify::reached("a block is copied in");
  }
  static void copy_out(Cell* cells, std::size_t count, auto take_block) noexcept {
    std::vector<T> block;
    block.reserve(count);
    for (std::size_t i = 0; i != count; ++i) {
      block.push_back(cells[i].get());
      cells[i].destroy();
    }
    take_block(block.data());
    verify::reached("a block is copied out");
  }

 private:
  [[nodiscard]] T* vacancy() {
    shadow_.write();
    if (occupied_) verify::fail("a cell was filled twice");
    return std::addressof(value_);
  }

  union {
    T value_;
  };
  bool occupied_ = false;
  verify::Shadow shadow_;
};

struct CellType {
  template <class T>
  [[nodiscard]] static constexpr CellType of() noexcept {
    return {sizeof(Cell<T>), alignof(Cell<T>),
            [](void* cells, std::size_t count) {
              std::uninitialized_default_construct_n(static_cast<Cell<T>*>(cells), count);
            },
            [](void* cells, std::size_t count) {
              std::destroy_n(static_cast<Cell<T>*>(cells), count);
            }};
  }

  std::size_t size;
  std::size_t alignment;
  void (*create)(void* cells, std::size_t count);
  void (*destroy)(void* cells, std::size_t count);
};

template <class T>
class Plain {
 public:
  Plain() = default;
  explicit Plain(T value) : value_(std::move(value)) {}

  [[nodiscard]] const T& read(Where at = Where::current()) const noexcept {
    shadow_.read(at);
    return value_;
  }
  [[nodiscard]] T& write(Where at = Where::current()) noexcept {
    shadow_.write(at);
    return value_;
  }

 private:
  T value_{};
  verify::Shadow shadow_;
};

template <class T>
using ZeroedArray = std::unique_ptr<T[]>;

template <class T>
[[nodiscard]] ZeroedArray<T> zeroed_array(std::size_t size) {
  return std::make_unique<T[]>(size);
}

template <class T>
[[nodiscard]] T* map_array(std::size_t size) noexcept {
  return new T[size];
}
template <class T>
void unmap_array(T* array, std::size_t /*size*/) noexcept {
  delete[] array;
}

inline void fence() noexcept { verify::fence_this_thread(); }
inline void compiler_fence() noexcept {}
[[nodiscard]] bool can_fence_all_threads() noexcept;
inline void fence_all_threads() noexcept { verify::fence_all_threads(); }
/// For models: can_fence_all_threads() is false for the rest of this schedule.
void refuse_to_fence_all_threads() noexcept;

[[nodiscard]] std::uintptr_t pack_error(std::exception_ptr error) noexcept;
[[nodiscard]] std::exception_ptr copy_packed_error(std::uintptr_t packed,
                                                   Where at = Where::current()) noexcept;
void drop_packed_error(std::uintptr_t packed) noexcept;

template <std::integral N>
[[nodiscard]] constexpr N tuned(N /*for_speed*/, std::type_identity_t<N> for_checking) noexcept {
  return for_checking;
}

// Waiting.

inline void pause(unsigned /*times*/ = 1, Where at = Where::current()) noexcept {
  verify::yield(at);
}

/// For models: one round of a loop that waits for another thread.
inline void yield(Where at = Where::current()) noexcept { verify::yield(at); }

[[nodiscard]] inline TimePoint now() noexcept { return verify::virtual_now(); }

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline = kNever,
          Where at = Where::current()) noexcept;
bool unpark(Atomic<std::uint32_t>* word, unsigned count, Where at = Where::current()) noexcept;

/// The kernel orders a signal before the drain or poll that finds it.
class Descriptor {
 public:
  [[nodiscard]] static int fd() noexcept { return 0; }
  void signal() noexcept;
  [[nodiscard]] std::uint64_t drain() noexcept;

  // For models, of which each has one descriptor.
  [[nodiscard]] static bool is_readable() noexcept { return latest_->signals_ != 0; }
  static void poll() noexcept;

  Descriptor() noexcept { latest_ = this; }

 private:
  static inline Descriptor* latest_ = nullptr;
  std::uint64_t signals_ = 0;
  verify::VectorClock clock_;
};

/// A token does not lead to its source, so all requests share this.
inline verify::VectorClock stop_requests;

inline void request_stop(std::stop_source& source) noexcept {
  verify::step();
  stop_requests.release();
  source.request_stop();
}

/// Adds what std::stop_callback cannot do among fibers: order memory, and wait in its destructor
/// for a callback that another thread is running.
template <class Callback>
class StopCallback {
 public:
  template <class Initializer>
  explicit StopCallback(const std::stop_token& token, Initializer&& callback)
      : callback_(std::forward<Initializer>(callback)) {
    verify::step();
    if (token.stop_requested()) stop_requests.acquire();
    clock_.release();
    registration_.emplace(token, Invoke{this});
  }
  ~StopCallback() {
    verify::step();
    registration_.reset();
    while (running_) verify::sleep_on(this);
    clock_.acquire();
  }
  StopCallback(const StopCallback&) = delete;
  StopCallback& operator=(const StopCallback&) = delete;

 private:
  struct Invoke {
    StopCallback* self;

    void operator()() const noexcept {
      self->running_ = true;
      self->clock_.acquire();
      self->callback_();
      self->clock_.release();
      self->running_ = false;
      verify::wake(self);
    }
  };

  Callback callback_;
  verify::VectorClock clock_;
  bool running_ = false;
  std::optional<std::stop_callback<Invoke>> registration_;
};

template <class Callback>
StopCallback(std::stop_token, Callback) -> StopCallback<Callback>;

// Threads.

class Thread {
 public:
  Thread() noexcept = default;

  template <class Function, class... Args>
    requires std::invocable<std::decay_t<Function>, std::decay_t<Args>...>
  explicit Thread(Function&& function, Args&&... args) {
    // Shared only because std::function wants something it can copy.
    auto call = [f = std::forward<Function>(function), ... a = std::forward<Args>(args)]() mutable {
      std::invoke(std::move(f), std::move(a)...);
    };
    start([shared = std::make_shared<decltype(call)>(std::move(call))] { (*shared)(); });
  }

  Thread(Thread&& other) noexcept : thread_(std::exchange(other.thread_, {})) {}
  Thread& operator=(Thread&& other) noexcept;
  ~Thread();

  [[nodiscard]] bool joinable() const noexcept { return thread_.has_value(); }
  void join();
  void detach() { thread_.reset(); }

  /// For models: after `successes` more starts, one throws std::system_error.
  static void fail_start_after(unsigned successes);

 private:
  void start(std::function<void()> body);

  std::optional<unsigned> thread_;
};

class Mutex {
 public:
  constexpr Mutex() noexcept = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  void lock();
  [[nodiscard]] bool try_lock();
  void unlock();

 private:
  bool held_ = false;
  verify::VectorClock clock_;
};

template <class T>
  requires std::is_trivially_destructible_v<T>
[[nodiscard]] T& per_thread() noexcept {
  struct Slot {
    std::uint64_t schedule;
    T instance;
  };
  static constinit std::array<Slot, verify::kMaxThreads> slots{};
  Slot& slot = slots[verify::this_thread()];
  if (slot.schedule != verify::this_schedule()) {
    std::construct_at(&slot)->schedule = verify::this_schedule();
  }
  return slot.instance;
}

[[nodiscard]] inline const void* thread_identity() noexcept {
  struct Tag {};
  return &per_thread<Tag>();
}

[[nodiscard]] inline std::size_t thread_number() noexcept { return verify::this_thread(); }
[[nodiscard]] inline std::uint32_t thread_hash() noexcept {
  return static_cast<std::uint32_t>(verify::this_thread() * kGoldenRatio >> 32);
}
[[nodiscard]] inline std::uint32_t current_processor() noexcept { return kUnknownProcessor; }

template <class T>
struct Immortal {
  static inline std::optional<T> instance;
  static inline const bool kAdded =
      verify::around_each_schedule([] { instance.emplace(); }, [] { instance.reset(); });
};

template <class T>
[[nodiscard]] T& immortal() noexcept {
  static_cast<void>(Immortal<T>::kAdded);
  return *Immortal<T>::instance;
}

template <class T>
[[nodiscard]] T* immortal_in_pages() noexcept {
  return &immortal<T>();
}

/// Made anew in every schedule. Making it must take no step, and it must end up owning no memory.
template <class T>
[[nodiscard]] T& per_process() {
  alignas(T) static std::array<std::byte, sizeof(T)> storage;
  static T* instance = nullptr;
  static std::uint64_t schedule = 0;
  if (std::exchange(schedule, verify::this_schedule()) != verify::this_schedule() || !instance) {
    instance = new (storage.data()) T();
  }
  return *instance;
}

/// The same sequence in every schedule.
[[nodiscard]] std::uint64_t fresh_seed();

}  // namespace sluice::platform
