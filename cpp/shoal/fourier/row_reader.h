// Reads single rows, scaled and dense, in any order. Mini-batches and perturbed rows need that.
#pragma once

#include <algorithm>
#include <functional>

#include "shoal/fourier/dense_rows.h"

namespace shoal::fourier {

// It views the caller's arrays, which must stay alive and unchanged. Sparse ones must be valid.
template <class T>
struct RowReader {
  template <class Source>
  RowReader(StridedView<Source> x, const Scaling& scaling) : n_rows(x.rows()), n_inputs(x.cols()) {
    check(scaling);
    read = [x, scaling](Index row, T* out) {
      const Source* from = x.data() + row * x.outerStride();
      const double *shift = scaling.shift.data(), *factor = scaling.factor.data();
      for (Index j = 0, n = x.cols(), step = x.innerStride(); j < n; ++j) {
        out[j] = static_cast<T>((from[j * step] - shift[j]) * factor[j]);
      }
    };
    fetch = [x](Index row) {
      const Index n = x.innerStride() == 1 ? std::min<Index>(x.cols(), 256) : 0;
      for (Index j = 0; j < n; j += 64 / sizeof(Source)) {
        __builtin_prefetch(x.data() + row * x.outerStride() + j);
      }
    };
  }

  template <class Source>
  RowReader(Index n_rows_, Index n_inputs_, const int64_t* row_starts, const int32_t* columns,
            const Source* values, const Scaling& scaling)
      : n_rows(n_rows_), n_inputs(n_inputs_), fetch([](Index) {}) {
    check(scaling);
    const Vector<T> zeros = (-scaling.shift.cwiseProduct(scaling.factor)).template cast<T>();
    read = [=](Index row, T* out) {
      std::copy_n(zeros.data(), zeros.size(), out);
      for (Index at = row_starts[row]; at < row_starts[row + 1]; ++at) {
        const Index j = columns[at];
        out[j] = static_cast<T>((values[at] - scaling.shift[j]) * scaling.factor[j]);
      }
    };
  }

  Index n_rows, n_inputs;
  std::function<void(Index row, T* out)> read;
  std::function<void(Index row)> fetch;  // a hint that this row will be read soon

 private:
  void check(const Scaling& scaling) const {
    require(scaling.shift.size() == n_inputs && scaling.factor.size() == n_inputs,
            "shift and factor must have one entry for each column");
  }
};

}  // namespace shoal::fourier
