// Timing, and the processor's measured multiply-add peak.
#pragma once

#include <algorithm>
#include <chrono>

#include "shoal/simd.h"

namespace shoal::bench {

// The shortest of several runs, in seconds.
template <class Function>
double best_seconds(int n_runs, Function function) {
  double best = 1e300;
  for (int run = 0; run < n_runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    function();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::min(best, elapsed.count());
  }
  return best;
}

// Multiply-adds a second on one core, with every operand in a register.
template <class T>
double peak() {
  constexpr int kSums = 12, kSteps = 10'000'000;
  volatile T factor = T(0.999), sink = 0;
  const double seconds = best_seconds(7, [&] {
    const auto a = simd::broadcast<T>(factor);
    simd::Vec<T> sums[kSums];
    for (auto& sum : sums) sum = simd::broadcast<T>(factor);
    for (int step = 0; step < kSteps; ++step) {
      SHOAL_UNROLL
      for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * a + a;
    }
    for (const auto& sum : sums) {
      for (int i = 0; i < simd::kLanes<T>; ++i) sink = sink + sum[i];
    }
  });
  return 1.0 * kSums * kSteps * simd::kLanes<T> / seconds;
}

}  // namespace shoal::bench
