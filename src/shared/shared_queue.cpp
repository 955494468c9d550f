// Creating and opening a SharedQueue's segment.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

#include <sluice/shared_queue.hpp>

namespace sluice {
namespace detail::shared {
namespace {

using platform::SharedFile;

// As docs/shared-queue.md has it, for 32-bit and 64-bit programs alike.
static_assert(sizeof(Header) == 32 && offsetof(Header, message_size) == 16);
static_assert(offsetof(ControlBlock, gate) == 128 && offsetof(ControlBlock, free) == 256 &&
              offsetof(ControlBlock, stored) == 640 && offsetof(ControlBlock, causes) == 1024 &&
              offsetof(ControlBlock, peers) == 9216 && sizeof(ControlBlock) == 107'648);
static_assert(offsetof(PeerWords, scans) == 16 && offsetof(PeerWords, entries) == 128);
static_assert(sizeof(SlotRecord) == 24 && sizeof(PeerEntry) == 24 && sizeof(RingWord) == 8);
static_assert(RingWord::is_always_lock_free && platform::Atomic<SlotState>::is_always_lock_free);

constexpr bool is_within(std::uint64_t value, std::uint64_t most) {
  return value >= 1 && value <= most;
}

Header header_for(const SharedOptions& options) {
  const auto require = [](const char* option, std::uint64_t value, std::uint64_t most) {
    if (is_within(value, most)) return;
    throw std::invalid_argument(std::string("sluice: a shared queue's ") + option +
                                " must be from 1 to " + std::to_string(most) + ", not " +
                                std::to_string(value));
  };
  require("capacity", options.capacity, Offsets::kMostCapacity);
  require("message_size", options.message_size, Offsets::kMostMessageSize);
  require("max_deliveries", options.max_deliveries, UINT32_MAX);
  if ((options.mode & ~0177U) != 0600) {
    throw std::invalid_argument(
        "sluice: a shared queue's mode must be from 0600 to 0777, so that its owner can use it");
  }
  return {.capacity = static_cast<std::uint32_t>(options.capacity),
          .message_size = options.message_size,
          .max_deliveries = std::min(options.max_deliveries, SlotState::kMostDeliveries),
          .cancel_on_death = options.cancel_on_death ? 1U : 0U};
}

Header read_header(std::span<const std::byte> bytes, const std::string& subject) {
  Header header{.magic = {}};
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != kMagic) throw std::runtime_error(subject + " is not a shared queue");
  if (header.version != kLayoutVersion) {
    throw std::runtime_error(subject + " has layout version " + std::to_string(header.version) +
                             ", and this program knows version " + std::to_string(kLayoutVersion));
  }
  if (!is_within(header.capacity, Offsets::kMostCapacity) ||
      !is_within(header.message_size, Offsets::kMostMessageSize) ||
      !is_within(header.max_deliveries, SlotState::kMostDeliveries) || header.cancel_on_death > 1 ||
      Offsets(header).end != bytes.size()) {
    throw std::runtime_error(subject + " is damaged: its header does not describe a queue of " +
                             std::to_string(bytes.size()) + " bytes");
  }
  return header;
}

void require_same(const Header& found, const Header& wanted, const std::string& subject) {
  const auto compare = [&](const char* option, auto Header::* field) {
    if (found.*field == wanted.*field) return;
    throw std::invalid_argument(subject + " exists with " + option + " " +
                                std::to_string(found.*field) + ", not " +
                                std::to_string(wanted.*field));
  };
  compare("capacity", &Header::capacity);
  compare("message_size", &Header::message_size);
  compare("max_deliveries", &Header::max_deliveries);
  compare("cancel_on_death", &Header::cancel_on_death);
}

/// An empty queue, whose messages have no memory yet.
SharedFile make_segment(SharedFile make_file(std::uint64_t, unsigned),
                        const SharedOptions& options) {
  const Header header = header_for(options);
  const Offsets offsets(header);
  SharedFile file = make_file(offsets.end, options.mode);
  file.reserve(offsets.messages);
  SegmentView(file.bytes().data(), header).format();
  return file;
}

[[noreturn]] void refuse_name(std::errc why, const char* verb, std::string_view name) {
  throw std::system_error(std::make_error_code(why), std::string("sluice: cannot ") + verb +
                                                         " the shared queue " + std::string(name));
}

}  // namespace
}  // namespace detail::shared

SharedQueue SharedQueue::attach(platform::SharedFile file, std::string_view name,
                                const SharedOptions* options) {
  using namespace detail::shared;
  const std::string subject = "sluice: " + std::string(name);
  const Header header = read_header(file.bytes(), subject);
  if (options != nullptr) require_same(header, header_for(*options), subject);
  file.reserve(file.bytes().size());
  const SegmentView segment(file.bytes().data(), header);
  return {std::move(file), segment};
}

SharedQueue SharedQueue::create(std::string_view name, const SharedOptions& options) {
  using namespace detail::shared;
  if (!SharedFile::open(name)) {
    // Whatever else can fail comes first, so that an error leaves no name behind.
    SharedQueue queue = attach(make_segment(SharedFile::draft, options), name);
    if (queue.peer_->file().publish(name)) return queue;
  }
  refuse_name(std::errc::file_exists, "create", name);
}

SharedQueue SharedQueue::open(std::string_view name) {
  std::optional file = platform::SharedFile::open(name);
  if (!file) detail::shared::refuse_name(std::errc::no_such_file_or_directory, "open", name);
  return attach(*std::move(file), name);
}

// Racing creators could together fill a /dev/shm in which one queue fits. So the name is settled
// first, and then each peer sees to it that this one file has its memory.
SharedQueue SharedQueue::open_or_create(std::string_view name, const SharedOptions& options) {
  using namespace detail::shared;
  for (;;) {
    if (std::optional file = SharedFile::open(name)) {
      return attach(*std::move(file), name, &options);
    }
    std::optional<SharedFile> draft;
    try {
      draft.emplace(make_segment(SharedFile::draft, options));
    } catch (const std::system_error&) {
      if (!SharedFile::open(name)) throw;  // Or the room went to a rival, which has won.
    }
    if (draft && draft->publish(name)) return attach(*std::move(draft), name);
  }
}

SharedQueue SharedQueue::unnamed(const SharedOptions& options) {
  return attach(detail::shared::make_segment(platform::SharedFile::anonymous, options),
                "an unnamed queue");
}

SharedQueue SharedQueue::from_fd(int fd) {
  return attach(platform::SharedFile::duplicate(fd), "descriptor " + std::to_string(fd));
}

bool SharedQueue::remove(std::string_view name) { return platform::SharedFile::remove(name); }

}  // namespace sluice
