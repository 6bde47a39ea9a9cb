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

// The first half of `rough_logistic`: min(u, 1 - u) / max(u, 1 - u), where a float resolves the
// tail.
SHOAL_INLINE simd::Vec<float> folded_odds(simd::Vec<uint32_t> bits) {
  const auto word = simd::as<int32_t>(bits);
  const auto u = simd::to_float(word ^ (word >> 31)) + 0.5f;
  return u / (0x1p32f - u);
}

// Takes folded_odds(bits), so that a caller can run the two long-latency halves in separate loops.
SHOAL_INLINE simd::Vec<float> rough_logistic(simd::Vec<uint32_t> bits, simd::Vec<float> odds) {
  using simd::as;
  // A float's bits, read as an integer, are a piecewise linear logarithm. A minimax polynomial in
  // the mantissa corrects it.
  const auto m = as<float>((as<int32_t>(odds) & 0x007fffff) | 0x3f800000);
  const auto line =
      simd::to_float(as<int32_t>(odds) - 0x3f800000) * (0.693147181f * 0x1p-23f) - 1.04863096f;
  const auto log =
      (((-0.0565717778f * m + 0.447178671f) * m - 1.46994012f) * m + 2.12802490f) * m + line;
  return as<float>(as<uint32_t>(log) ^ (bits & 0x80000000u));
}

}  // namespace shoal
