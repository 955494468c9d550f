#include <ostream>
#include <string>

#include <sluice/status.hpp>

namespace sluice {
namespace {

std::string message_for(Status status) {
  std::string message = "sluice: no value, the status is '" + std::string(to_string(status)) + "'";
  if (status == Status::cancelled) {
    message +=
        " (by cancel(), a stop, an error, or the destruction of the runner or stage that "
        "feeds the queue; an error is in the queue's cause(). A channel is also cancelled, with no "
        "cause, if an exception unwound one of its Senders, or its last Receiver has gone)";
  }
  return message;
}

}  // namespace

std::string_view to_string(Status status) noexcept {
  switch (status) {
    case Status::ok: return "ok";
    case Status::empty: return "empty";
    case Status::full: return "full";
    case Status::timeout: return "timeout";
    case Status::stopped: return "stopped";
    case Status::closed: return "closed";
    case Status::cancelled: return "cancelled";
  }
  return "invalid";
}

std::ostream& operator<<(std::ostream& out, Status status) { return out << to_string(status); }

std::ostream& operator<<(std::ostream& out, const Transferred& transferred) {
  return out << transferred.count << " (" << transferred.status << ')';
}

StatusError::StatusError(Status status)
    : std::runtime_error(message_for(status)), status_(status) {}

}  // namespace sluice
