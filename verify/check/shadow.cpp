// An access is kept until a later one makes it redundant: whatever would race with the old one
// would race with the new one too. So no race in a schedule is missed.

#include "check/shadow.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>

#include "check/heap.hpp"
#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"

namespace sluice::check {
namespace {

constexpr std::size_t kWord = 8;
constexpr std::size_t kBlock = 256;

/// One bit for each byte of a word.
using Bytes = std::uint8_t;

struct PastAccess {
  PastAccess* next;
  Place place;
  std::uint32_t time;
  std::uint16_t thread;
  Bytes bytes;
  AccessKind use;
};

struct Attachment {
  Attachment* next;
  const void* kind;
  void* state;
  Bytes first_byte;
};

struct WordShadow {
  PastAccess* accesses;
  Attachment* attachments;
};

using BlockShadow = std::array<WordShadow, kBlock / kWord>;

class Shadows {
 public:
  [[nodiscard]] WordShadow& at(std::uintptr_t address) {
    const std::uintptr_t number = address / kBlock;
    Recent& recent = recent_[number % recent_.size()];
    if (recent.shadow == nullptr || recent.number != number) recent = {number, &blocks_[number]};
    return (*recent.shadow)[address % kBlock / kWord];
  }

  /// Calls `visit(word, address)` for the words of `memory` that have a shadow.
  void for_each_in(Region memory, auto visit) {
    for (std::uintptr_t address = memory.begin; address < memory.end();) {
      const std::uintptr_t end = std::min(address / kBlock * kBlock + kBlock, memory.end());
      if (const auto block = blocks_.find(address / kBlock); block != blocks_.end()) {
        for (; address < end; address += kWord)
          visit(block->second[address % kBlock / kWord], address);
      }
      address = end;
    }
  }

  [[nodiscard]] PastAccess* keep(const PastAccess& access) {
    if (spare_ == nullptr) return make<PastAccess>(access);
    return &(*std::exchange(spare_, spare_->next) = access);
  }

  void drop(PastAccess*& link) {
    PastAccess* const access = std::exchange(link, link->next);
    access->next = std::exchange(spare_, access);
  }

 private:
  struct Recent {
    std::uintptr_t number;
    BlockShadow* shadow;
  };

  std::unordered_map<std::uintptr_t, BlockShadow, std::hash<std::uintptr_t>, std::equal_to<>,
                     ArenaAllocator<std::pair<const std::uintptr_t, BlockShadow>>>
      blocks_;
  std::array<Recent, 64> recent_{};
  PastAccess* spare_ = nullptr;
};

Shadows& shadows() {
  static constinit Shadows* instance = nullptr;
  if (instance == nullptr) instance = make<Shadows>();
  return *instance;
}

bool writes(AccessKind use) { return use != AccessKind::read && use != AccessKind::atomic_read; }
bool is_atomic(AccessKind use) {
  return use == AccessKind::atomic_read || use == AccessKind::atomic_write;
}

bool conflict(AccessKind a, AccessKind b) {
  return (writes(a) || writes(b)) && !(is_atomic(a) && is_atomic(b));
}

/// Whether every access that conflicts with `old` also conflicts with `use`.
bool subsumes(AccessKind use, AccessKind old) {
  return (writes(use) || !writes(old)) && (!is_atomic(use) || is_atomic(old));
}

const char* to_string(AccessKind use) {
  constexpr std::array kNames{"read", "write", "atomic read", "atomic write", "free"};
  return kNames[static_cast<std::size_t>(use)];
}

bool happens_before_now(const PastAccess& past) {
  if (past.thread == self->number) return true;
  const unsigned slot = all_threads()[past.thread]->slot;
  return slot == self->slot || view()[slot] >= past.time;
}

[[noreturn]] void fail_for_race(const PastAccess& past, std::uintptr_t address, AccessKind use) {
  fail_after(past.place,
             use == AccessKind::free ? "data race, and so a use after free" : "data race",
             "Nothing orders T%u's %s of %p after this %s by T%u:", self->number, to_string(use),
             pointer_to(address), to_string(past.use), past.thread);
}

void access_word(std::uintptr_t address, Bytes bytes, AccessKind use) {
  WordShadow& word = shadows().at(address);
  // An ordinary access belongs to the time that the thread's next release will publish.
  const auto time = static_cast<std::uint32_t>(view()[self->slot] + (is_atomic(use) ? 0 : 1));
  const auto thread = static_cast<std::uint16_t>(self->number);

  // The usual case: a read that repeats the word's latest access, which raced with nothing.
  if (PastAccess* const last = word.accesses; last != nullptr && !writes(use) && last->use == use &&
                                              last->thread == thread && last->bytes == bytes) {
    last->place = self->place;
    last->time = time;
    return;
  }

  for (PastAccess** link = &word.accesses; *link != nullptr;) {
    PastAccess& past = **link;
    if ((past.bytes & bytes) != 0) {
      if (!happens_before_now(past)) {
        if (conflict(use, past.use)) fail_for_race(past, address, use);
      } else if (subsumes(use, past.use)) {
        past.bytes &= static_cast<Bytes>(~bytes);
      }
    }
    if (past.bytes == 0) {
      shadows().drop(*link);
    } else {
      link = &past.next;
    }
  }

  PastAccess* const last = word.accesses;
  if (last != nullptr && last->time == time && last->thread == thread && last->use == use &&
      last->place.pc == self->place.pc && last->place.frame == self->place.frame) {
    last->bytes |= bytes;  // A loop over bytes.
  } else {
    word.accesses = shadows().keep({last, self->place, time, thread, bytes, use});
  }

  if (use != AccessKind::write) return;
  for (Attachment* attached = word.attachments; attached != nullptr; attached = attached->next) {
    if ((attached->first_byte & bytes) != 0) attached->state = nullptr;
  }
}

}  // namespace

void access(const volatile void* object, std::size_t size, AccessKind use) {
  const Region memory{address_of(object), size};
  if (use == AccessKind::free) {
    return shadows().for_each_in(memory, [](const WordShadow& word, std::uintptr_t address) {
      for (const PastAccess* past = word.accesses; past != nullptr; past = past->next) {
        if (!happens_before_now(*past)) fail_for_race(*past, address, AccessKind::free);
      }
    });
  }

  check_not_freed(memory, to_string(use));
  if (!schedule.is_concurrent) return;
  for (std::uintptr_t address = memory.begin; address < memory.end();) {
    const std::size_t offset = address % kWord;
    const std::size_t count = std::min(kWord - offset, memory.end() - address);
    access_word(address, static_cast<Bytes>(((1U << count) - 1) << offset), use);
    address += count;
  }
}

void forget(Region memory) {
  shadows().for_each_in(memory, [](WordShadow& word, std::uintptr_t /*address*/) {
    while (word.accesses != nullptr) shadows().drop(word.accesses);
    word.attachments = nullptr;
  });
}

void*& attachment(const volatile void* object, const void* kind) {
  WordShadow& word = shadows().at(address_of(object));
  const auto first_byte = static_cast<Bytes>(1U << (address_of(object) % kWord));
  for (Attachment* attached = word.attachments; attached != nullptr; attached = attached->next) {
    if (attached->kind == kind && attached->first_byte == first_byte) return attached->state;
  }
  word.attachments = make<Attachment>(Attachment{word.attachments, kind, nullptr, first_byte});
  return word.attachments->state;
}

}  // namespace sluice::check
