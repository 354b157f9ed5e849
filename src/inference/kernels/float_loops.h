// Norms, activations and reductions, for any vector width. kernels.h says what each does.
#pragma once

#include "inference/kernels/vector.h"

namespace turnout::inference::kernels {

template <typename Isa>
struct FloatLoops {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Size = std::size_t;

  static float sum(const float* x, Size n) {
    return V::total(n, [=](Size i, Size count, Floats sums) { return sums + V::load(x + i, count); });
  }

  static float dot(const float* a, const float* b, Size n) {
    return V::total(n, [=](Size i, Size count, Floats sums) {
      return V::fma(V::load(a + i, count), V::load(b + i, count), sums);
    });
  }

  static float squared_distance(const float* a, const float* b, Size n) {
    return V::total(n, [=](Size i, Size count, Floats sums) {
      const Floats gap = V::load(a + i, count) - V::load(b + i, count);
      return V::fma(gap, gap, sums);
    });
  }

  static float weighted_spread(const float* mean, const float* variance, const float* centre,
                               const float* weight, Size n) {
    return V::total(n, [=](Size i, Size count, Floats sums) {
      const Floats gap = V::load(mean + i, count) - V::load(centre + i, count);
      return V::fma(V::fma(gap, gap, V::load(variance + i, count)), V::load(weight + i, count), sums);
    });
  }

  static void add(float* x, const float* y, Size n) {
    V::each(n, [=](Size i, Size count) {
      V::store(x + i, V::load(x + i, count) + V::load(y + i, count), count);
    });
  }

  static float inverse_rms(const float* x, float epsilon, Size n) {
    return 1 / __builtin_sqrtf(dot(x, x, n) / static_cast<float>(n) + epsilon);
  }

  static void layer_norm(float* x, const float* gain, const float* bias, float epsilon, Size n) {
    const float mean = sum(x, n) / static_cast<float>(n);
    V::each(n, [=](Size i, Size count) { V::store(x + i, V::load(x + i, count) - mean, count); });
    const float scale = inverse_rms(x, epsilon, n);
    V::each(n, [=](Size i, Size count) {
      const Floats unit = V::load(x + i, count) * scale;
      V::store(x + i, V::fma(unit, V::load(gain + i, count), V::load(bias + i, count)), count);
    });
  }

  static void rms_norm(const float* x, const float* gain, float epsilon, Size n, float* out) {
    const float scale = inverse_rms(x, epsilon, n);
    V::each(n, [=](Size i, Size count) {
      V::store(out + i, V::load(x + i, count) * scale * V::load(gain + i, count), count);
    });
  }

  // erfc(z) = (1 + a1 z + ... + a6 z^6)^-16 within 3e-7: Handbook of Mathematical Functions, 7.1.28.
  static void gelu(float* x, Size n) {
    V::each(n, [=](Size i, Size count) {
      const Floats value = V::load(x + i, count);
      const Floats z = V::abs(value) * 0.70710678F;
      constexpr float kCoefficients[] = {.0002765672F, .0001520143F, .0092705272F,
                                         .0422820123F, .0705230784F, 1};
      Floats power = V::splat(.0000430638F);
      for (const float coefficient : kCoefficients) power = V::fma(power, z, V::splat(coefficient));
      for (int squarings = 0; squarings < 4; ++squarings) power *= power;
      V::store(x + i, V::fma(z / power, V::splat(-0.70710678F), V::max(Floats{}, value)), count);
    });
  }

  static void swiglu(const float* gate, const float* up, Size n, float* out) {
    V::each(n, [=](Size i, Size count) {
      const Floats value = V::load(gate + i, count);
      // exp() saturates, so the numerator must too.
      V::store(out + i, V::max(V::splat(-60), value) / (V::exp(-value) + 1.F) * V::load(up + i, count),
               count);
    });
  }

  static void rope(float* x, const float* cos, const float* sin, Size pairs) {
    V::each(pairs, [=](Size i, Size count) {
      const Floats first = V::load(x + i, count);
      const Floats second = V::load(x + pairs + i, count);
      const Floats c = V::load(cos + i, count);
      const Floats s = V::load(sin + i, count);
      V::store(x + i, first * c - second * s, count);
      V::store(x + pairs + i, second * c + first * s, count);
    });
  }

