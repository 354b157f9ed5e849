#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "inference/kernels/attention.h"
#include "inference/kernels/dispatch.h"
#include "inference/kernels/packing.h"
#include "support/support.h"

namespace turnout::inference::kernels {

extern const Kernels emulated_avx2;
extern const Kernels emulated_avx_vnni;
extern const Kernels emulated_avx512_vnni;

namespace {

using Floats = std::vector<float>;
using Size = std::size_t;
using testing::FloatNear;
using testing::Pointwise;

Floats gaussian(Size count, unsigned seed, float deviation = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

double exact_dot(const float* a, const float* b, Size n) {
  double sum = 0;
  for (Size i = 0; i < n; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

// The transform is orthogonal, so its inverse is its transpose.
Floats unrotated(const Floats& rotated) {
  Floats row(rotated.size());
  Floats basis(rotated.size());
  Floats image(rotated.size());
  for (Size i = 0; i < row.size(); ++i) {
    basis[i] = 1;
    plain.rotate(basis.data(), row.size() / kBlock, image.data());
    row[i] = static_cast<float>(exact_dot(image.data(), rotated.data(), row.size()));
    basis[i] = 0;
  }
  return row;
}

// inputs[rows][depth] times the transpose of weights[columns][depth]. With `raw`, the integer sums
// themselves.
Floats int8_product(const Kernels& k, const Floats& inputs, const Floats& weights, Size blocks, bool raw) {
  const Size depth = blocks * kBlock;
  const Size rows = inputs.size() / depth;
  const Size columns = weights.size() / depth;
  std::vector<std::uint8_t> packed(weights.size());
  Floats scales(columns);
  for (Size c = 0; c < columns; ++c) {
    const float scale = pack_int8_column(k, &weights[c * depth], blocks, c, packed.data());
    scales[c] = raw ? 1 : scale;
  }
  std::vector<ActivationBlock> quantised(rows * blocks);
  std::vector<RowScale> row_scales(rows);
  Floats rotated(depth);
  for (Size r = 0; r < rows; ++r) {
    k.rotate(&inputs[r * depth], blocks, rotated.data());
    row_scales[r] = k.quantise(rotated.data(), blocks, &quantised[r * blocks]);
    if (raw) row_scales[r].scale = 1;
  }
  const Floats bias(columns, raw ? 0 : 0.5F);
  Floats out(rows * columns);
  k.int8_product({quantised.data(), row_scales.data(), rows, blocks, packed.data(), scales.data(),
                  bias.data(), columns, out.data(), columns});
  return out;
}

std::vector<const Kernels*> all_sets() {
  std::vector<const Kernels*> sets = supported();
  sets.insert(sets.end(), {&emulated_avx2, &emulated_avx_vnni, &emulated_avx512_vnni});
  return sets;
}

class EachSet : public testing::TestWithParam<const Kernels*> {
 protected:
  // What `compute` gives with this set, after checking that the plain twin gives the same bits.
  template <typename Compute>
  Floats like_plain(const Compute& compute) const {
    Floats result = compute(*GetParam());
    EXPECT_EQ(result, compute(plain));
    return result;
  }
};

INSTANTIATE_TEST_SUITE_P(Kernels, EachSet, testing::ValuesIn(all_sets()), [](const auto& set) {
  std::string name = set.param->name;
  std::replace(name.begin(), name.end(), '-', '_');
  return set.index < supported().size() ? name : "emulated_" + name;
});

TEST_P(EachSet, IntegerSumsEqualThePlainTwinsForEveryTileHeight) {
  for (const Size rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
    const Size blocks = 1 + rows % 3;
    const Floats inputs = gaussian(rows * blocks * kBlock, rows);
    const Floats weights = gaussian((rows == 7 ? 128 : 64) * blocks * kBlock, 99);
    like_plain([&](const Kernels& k) { return int8_product(k, inputs, weights, blocks, true); });
  }
}

TEST_P(EachSet, SumsAreExactWhenInputsLineUpWithWeights) {
  // Equal and opposite rows reach the Cauchy-Schwarz bound: flat ones by the chains, a sparse one by the
  // values.
  Floats sparse(kBlock);
  sparse[0] = sparse[1] = 1;
  Floats rows;
  for (const Floats& rotated : {Floats(kBlock, 1), Floats(kBlock, -1), sparse, gaussian(kBlock, 1)}) {
    const Floats row = unrotated(rotated);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  Floats weights = rows;
  weights.resize(kBlock * kBlock);
  const Floats sums = like_plain([&](const Kernels& k) { return int8_product(k, rows, weights, 1, true); });
  EXPECT_GT(sums[0], 60000);  // two chains, each near 2^15
  EXPECT_EQ(sums[1], -sums[0]);
  EXPECT_EQ(sums[2 * kBlock + 2], 2 * kMaxActivation * kWeightZero);
}

TEST_P(EachSet, Int8ProductIsCloseToTheExactOneDespiteOutliers) {
  constexpr Size kRows = 3;
  constexpr Size kDepth = 6 * kBlock;
  Floats inputs = gaussian(kRows * kDepth, 1);
  inputs[7] = 300;
  std::fill_n(&inputs[2 * kDepth], kDepth, 0.F);
  const Floats weights = gaussian(kBlock * kDepth, 2);
  const Floats out = like_plain([&](const Kernels& k) { return int8_product(k, inputs, weights, 6, false); });
  for (Size i = 0; i < out.size(); ++i) {
    const float* row = &inputs[i / kBlock * kDepth];
    // Rounding adds under 2.5% of |row| times the weights' deviation of 1; this allows four times that.
    EXPECT_NEAR(out[i], exact_dot(row, &weights[i % kBlock * kDepth], kDepth) + 0.5,
                0.1 * std::sqrt(exact_dot(row, row, kDepth)));
  }
}

TEST_P(EachSet, RotationKeepsProductsAndSpreadsASpike) {
  for (const Size blocks : {1, 2, 6, 9, 11, 15, 28}) {
    const Size depth = blocks * kBlock;
    const auto rotate = [&](const Floats& row) {
      return like_plain([&](const Kernels& k) {
        Floats out(depth);
        k.rotate(row.data(), blocks, out.data());
        return out;
      });
    };
    const Floats a = gaussian(depth, 1);
    Floats spike(depth);
    spike[5] = 1;
    const Floats spread = rotate(spike);
    EXPECT_NEAR(exact_dot(rotate(a).data(), spread.data(), depth), a[5], 1e-5);
    for (const float value : spread) ASSERT_LE(std::abs(value), 0.125);
  }
}

TEST_P(EachSet, FloatProductHandlesAnyShapeAndStride) {
  constexpr Size kDepth = 9;
  for (const Size rows : {1, 4, 11}) {
    for (const Size columns : {3, 16, 37, 64}) {
      const Floats a = gaussian(kDepth * rows, 1);  // read transposed
      const Floats b = gaussian(kDepth * columns, 2);
      const Floats out = like_plain([&](const Kernels& k) {
        Floats sums(rows * (columns + 1), 1);
        k.float_product(
            {a.data(), 1, rows, b.data(), columns, sums.data(), columns + 1, rows, kDepth, columns, true});
        return sums;
      });
      Floats expected(out.size(), 1);
      for (Size r = 0; r < rows; ++r) {
        for (Size c = 0; c < columns; ++c) {
          for (Size d = 0; d < kDepth; ++d)
            expected[r * (columns + 1) + c] += a[d * rows + r] * b[d * columns + c];
        }
      }
      EXPECT_THAT(out, Pointwise(FloatNear(1e-5), expected));
    }
  }
}

TEST_P(EachSet, LoopsMatchTheirFormulas) {
  for (const Size n : {1, 7, 16, 29, 100}) {
    const Floats x = gaussian(n, 1, 4);
    const Floats y = gaussian(n, 2);
    const Floats z = gaussian(n, 3);
    const auto check = [&](const auto& in_place, const auto& formula) {
      const Floats result = like_plain([&](const Kernels& k) {
        Floats values = x;
        in_place(k, values.data());
        return values;
      });
      for (Size i = 0; i < n; ++i) EXPECT_NEAR(result[i], formula(i), 4e-6 * (1 + std::abs(formula(i)))) << n;
    };
    const auto count = static_cast<double>(n);
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
    const double square = exact_dot(x.data(), x.data(), n) / count;
    double exps = 0;
    double spread = 0;
    for (Size i = 0; i < n; ++i) {
      exps += std::exp(x[i]);
      spread += (1 + std::pow(x[i] - y[i], 2)) * 2;
    }

    check([&](const Kernels& k, float* v) { k.add(v, y.data(), n); }, [&](Size i) { return x[i] + y[i]; });
    check([&](const Kernels& k, float* v) { k.gelu(v, n); },
          [&](Size i) { return x[i] * std::erfc(-x[i] * M_SQRT1_2) / 2; });
    check([&](const Kernels& k, float* v) { k.swiglu(x.data(), y.data(), n, v); },
          [&](Size i) { return x[i] / (1 + std::exp(-x[i])) * y[i]; });
    check([&](const Kernels& k, float* v) { k.layer_norm(v, y.data(), z.data(), 0.1F, n); },
          [&](Size i) { return (x[i] - mean) / std::sqrt(square - mean * mean + 0.1) * y[i] + z[i]; });
    check([&](const Kernels& k, float* v) { k.rms_norm(x.data(), y.data(), 0.1F, n, v); },
          [&](Size i) { return x[i] / std::sqrt(square + 0.1) * y[i]; });
    check([&](const Kernels& k, float* v) { EXPECT_NEAR(k.softmax(v, n), std::log(exps), 1e-5); },
          [&](Size i) { return std::exp(x[i]) / exps; });
    check([&](const Kernels& k, float* v) { std::fill_n(v, n, k.dot(x.data(), x.data(), n)); },
          [&](Size) { return square * count; });
    check(
        [&](const Kernels& k, float* v) {
          std::fill_n(v, n,
                      k.weighted_spread(x.data(), Floats(n, 1).data(), y.data(), Floats(n, 2).data(), n));
        },
        [&](Size) { return spread; });
    const Size half = n / 2;
    check([&](const Kernels& k, float* v) { k.rope(v, y.data(), z.data(), half); },
          [&](Size i) {
            if (i >= 2 * half) return x[i];
            return i < half ? x[i] * y[i] - x[i + half] * z[i]
                            : x[i] * y[i - half] + x[i - half] * z[i - half];
          });
  }
}

TEST_P(EachSet, ByteDotProductsAreExact) {
  for (const Size n : {1, 31, 1000}) {
    const std::vector<std::int8_t> high(n, 127);
    std::vector<std::int8_t> low(n, -127);
    low.back() = 2;
    EXPECT_EQ(GetParam()->dot_bytes(high.data(), low.data(), n), 254 - 127 * 127 * static_cast<int>(n - 1));
  }
}

TEST_P(EachSet, RowsOfBytesGiveExactSums) {
  std::mt19937 random(1);
  for (const std::size_t n : {1, 32, 100, 384}) {
    for (const std::size_t count : {0, 1, 4, 11}) {
      std::vector<std::int8_t> bytes((count + 1) * n, -127);
      for (std::size_t i = n + n / 2; i < bytes.size(); ++i)
        bytes[i] = static_cast<std::int8_t>(static_cast<int>(random() % 255) - 127);
      for (std::size_t i = n / 2; i < n; ++i)
        bytes[i] = static_cast<std::int8_t>(static_cast<int>(random() % 255) - 127);
      std::vector<std::int32_t> expected(count);
      for (std::size_t i = 0; i < count * n; ++i) expected[i / n] += bytes[i % n] * bytes[n + i];
      std::vector<std::int32_t> sums(count);
      GetParam()->dot_byte_rows(bytes.data(), bytes.data() + n, count, n, sums.data());
      EXPECT_EQ(sums, expected);
    }
  }
}

TEST_P(EachSet, AHalfProductReadsBothHalvesOfEachWord) {
  constexpr std::size_t kWords = kHalfPanel / 2;
  const auto half = [](float value) { return __builtin_bit_cast(std::uint32_t, value) >> 16; };
  std::vector<std::uint32_t> panel(2 * kWords);
  Floats expected(kHalfPanel);
  for (std::size_t c = 0; c < kWords; ++c) {
    const auto x = static_cast<float>(c);
    panel[c] = half(x) | half(-x) << 16;
    panel[kWords + c] = half(-0.5F) | half(3) << 16;
    expected[c] = 2 * x - 2;
    expected[kWords + c] = 12 - 2 * x;
  }
  Floats out(kHalfPanel);
  GetParam()->half_product(Floats{2, 4}.data(), 2, panel.data(), out.data());
  EXPECT_EQ(out, expected);
}

TEST_P(EachSet, ActivationsSurviveExtremes) {
  Floats x{-1e30F, -50, 0, 50, 1e30F};
  Floats gated(x.size());
  GetParam()->swiglu(x.data(), Floats(x.size(), 1).data(), x.size(), gated.data());
  EXPECT_THAT(gated, Pointwise(FloatNear(1e-6), Floats{0, 0, 0, 50, 1e30F}));
  GetParam()->gelu(x.data(), x.size());
  EXPECT_THAT(x, Pointwise(FloatNear(1e-6), Floats{0, 0, 0, 50, 1e30F}));
}

TEST_P(EachSet, MomentsKeepASmallVarianceBesideALargeMean) {
  const Floats rows{10001, 1, 0, 10002, 2, 0, 10003, 6, 0};
  const auto moments = [&](Size count) {
    return like_plain([&](const Kernels& k) {
      Floats out(4, -1);
      k.column_moments(rows.data(), 3, count, 2, out.data(), out.data() + 2);
      return out;
    });
  };
  EXPECT_THAT(moments(3), Pointwise(FloatNear(1e-3), Floats{10002, 3, 1, 7}));
  EXPECT_EQ(moments(1), (Floats{10001, 1, 0, 0}));
}

TEST_P(EachSet, ScaledMomentsAndDistancesMatchTheirDefinitions) {
  constexpr Size kRows = 19;
  constexpr Size kWidth = 83;
  const Floats x = gaussian(kRows * kWidth, 1);
  const Floats shift = gaussian(kWidth, 2);
  const Floats scales = gaussian(kRows, 3);
  Floats expected(2 * kWidth + 1);
  for (Size i = 0; i < kWidth; ++i) {
    const auto value = [&](Size row) { return (x[row * kWidth + i] - shift[i]) * scales[row]; };
    for (Size row = 0; row < kRows; ++row) expected[i] += value(row) / kRows;
    for (Size row = 0; row < kRows; ++row)
      expected[kWidth + i] += (value(row) - expected[i]) * (value(row) - expected[i]) / (kRows - 1);
    expected.back() += (x[i] - shift[i]) * (x[i] - shift[i]);
  }
  const Floats found = like_plain([&](const Kernels& k) {
    Floats out(expected.size(), -1);
    k.scaled_moments(x.data(), kWidth, kRows, kWidth, shift.data(), scales.data(), out.data(), &out[kWidth]);
    out.back() = k.squared_distance(x.data(), shift.data(), kWidth);
    return out;
  });
  EXPECT_THAT(found, Pointwise(FloatNear(1e-3), expected));
}

TEST_P(EachSet, AttentionMatchesItsDefinition) {
  constexpr Size kWidth = 12;
  for (const Size tokens : {1, 5, 16, 37}) {
    const Floats qkv = gaussian(tokens * 3 * kWidth, tokens);
    const Floats bias = gaussian(2 * tokens, 7);
    for (const bool causal : {false, true}) {
      const Floats out = like_plain([&](const Kernels& k) {
        Floats result(tokens * kWidth);
        attend(k, {qkv.data(), &qkv[kWidth], &qkv[2 * kWidth], 3 * kWidth, tokens, kWidth, causal,
                   &bias[tokens], result.data(), kWidth});
        return result;
      });
      for (Size i = 0; i < out.size(); ++i) {
        const Size query = i / kWidth;
        double total = 0;
        double sum = 0;
        for (Size key = 0; key < (causal ? query + 1 : tokens); ++key) {
          const double score =
              exact_dot(&qkv[query * 3 * kWidth], &qkv[(key * 3 + 1) * kWidth], kWidth) / std::sqrt(kWidth);
          const double weight = std::exp(score + bias[tokens + query - key]);
          total += weight;
          sum += weight * qkv[(key * 3 + 2) * kWidth + i % kWidth];
        }
        ASSERT_NEAR(out[i], sum / total, 1e-5);
      }
    }
  }
}

TEST(Dispatch, FindsSetsByNameAndListsTheChoices) {
  for (const Kernels* set : supported()) EXPECT_EQ(&named(set->name), set);
  EXPECT_THAT(test::error_of([] { named("mmx"); }), testing::ContainsRegex("TURNOUT_ISA.*'mmx'.*plain"));
}

}  // namespace
}  // namespace turnout::inference::kernels
