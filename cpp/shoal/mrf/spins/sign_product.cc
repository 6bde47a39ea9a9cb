#include "shoal/mrf/spins/sign_product.h"

#include <algorithm>

#include "shoal/simd.h"

namespace shoal::mrf {
namespace {

using Lanes = simd::Vec<double>;
constexpr int kGroups = kSignsPerWord / 4;
// A word's tables for a band of this many vectors fit the first-level cache.
constexpr int kMostVectors = 4;

template <int kVectors>
void add_band(const uint32_t* signs, Index n_rows, Index n_inner, const double* numbers,
              Index stride, double* out) {
  Lanes tables[kGroups][16][kMostVectors];
  for (Index first = 0; first < n_inner; first += kSignsPerWord, signs += n_rows) {
    const Index n_groups = std::min<Index>(kGroups, ceil_div(n_inner - first, 4));
    for (Index g = 0; g < n_groups; ++g) {
      for (int v = 0; v < kVectors; ++v) {
        const double* at = numbers + (first + 4 * g) * stride + v * simd::kLanes<double>;
        if (first + 2 * kSignsPerWord <= n_inner) {  // The rows are too far apart to be foreseen.
          for (int k = 0; k < 4; ++k) __builtin_prefetch(at + (kSignsPerWord + k) * stride, 0, 2);
        }
        const Lanes a = simd::load(at), b = simd::load(at + stride);
        const Lanes c = simd::load(at + 2 * stride), d = simd::load(at + 3 * stride);
        const Lanes low[] = {-a - b, a - b, b - a, a + b}, high[] = {-c - d, c - d, d - c, c + d};
        SHOAL_UNROLL
        for (int key = 0; key < 16; ++key) tables[g][key][v] = low[key % 4] + high[key / 4];
      }
    }
    const auto add_rows = [&](Index count) __attribute__((always_inline)) {
      for (Index r = 0; r < n_rows; ++r) {
        const uint32_t word = signs[r];
        double* to = out + r * stride;
        Lanes sums[kVectors];
        SHOAL_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[v] = simd::load(to + v * simd::kLanes<double>);
        SHOAL_UNROLL
        for (Index g = 0; g < kGroups; ++g) {
          if (g == count) break;
          const Lanes* entry = tables[g][word >> 4 * g & 15];
          SHOAL_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[v] += entry[v];
        }
        SHOAL_UNROLL
        for (int v = 0; v < kVectors; ++v) simd::store(to + v * simd::kLanes<double>, sums[v]);
      }
    };
    n_groups == kGroups ? add_rows(kGroups) : add_rows(n_groups);
  }
}

}  // namespace

void add_sign_product(const uint32_t* signs, Index n_rows, Index n_inner, const double* numbers,
                      Index width, Index stride, double* out) {
  for (Index first = 0; first < width;) {
    const Index left = (width - first) / simd::kLanes<double>;
    const Index count = ceil_div(left, ceil_div(left, kMostVectors));
    simd::with_constant<kMostVectors>(static_cast<int>(count), [&](auto vectors) {
      add_band<vectors>(signs, n_rows, n_inner, numbers + first, stride, out + first);
    });
    first += count * simd::kLanes<double>;
  }
}

}  // namespace shoal::mrf
