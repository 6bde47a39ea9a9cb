// A sparse matrix, stored for multiplying by a narrow dense panel.
//
// Each non-zero costs one row of the panel, so the speed is that of the cache that the row is in.
// The columns are therefore cut into bands, whose rows of the panel fit the first-level cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "shoal/types.h"

namespace shoal::fourier {

// The widest panel, in vectors.
inline constexpr int kPanelVectors = 5;

template <class T>
struct Entry {
  int32_t row, column;
  T value;
};

template <class T>
class SparseProduct {
 public:
  // The band for a matrix with this share of non-zeros.
  static Index band_for(double density);

  // Memory that building needs, which a thread reuses from one matrix to the next.
  struct Scratch {
    std::vector<Entry<T>> by_band;
    std::vector<size_t> cursors;  // for each row; all zero between uses
  };

  SparseProduct() = default;
  // Entries may come in any order, and repeated ones add up. With `transposed`, their rows and
  // columns change places. The sizes are those of the stored matrix, and `band` is from band_for.
  SparseProduct(std::span<const Entry<T>> entries, bool transposed, Index n_rows, Index n_columns,
                Index band, Scratch& scratch);

  // result += this * panel. Both have rows of exactly `n_vectors` vectors.
  void add_product(const T* panel, int n_vectors, T* result) const;

  Index n_entries() const { return std::ssize(values_); }

 private:
  // One row's entries within one band, padded with a zero to an even number.
  struct Segment {
    int32_t row, n_pairs;
  };

  template <int kVectors>
  void add_product(const T* panel, T* result) const;

  Index band_ = 0;
  std::vector<size_t> band_ends_;  // into segments_
  std::vector<Segment> segments_;
  std::vector<uint16_t> columns_;  // from the band's first
  std::vector<T> values_;
};

}  // namespace shoal::fourier
