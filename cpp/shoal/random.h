// Random numbers: one independent stream for each (seed, stream) pair.
#pragma once

#include <cmath>
#include <cstdint>

#include "shoal/simd.h"

namespace shoal {

// Blackman and Vigna's xoshiro128++. With a vector for Word it runs one stream in each lane.
template <class Word>
struct Xoshiro {
  Word state[4];

  SHOAL_INLINE Word next() {
    auto& [a, b, c, d] = state;
    const Word result = rotate<7>(a + d) + a;
    const Word shifted = b << 9;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = rotate<11>(d);
    return result;
  }

  template <int kBits>
  SHOAL_INLINE static Word rotate(Word x) {
    return (x << kBits) | (x >> (32 - kBits));
  }
};

// Stream k takes outputs 2k and 2k + 1 of SplitMix64 as its state.
inline Xoshiro<uint32_t> random_stream(uint64_t seed, uint64_t stream) {
  Xoshiro<uint32_t> random;
  for (uint64_t half = 0; half < 2; ++half) {
    uint64_t x = seed + (2 * stream + half + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    x ^= x >> 31;
    random.state[2 * half] = static_cast<uint32_t>(x);
    random.state[2 * half + 1] = static_cast<uint32_t>(x >> 32);
  }
  return random;
}

// A standard logistic variate: logit(u) with u = (bits + 1/2) / 2^32.
inline double logistic(uint32_t bits) { return std::log((bits + 0.5) / (0x1p32 - 0.5 - bits)); }

// `rough_logistic` is within this distance of `logistic`, for every input.
inline constexpr double kRoughLogisticError = 1e-4;

SHOAL_INLINE simd::Vec<float> rough_logistic(simd::Vec<uint32_t> bits) {
  using simd::as;
  // Fold u into (0, 1/2), where a float resolves the tail, and restore the sign at the end.
  const auto folded = as<int32_t>(bits) ^ (as<int32_t>(bits) >> 31);
  const auto u = simd::to_float(folded) + 0.5f;
  const auto odds = as<int32_t>(u / (0x1p32f - u));
  // A float's bits, read as an integer, are a piecewise linear logarithm. A minimax polynomial in
  // the mantissa corrects it.
  const auto m = as<float>((odds & 0x007fffff) | 0x3f800000);
  const auto correction =
      (((-0.0565717778f * m + 0.447178671f) * m - 1.46994012f) * m + 2.12802490f) * m - 1.04863096f;
  const auto log = simd::to_float(odds - 0x3f800000) * (0.693147181f * 0x1p-23f) + correction;
  return as<float>(as<uint32_t>(log) ^ (bits & 0x80000000u));
}

}  // namespace shoal
