#include <cstdio>

#include <sluice/coordinator.hpp>
#include <sluice/detail/error/what.hpp>

namespace sluice {
namespace {

std::string listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "'" : ", '") + name + "'";
  return list;
}

}  // namespace

StragglerError::StragglerError(std::vector<std::string> names)
    : std::runtime_error("sluice: still running after the grace period: " + listed(names)),
      names_(std::make_shared<const std::vector<std::string>>(std::move(names))) {}

void Coordinator::print_lost_error(const std::exception_ptr& error) noexcept {
  detail::with_what(error, "not a std::exception", [](const char* what) {
    std::fprintf(stderr, "sluice: a thread failed, and no join() reported it: %s\n", what);
  });
}

void Coordinator::refuse_clear_stop(const std::vector<std::string>& running) {
  throw std::logic_error("sluice: clear_stop() with threads still running: " + listed(running));
}

}  // namespace sluice
