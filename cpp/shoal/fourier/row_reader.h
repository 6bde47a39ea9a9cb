// Reads single rows, scaled and dense, in any order. Mini-batches and perturbed rows need that.
#pragma once

#include <functional>

#include "shoal/fourier/dense_rows.h"

namespace shoal::fourier {

// It views the caller's arrays, which must stay alive and unchanged. Sparse ones must be valid.
// Throws std::invalid_argument unless `scaling` has one entry for each column.
template <class T>
struct RowReader {
  template <class Source>
  RowReader(StridedView<Source> x, const Scaling& scaling);
  template <class Source>
  RowReader(Index n_rows_, Index n_inputs_, const int64_t* row_starts, const int32_t* columns,
            const Source* values, const Scaling& scaling);

  Index n_rows, n_inputs;
  std::function<void(Index row, T* out)> read;
  std::function<void(Index row)> fetch;  // a hint that this row will be read soon
};

}  // namespace shoal::fourier
