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

/// The first `count` steps of a Fisher-Yates shuffle, as a plan: which positions are drawn, and
/// which of the undrawn slots at the front moves into each gap.
///
/// It reads no shared memory, so any thread can compute it again. Every move is from the first
/// `count` positions to a distinct one beyond, so they can be made in any order.
class DrawPlan {
 public:
  struct Move {
    std::uint32_t from;
    std::uint32_t to;
  };

  /// Each step draws the position that is `offset_at(step)` past its own.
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
  /// Where the element that is now at `position` began.
  [[nodiscard]] std::uint32_t& occupant_of(std::uint32_t position) noexcept {
    auto maybe_touched = touched_[position % touched_.size()];
    if (maybe_touched) {
      for (Move& move : std::span(moves_.data(), moved_)) {
        if (move.to == position) return move.from;
      }
    }
    maybe_touched = true;
    moves_[moved_] = {position, position};
    return moves_[moved_++].from;
  }

  std::uint32_t count_;
  std::uint32_t moved_ = 0;
  std::array<std::uint32_t, kLargestDraw> front_;
  std::array<Move, kLargestDraw> moves_;
  std::bitset<1024> touched_;  // A Bloom filter, which saves nearly every search of `moves_`.
};

}  // namespace sluice::detail
