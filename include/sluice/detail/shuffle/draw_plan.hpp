#pragma once

#include <array>
#include <bitset>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The most slots that a batch pop draws in one step.
inline constexpr std::uint32_t kLargestDraw = platform::tuned(32U, 3U);

/// The first `count` steps of a Fisher-Yates shuffle, worked out on paper: which places are drawn,
/// and how those that were passed over at the front fill the gaps further in.
///
/// It reads no shared memory, so any thread can work it out again. Every move is from the first
/// `count` places to a distinct one beyond, so they can be made in any order.
class DrawPlan {
 public:
  struct Move {
    std::uint32_t from;
    std::uint32_t to;
  };

  /// Each step draws the place that is `offset_at(step)` past its own.
  DrawPlan(std::uint32_t count, std::invocable<std::uint32_t> auto offset_at) noexcept
      : count_(count) {
    std::iota(front_.begin(), front_.end(), 0U);
    for (std::uint32_t step = 0; step < count; ++step) {
      const std::uint32_t chosen = step + offset_at(step);
      std::swap(front_[step], chosen < count ? front_[chosen] : occupant_of(chosen));
    }
  }

  /// In the order drawn.
  [[nodiscard]] std::span<const std::uint32_t> drawn() const noexcept {
    return {front_.data(), count_};
  }
  [[nodiscard]] std::span<const Move> moves() const noexcept { return {moves_.data(), moved_}; }

 private:
  /// Where the element that is now at `place` began.
  [[nodiscard]] std::uint32_t& occupant_of(std::uint32_t place) noexcept {
    auto maybe_touched = touched_[place % touched_.size()];
    if (maybe_touched) {
      for (Move& move : std::span(moves_.data(), moved_)) {
        if (move.to == place) return move.from;
      }
    }
    maybe_touched = true;
    moves_[moved_] = {place, place};
    return moves_[moved_++].from;
  }

  std::uint32_t count_;
  std::uint32_t moved_ = 0;
  std::array<std::uint32_t, kLargestDraw> front_;
  std::array<Move, kLargestDraw> moves_;
  std::bitset<1024> touched_;  // Saves nearly every search of `moves_`.
};

}  // namespace sluice::detail
