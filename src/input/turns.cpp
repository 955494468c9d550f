#include <sluice/input/detail/turns.hpp>

namespace sluice::detail {

Turns::Turns(std::size_t seats) : seats_(seats) {
  for (std::size_t seat = 0; seat < seats; ++seat) {
    seats_[seat].previous = (seat + seats - 1) % seats;
    seats_[seat].next = (seat + 1) % seats;
  }
  pass(seats - 1);
}

bool Turns::await(std::size_t seat, const std::stop_token& token) {
  return seats_[seat].hand.pop(token).has_value();
}

void Turns::pass(std::size_t seat) {
  // There is one baton, so the hand is empty.
  static_cast<void>(seats_[seats_[seat].next].hand.push(Baton{}));
}

void Turns::leave(std::size_t seat) {
  const Seat& leaving = seats_[seat];
  seats_[leaving.previous].next = leaving.next;
  seats_[leaving.next].previous = leaving.previous;
  pass(seat);
}

}  // namespace sluice::detail
