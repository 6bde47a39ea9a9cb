#include "shoal/fourier/row_reader.h"

#include <algorithm>

namespace shoal::fourier {
namespace {

void check_columns(const Scaling& scaling, Index n_inputs) {
  require(scaling.shift.size() == n_inputs && scaling.factor.size() == n_inputs,
          "shift and factor must have one entry for each column");
}

}  // namespace

template <class T>
template <class Source>
RowReader<T>::RowReader(StridedView<Source> x, const Scaling& scaling)
    : n_rows(x.rows()), n_inputs(x.cols()) {
  check_columns(scaling, n_inputs);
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

template <class T>
template <class Source>
RowReader<T>::RowReader(Index n_rows_, Index n_inputs_, const int64_t* row_starts,
                        const int32_t* columns, const Source* values, const Scaling& scaling)
    : n_rows(n_rows_), n_inputs(n_inputs_), fetch([](Index) {}) {
  check_columns(scaling, n_inputs);
  const Vector<T> zeros = (-scaling.shift.cwiseProduct(scaling.factor)).template cast<T>();
  read = [=](Index row, T* out) {
    std::copy_n(zeros.data(), zeros.size(), out);
    for (Index at = row_starts[row]; at < row_starts[row + 1]; ++at) {
      const Index j = columns[at];
      out[j] = static_cast<T>((values[at] - scaling.shift[j]) * scaling.factor[j]);
    }
  };
}

template RowReader<float>::RowReader(StridedView<float>, const Scaling&);
template RowReader<float>::RowReader(StridedView<double>, const Scaling&);
template RowReader<double>::RowReader(StridedView<float>, const Scaling&);
template RowReader<double>::RowReader(StridedView<double>, const Scaling&);
template RowReader<float>::RowReader(Index, Index, const int64_t*, const int32_t*, const float*,
                                     const Scaling&);
template RowReader<float>::RowReader(Index, Index, const int64_t*, const int32_t*, const double*,
                                     const Scaling&);
template RowReader<double>::RowReader(Index, Index, const int64_t*, const int32_t*, const float*,
                                      const Scaling&);
template RowReader<double>::RowReader(Index, Index, const int64_t*, const int32_t*, const double*,
                                      const Scaling&);

}  // namespace shoal::fourier
