// Rows that are mostly zero, indexed once by row and by column. The cost follows the non-zeros.
#pragma once

#include "shoal/fourier/dense_rows.h"
#include "shoal/fourier/rows.h"
#include "shoal/fourier/sparse_product.h"

namespace shoal::fourier {

// A compressed sparse row matrix, as SciPy stores it.
template <class Source>
struct CsrView {
  Index n_columns;
  VectorView<int64_t> row_starts;
  VectorView<int32_t> columns;
  VectorView<Source> values;
};

// Holds its own scaled copy: about twice sizeof(T) + 2 bytes for each non-zero, or half of that
// without `for_gradient`. A column with a non-zero shift is stored whole, so shift only columns
// that are already dense. Throws std::invalid_argument for bad sizes or indices.
template <class T>
class SparseRows final : public Rows<T> {
 public:
  template <class Source>
  SparseRows(StridedView<Source> x, const Scaling& scaling, bool for_gradient,
             const Execution& execution);
  template <class Source>
  SparseRows(const CsrView<Source>& x, const Scaling& scaling, bool for_gradient,
             const Execution& execution);

  Index tile_rows() const override { return kTileRows; }
  Index n_entries() const override { return n_entries_; }
  simd::Buffer<T> pack(MatrixView<T> frequencies) const override;
  void unpack(const double* packed, Eigen::Ref<Matrix<double>> frequencies) const override;
  void run_tile(Index tile, Index n_cosines, const T* packed, const typename Rows<T>::Visit& visit,
                T* gradient, simd::Buffer<T>& scratch, Worker& worker) const override;

 private:
  static constexpr Index kTileRows = 512;

  struct Tile {
    SparseProduct<T> by_row, by_column;
  };
  // Appends the scaled non-zeros of one row, numbering it `local_row`.
  using ReadRow = std::function<void(Index row, int32_t local_row, std::vector<Entry<T>>&)>;

  void build(const Scaling& scaling, double cycles_per_row, const ReadRow& read_row,
             const Execution& execution);

  bool for_gradient_;
  Index n_entries_ = 0;
  std::vector<Tile> tiles_;
};

}  // namespace shoal::fourier
