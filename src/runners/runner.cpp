#include <stdexcept>
#include <string>

#include <sluice/detail/runners/runner.hpp>

namespace sluice::detail {

RunnerOptions Runner::checked(RunnerOptions options, std::size_t operations) {
  if (options.name.empty()) options.name = options.queue_name;
  if (operations == 0) {
    throw std::invalid_argument("sluice: runner '" + options.name + "' has no enqueue operation");
  }
  if (const auto period = options.start_within.period(); period && period->count() <= 0) {
    throw std::invalid_argument("sluice: runner '" + options.name +
                                "' needs a positive start_within");
  }
  return options;
}

std::string Runner::not_started_message(const RunnerOptions& options) {
  return "sluice: runner '" + options.name + "' of queue '" + options.queue_name +
         "' has not been started; call start() or start_queue_runners()" +
         (options.start_within.cancels() ? ", or raise start_within" : "");
}

}  // namespace sluice::detail
