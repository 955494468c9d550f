// Padding, casting and reshaping.

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/records/padding.hpp>
#include <sluice/records/tensor_conversions.hpp>

#include "expectations.hpp"
#include "handmade.hpp"

namespace sluice::testing {
namespace {

TEST(Padding, FillsRaggedRowsAtTheirEnds) {
  EXPECT_EQ(pad(Ragged<Int>{{1, 2, 3}, {0, 1, 1, 3}}, 9),
            (Padded<Int>{{{3, 2}, {1, 9, 9, 9, 2, 3}}, {1, 0, 2}}));
  EXPECT_EQ(pad(RaggedSequences<Int>{{{1, 2, 3, 4}, {0, 1, 3, 4}}, {0, 2, 3}}),
            (Padded<Int>{{{2, 2, 2}, {1, 0, 2, 3, 4, 0, 0, 0}}, {2, 1}}));
  EXPECT_EQ(pad(Ragged<Int>{}).tensor.shape, (Shape{0, 0}));
}

TEST(Padding, StacksVectors) {
  struct Sentence {
    Ints tokens;
  };
  const std::vector<Sentence> batch{{{1}}, {{2, 3}}};
  EXPECT_EQ(stack_padded(batch, &Sentence::tokens, -1),
            (Padded<Int>{{{2, 2}, {1, -1, 2, 3}}, {1, 2}}));
  EXPECT_TRUE(throws<std::invalid_argument>([&] { return stack(batch, &Sentence::tokens); }));
}

TEST(Padding, StacksTensorsOfOneRankInEveryDimension) {
  std::vector<Tensor<Int>> batch{{{1, 3}, {1, 2, 3}}, {{2, 1}, {4, 5}}, {{0, 2}, {}}};
  EXPECT_EQ(stack_padded(batch),
            (Padded<Int>{{{3, 2, 3}, {1, 2, 3, 0, 0, 0, 4, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 0}},
                         {1, 2, 0}}));
  for (const Shape& wrong : {Shape{2}, Shape{1, 1}}) {
    batch[1].shape = wrong;
    EXPECT_TRUE(throws<std::invalid_argument>([&] { return stack_padded(batch); }, {"item 1"}));
  }
}

TEST(Cast, KeepsTheShapeAndCutsFractions) {
  EXPECT_EQ(cast<float>(Tensor<std::uint8_t>{{1, 2}, {0, 255}}), (Tensor<float>{{1, 2}, {0, 255}}));
  EXPECT_EQ(cast<std::uint8_t>(Tensor<float>{{2}, {-0.9F, 255.9F}}),
            (Tensor<std::uint8_t>{{2}, {0, 255}}));
  EXPECT_EQ(cast<Int>(Tensor<float>{{}, {-0x1p63F}}).values[0], std::numeric_limits<Int>::min());
}

TEST(Cast, RefusesWhatAnIntegerCannotHold) {
  for (const float value : {0x1p63F, -0x1p64F, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_TRUE(throws<std::range_error>([&] { return cast<Int>(Tensor<float>{{}, {value}}); }));
  }
  for (const Int value : {-1, 256}) {
    EXPECT_TRUE(
        throws<std::range_error>([&] { return cast<std::uint8_t>(Tensor<Int>{{2}, {0, value}}); },
                                 {"value 1 is " + std::to_string(value)}));
  }
}

TEST(Reshape, InfersOneLengthAndMovesTheValues) {
  Tensor<Int> six{{6}, {1, 2, 3, 4, 5, 6}};
  for (const Shape& wrong :
       {Shape{4}, Shape{4, kInferred}, Shape{kInferred, kInferred}, Shape{0, kInferred}, Shape{}}) {
    EXPECT_TRUE(throws<std::invalid_argument>([&] { return reshape(six, wrong); }, {"reshape"}));
  }
  EXPECT_EQ(reshape(six, {kInferred, 2}), (Tensor<Int>{{3, 2}, six.values}));
  const Int* const block = six.values.data();
  EXPECT_EQ(reshape(std::move(six), {2, 3}).values.data(), block);
}

}  // namespace
}  // namespace sluice::testing
