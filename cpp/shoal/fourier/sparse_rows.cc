#include "shoal/fourier/sparse_rows.h"

#include <algorithm>

#include "shoal/simd.h"

namespace shoal::fourier {
namespace {

// Cuts the cosines, rounded up to whole vectors, into panels of nearly equal width, and calls
// function(first cosine, width) for each.
template <class T, class Function>
void for_each_panel(Index n_cosines, Function function) {
  constexpr Index kLanes = simd::kLanes<T>;
  const Index n_vectors = ceil_div(n_cosines, kLanes), n = ceil_div(n_vectors, kPanelVectors);
  for (Index p = 0; p < n; ++p) {
    const Index first = n_vectors * p / n, end = n_vectors * (p + 1) / n;
    function(first * kLanes, (end - first) * kLanes);
  }
}

}  // namespace

template <class T>
template <class Source>
SparseRows<T>::SparseRows(StridedView<Source> x, const Scaling& scaling, bool for_gradient,
                          const Execution& execution)
    : Rows<T>(x.rows(), x.cols()), for_gradient_(for_gradient) {
  const auto read_row = [&](Index row, int32_t local_row, std::vector<Entry<T>>& entries) {
    for (int32_t j = 0; j < x.cols(); ++j) {
      const T value = static_cast<T>((x(row, j) - scaling.shift[j]) * scaling.factor[j]);
      if (value != 0) entries.push_back({local_row, j, value});
    }
  };
  build(scaling, 10.0 * x.cols(), read_row, execution);
}

template <class T>
template <class Source>
SparseRows<T>::SparseRows(const CsrView<Source>& x, const Scaling& scaling, bool for_gradient,
                          const Execution& execution)
    : Rows<T>(x.row_starts.size() - 1, x.n_columns), for_gradient_(for_gradient) {
  require(x.row_starts.size() > 0 && x.columns.size() == x.values.size(),
          "malformed sparse matrix");
  // A shifted column has an entry in every row. `places` gives its position among those.
  std::vector<int32_t> shifted, places(scaling.shift.size());
  for (int32_t j = 0; j < scaling.shift.size(); ++j) {
    places[j] = static_cast<int32_t>(shifted.size());
    if (scaling.shift[j] != 0) shifted.push_back(j);
  }
  const auto read_row = [&](Index row, int32_t local_row, std::vector<Entry<T>>& entries) {
    const auto add = [&](int32_t j, double raw) {
      const T value = static_cast<T>((raw - scaling.shift[j]) * scaling.factor[j]);
      if (value != 0) entries.push_back({local_row, j, value});
    };
    const int64_t first = x.row_starts[row], end = x.row_starts[row + 1];
    require(0 <= first && first <= end && end <= x.values.size(), "malformed sparse matrix");
    std::vector<double> shifted_values(shifted.size());
    for (int64_t i = first; i < end; ++i) {
      const int32_t j = x.columns[i];
      require(0 <= j && j < x.n_columns, "malformed sparse matrix");
      if (scaling.shift[j] == 0) {
        add(j, x.values[i]);
      } else {
        shifted_values[places[j]] += x.values[i];
      }
    }
    for (size_t i = 0; i < shifted.size(); ++i) add(shifted[i], shifted_values[i]);
  };
  build(scaling, 50.0 * (x.values.size() / x.row_starts.size() + shifted.size() + 1), read_row,
        execution);
}

template <class T>
void SparseRows<T>::build(const Scaling& scaling, double cycles_per_row, const ReadRow& read_row,
                          const Execution& execution) {
  const Index n_rows = this->n_rows(), n_inputs = this->n_inputs();
  require(n_inputs <= INT32_MAX, "too many columns");
  require(scaling.shift.size() == n_inputs && scaling.factor.size() == n_inputs,
          "shift and factor must have one entry for each column");
  tiles_.resize(ceil_div(n_rows, kTileRows));
  Team team(execution, std::ssize(tiles_), cycles_per_row * n_rows);
  struct alignas(64) Scratch {
    std::vector<Entry<T>> entries;
    typename SparseProduct<T>::Scratch product;
  };
  std::vector<Scratch> scratches(team.n_workers());
  team.for_each([&](Index t, Worker& worker) {
    auto& [entries, scratch] = scratches[worker.index()];
    const Index count = std::min(kTileRows, n_rows - t * kTileRows);
    entries.clear();
    for (int32_t r = 0; r < count; ++r) {
      read_row(t * kTileRows + r, r, entries);
      worker.checkpoint(cycles_per_row);
    }
    const Index band = SparseProduct<T>::band_for(entries.size() / (1.0 * count * n_inputs));
    tiles_[t].by_row = {entries, false, count, n_inputs, band, scratch};
    if (for_gradient_) tiles_[t].by_column = {entries, true, n_inputs, count, band, scratch};
  });
  for (const Tile& tile : tiles_) n_entries_ += tile.by_row.n_entries();
}

// The packed layout is [panel][input][cosine within the panel].
template <class T>
simd::Buffer<T> SparseRows<T>::pack(MatrixView<T> frequencies) const {
  const Index n = frequencies.rows(), n_inputs = this->n_inputs();
  simd::Buffer<T> packed(round_up(n, simd::kLanes<T>) * n_inputs);
  for_each_panel<T>(n, [&](Index first, Index width) {
    const Index used = std::min(width, n - first);
    Eigen::Map<Matrix<T>>(&packed[first * n_inputs], n_inputs, width).leftCols(used) =
        frequencies.middleRows(first, used).transpose();
  });
  return packed;
}

template <class T>
void SparseRows<T>::unpack(const double* packed, Eigen::Ref<Matrix<double>> frequencies) const {
  const Index n = frequencies.rows(), n_inputs = this->n_inputs();
  for_each_panel<T>(n, [&](Index first, Index width) {
    const Index used = std::min(width, n - first);
    frequencies.middleRows(first, used) =
        Eigen::Map<const Matrix<double>>(packed + first * n_inputs, n_inputs, width)
            .leftCols(used)
            .transpose();
  });
}

template <class T>
void SparseRows<T>::run_tile(Index t, Index n_cosines, const T* packed,
                             const typename Rows<T>::Visit& visit, T* gradient,
                             simd::Buffer<T>& scratch, Worker& worker) const {
  require(for_gradient_ || !gradient, "these rows were not indexed for a gradient");
  constexpr Index kLanes = simd::kLanes<T>;
  const Tile& tile = tiles_[t];
  const Index n_inputs = this->n_inputs(), first_row = t * kTileRows;
  const Index count = std::min(kTileRows, this->n_rows() - first_row);
  const Index height = round_up(count, kBlockRows), padded = round_up(n_cosines, kLanes);
  scratch.resize(padded * (kTileRows + kBlockRows));
  T* z = scratch.data();
  T* panels = z + padded * kBlockRows;  // z for the whole tile: [panel][row][cosine]

  for_each_panel<T>(n_cosines, [&](Index first, Index width) {
    T* panel = panels + first * height;
    std::fill_n(panel, height * width, T{0});
    tile.by_row.add_product(packed + first * n_inputs, static_cast<int>(width / kLanes), panel);
    worker.checkpoint(5.0 * tile.by_row.n_entries() + 100.0 * height);
  });
  for (Index r = 0; r < count; r += kBlockRows) {
    for_each_panel<T>(n_cosines, [&](Index first, Index width) {
      simd::transpose(panels + first * height + r * width, width, kBlockRows, width,
                      z + first * kBlockRows, kBlockRows);
    });
    visit(first_row + r, std::min(kBlockRows, count - r), z);
    if (!gradient) continue;
    for_each_panel<T>(n_cosines, [&](Index first, Index width) {
      simd::transpose(z + first * kBlockRows, kBlockRows, width, kBlockRows,
                      panels + first * height + r * width, width);
    });
  }
  if (!gradient) return;
  for_each_panel<T>(n_cosines, [&](Index first, Index width) {
    tile.by_column.add_product(panels + first * height, static_cast<int>(width / kLanes),
                               gradient + first * n_inputs);
    worker.checkpoint(5.0 * tile.by_column.n_entries());
  });
}

template class SparseRows<float>;
template class SparseRows<double>;
template SparseRows<float>::SparseRows(StridedView<float>, const Scaling&, bool, const Execution&);
template SparseRows<float>::SparseRows(StridedView<double>, const Scaling&, bool, const Execution&);
template SparseRows<double>::SparseRows(StridedView<float>, const Scaling&, bool, const Execution&);
template SparseRows<double>::SparseRows(StridedView<double>, const Scaling&, bool,
                                        const Execution&);
template SparseRows<float>::SparseRows(const CsrView<float>&, const Scaling&, bool,
                                       const Execution&);
template SparseRows<float>::SparseRows(const CsrView<double>&, const Scaling&, bool,
                                       const Execution&);
template SparseRows<double>::SparseRows(const CsrView<float>&, const Scaling&, bool,
                                        const Execution&);
template SparseRows<double>::SparseRows(const CsrView<double>&, const Scaling&, bool,
                                        const Execution&);

}  // namespace shoal::fourier
