// Where consecutive rows lie within one term.
#pragma once

#include <algorithm>
#include <bit>

#include "shoal/additive/sums.h"
#include "shoal/simd.h"

namespace shoal::additive {

inline constexpr Index kRun = 512;  // rows whose cells are worked out together, across the lanes
inline constexpr Index kTaskRows = 3 * kRun;

// A cell is named by its first node.
struct Run {
  template <class T>
  Run(const Term& term, const Positions<T>& positions, Index first, Index n_rows)
      : Run(term, std::min(kRun, n_rows - first), positions[term.first_axis].data() + first,
            term.is_pair() ? positions[term.second_axis].data() + first : nullptr) {}

  template <class T>
  Run(const Term& term, Index count, const T* on_first, const T* on_second = nullptr)
      : size(count) {
    across[0] = 0;  // It is read only for a pair, which the compiler cannot see.
    add_axis<false>(on_first, term.height, down);
    if (on_second) add_axis<true>(on_second, term.width, across);
  }

  template <bool kIsSecond, class T>
  void add_axis(const T* __restrict from, Index n_nodes, double* __restrict fractions) {
    const T last = static_cast<T>(n_nodes - 1);
    const auto stride = static_cast<int32_t>(n_nodes);
    for (Index row = 0; row < size; ++row) {
      const T above_zero = from[row] > 0 ? from[row] : 0;
      const T position = above_zero < last ? above_zero : last;
      const auto node = static_cast<int32_t>(position);
      cells[row] = kIsSecond ? cells[row] * stride + node : node;
      fractions[row] = position - static_cast<T>(node);
    }
  }

  const Index size;
  alignas(64) int32_t cells[kRun];
  alignas(64) double down[kRun], across[kRun];  // the fractions along the first and second axes
};

// A curve's rows that differ from its usual position, as the few ones of a flag do. The others can
// be summed as one row. Whether that pays is judged on a few rows, so it depends on the data alone.
class UnusualRows {
 public:
  UnusualRows(const Term& term, const Positions<float>& positions)
      : all_(positions[term.first_axis]) {
    constexpr Index kTried = 24, kMostUnusual = 5;
    const Index step = std::ssize(all_) / kTried;
    for (Index candidate = 0; step && !term.is_pair() && !pays && candidate < 3; ++candidate) {
      usual = all_[candidate * step];
      Index n_unusual = 0;
      for (Index k = 0; k < kTried; ++k) n_unusual += all_[k * step] != usual;
      pays = n_unusual <= kMostUnusual;
    }
  }

  // Lists those among the run that starts at `first`.
  void find(Index first, Index end) {
    constexpr int kLanes = simd::kLanes<float>;
    end = std::min(end, first + kRun);
    for (count = 0; first + 64 <= end; first += 64) {
      uint64_t bits = 0;
      SHOAL_UNROLL
      for (int k = 0; k < 64; k += kLanes) {
        bits |= uint64_t{simd::bitmask(simd::load(&all_[first + k]) != usual)} << k;
      }
      for (; bits; bits &= bits - 1) add(first + std::countr_zero(bits));
    }
    for (; first < end; ++first) {
      if (all_[first] != usual) add(first);
    }
  }

  bool pays = false;
  float usual = 0;
  Index count = 0, rows[kRun];
  float places[kRun];

 private:
  void add(Index row) { rows[count] = row, places[count++] = all_[row]; }

  std::span<const float> all_;
};

}  // namespace shoal::additive
