#include "model.hpp"

namespace sluice::verify {

std::vector<Model>& all_models() {
  static std::vector<Model> models;
  return models;
}

bool add_model(std::string_view promise, void (*body)(), Options options, Where at) {
  std::string_view file = at.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  std::string name(file.substr(0, file.rfind('.')));
  all_models().push_back({name.append("/").append(promise), body, std::move(options)});
  return true;
}

void concurrently(std::initializer_list<std::function<void()>> threads) {
  // The caller wakes once, at the end, so that it adds no schedules of its own.
  std::size_t running = threads.size();
  std::array<unsigned, kMaxThreads> started{};
  std::size_t count = 0;
  for (const auto& body : threads) {
    started[count++] = start_thread([&body, &running] {
      body();
      if (--running == 0) wake(&running);
    });
  }
  if (running != 0) sleep_on(&running);
  for (std::size_t i = 0; i != count; ++i) join_thread(started[i]);
}

void with_one_frozen(std::function<void()> victim,
                     std::initializer_list<std::function<void()>> others) {
  const unsigned thread = start_thread(std::move(victim));
  allow_freezing(thread);
  concurrently(others);
  thaw(thread);
  join_thread(thread);
}

}  // namespace sluice::verify