  static float softmax(float* x, Size n) {
    Floats peaks = V::splat(x[0]);
    V::each(n, [&](Size i, Size count) { peaks = V::max(peaks, V::load(x + i, count, x[0])); });
    const float peak = V::largest(peaks);
    V::each(n, [=](Size i, Size count) { V::store(x + i, V::exp(V::load(x + i, count) - peak), count); });
    const float total = sum(x, n);
    const float scale = 1 / total;
    V::each(n, [=](Size i, Size count) { V::store(x + i, V::load(x + i, count) * scale, count); });
    return peak + __builtin_logf(total);
  }

  static void softmax_columns(float* x, Size rows, Size columns, Size diagonal) {
    for (Size column = 0; column < columns; column += V::kLanes) {
      float* const top = x + column;
      // Rows before `open` are seen by every lane, and need no mask.
      const Size open = diagonal == kNoMask || diagonal + column >= rows ? rows : diagonal + column + 1;
      const Floats last_seen = V::lane_numbers() + static_cast<float>(open - 1);
      const auto masked = [&](Size row, Floats value, Floats otherwise) {
        return row < open ? value : (last_seen >= static_cast<float>(row) ? value : otherwise);
      };

      Floats peak = V::load(top);
      for (Size row = 1; row < rows; ++row)
        peak = V::max(peak, masked(row, V::load(top + row * columns), peak));
      Floats total{};
      for (Size row = 0; row < rows; ++row) {
        const Floats weight = masked(row, V::exp(V::load(top + row * columns) - peak), Floats{});
        V::store(top + row * columns, weight);
        total += weight;
      }
      const Floats scale = 1.F / total;
      for (Size row = 0; row < rows; ++row)
        V::store(top + row * columns, V::load(top + row * columns) * scale);
    }
  }

  static void column_moments(const float* x, Size stride, Size rows, Size n, float* mean, float* variance) {
    moments(rows, n, mean, variance,
            [=](Size row, Size i, Size count) { return V::load(x + row * stride + i, count); });
  }

  static void scaled_moments(const float* x, Size stride, Size rows, Size n, const float* shift,
                             const float* scales, float* mean, float* variance) {
    moments(rows, n, mean, variance, [=](Size row, Size i, Size count) {
      return (V::load(x + row * stride + i, count) - V::load(shift + i, count)) * scales[row];
    });
  }

 private:
  // totals[i] = factor * (step(row, i, count, total) over the rows in order). A few rows at a time keep the
  // totals in registers, and are few enough streams for the processor to fetch ahead.
  template <typename Step>
  [[gnu::always_inline]] static void fold_rows(Size rows, Size n, float factor, float* totals,
                                               const Step& step) {
    constexpr Size kRows = 8;
    constexpr Size kVectors = 4;
    for (Size first = 0; first < rows; first += kRows) {
      const Size end = first + kRows < rows ? first + kRows : rows;
      const float scale = end == rows ? factor : 1;
      const auto fold = [&]<Size Vectors>(Size i, Size count) {
        Floats sums[Vectors];
        for (Size v = 0; v < Vectors; ++v)
          sums[v] = first == 0 ? Floats{} : V::load(totals + i + v * V::kLanes, count);
        for (Size row = first; row < end; ++row) {
          for (Size v = 0; v < Vectors; ++v) sums[v] = step(row, i + v * V::kLanes, count, sums[v]);
        }
        for (Size v = 0; v < Vectors; ++v) V::store(totals + i + v * V::kLanes, sums[v] * scale, count);
      };
      Size i = 0;
      for (; i + kVectors * V::kLanes <= n; i += kVectors * V::kLanes)
        fold.template operator()<kVectors>(i, V::kLanes);
      for (; i < n; i += V::kLanes) fold.template operator()<1>(i, n - i < V::kLanes ? n - i : V::kLanes);
    }
  }

  template <typename Value>
  [[gnu::always_inline]] static void moments(Size rows, Size n, float* mean, float* variance,
                                             const Value& value) {
    fold_rows(rows, n, 1 / static_cast<float>(rows), mean,
              [=](Size row, Size i, Size count, Floats sum) { return sum + value(row, i, count); });
    if (variance == nullptr) return;
    fold_rows(rows, n, rows > 1 ? 1 / static_cast<float>(rows - 1) : 0, variance,
              [=](Size row, Size i, Size count, Floats sum) {
                const Floats gap = value(row, i, count) - V::load(mean + i, count);
                return V::fma(gap, gap, sum);
              });
  }
};

}  // namespace turnout::inference::kernels
