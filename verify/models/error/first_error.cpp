#include <exception>

#include <sluice/detail/error/first_error.hpp>

#include "model.hpp"

namespace sluice::verify {

// One thread needs no order, so driver/self_test has this model leave its mutants alive.
SLUICE_MODEL(a_second_offer_is_dropped, .random = 1) {
  const std::exception_ptr one = std::make_exception_ptr(1);
  detail::FirstError first;
  first.offer(one);
  first.offer(std::make_exception_ptr(2));
  SLUICE_EXPECT(first.get() == one);
}

SLUICE_MODEL(the_first_offer_is_kept_and_safely_read, .random = 2'000, .bound = kFullSearch,
             .reaches = {"read while racing"}) {
  const std::exception_ptr one = std::make_exception_ptr(1);
  const std::exception_ptr two = std::make_exception_ptr(2);
  detail::FirstError first;
  std::exception_ptr seen_by_offerer;
  std::exception_ptr seen_by_reader;

  concurrently({
      [&] { first.offer(one); },
      [&] {
        first.offer(two);
        seen_by_offerer = first.get();
      },
      [&] { seen_by_reader = first.get(); },
  });

  const std::exception_ptr kept = first.get();
  SLUICE_EXPECT(kept == one || kept == two);
  SLUICE_EXPECT(seen_by_offerer == kept);
  SLUICE_EXPECT(seen_by_reader == kept || !seen_by_reader);
  if (seen_by_reader) reached("read while racing");
}

}  // namespace sluice::verify
