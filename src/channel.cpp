#include <exception>

#include <sluice/detail/channel/sides.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {
namespace {

class UnwoundSender final : public StatusError {
 public:
  UnwoundSender() : StatusError(Status::cancelled) {}

  [[nodiscard]] const char* what() const noexcept override {
    return "sluice: the channel is cancelled, because an exception unwound the stack of one of its "
           "Senders; to keep it whole, catch the exception while that Sender lives, or reset() it";
  }
};

}  // namespace

std::exception_ptr unwound_sender_error() noexcept {
  SLUICE_TRY { return std::make_exception_ptr(UnwoundSender()); }
  SLUICE_CATCH_ALL {
    return std::current_exception();
  }
}

}  // namespace sluice::detail
