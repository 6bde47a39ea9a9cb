// The exponential of each lane, for arguments that are not positive.
#pragma once

#include "shoal/simd.h"

namespace shoal::simd {

// The relative error is under 1e-15. An argument below -700 counts as -700.
SHOAL_INLINE Vec<double> exp_negative(Vec<double> x) {
  x = x < -700 ? broadcast(-700.0) : x;
  // x = k log 2 + r. Adding 1.5 * 2^52 rounds k, and leaves it in the low bits.
  const auto shifted = x * 1.4426950408889634 + 0x1.8p52;
  const auto k = shifted - 0x1.8p52;
  const auto r = x - k * 0x1.62e42fee00000p-1 - k * 0x1.a39ef35793c76p-33;
  // Taylor's series to r^12, as its even and odd halves, which can run side by side.
  const auto r2 = r * r;
  auto even = broadcast(1.0 / 479001600), odd = broadcast(1.0 / 39916800);
  for (const double c : {1.0 / 3628800, 1.0 / 40320, 1.0 / 720, 1.0 / 24, 0.5, 1.0}) {
    even = even * r2 + c;
  }
  for (const double c : {1.0 / 362880, 1.0 / 5040, 1.0 / 120, 1.0 / 6, 1.0}) odd = odd * r2 + c;
  return as<double>(as<uint64_t>(odd * r + even) + (as<uint64_t>(shifted) << 52));
}

}  // namespace shoal::simd
