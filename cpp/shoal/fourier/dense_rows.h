// Dense rows, read in place: each block is scaled, rounded and packed as it is needed.
#pragma once

#include "shoal/fourier/rows.h"

namespace shoal::fourier {

template <class Source>
using StridedView =
    Eigen::Map<const Matrix<Source>, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

// Computes in T on an array of Source, which the caller must keep alive and unchanged.
template <class T, class Source>
class DenseRows final : public Rows<T> {
 public:
  DenseRows(StridedView<Source> x, Scaling scaling);

  Index tile_rows() const override { return kBlockRows; }
  Index n_entries() const override { return x_.size(); }
  simd::Buffer<T> pack(MatrixView<T> frequencies) const override;
  void unpack(const double* packed, Eigen::Ref<Matrix<double>> frequencies) const override;
  void run_tile(Index tile, Index n_cosines, const T* packed, const typename Rows<T>::Visit& visit,
                T* gradient, simd::Buffer<T>& scratch, Worker& worker) const override;

 private:
  void load_slab(Index first_row, Index first_input, T* slab) const;

  StridedView<Source> x_;
  Scaling scaling_;
};

}  // namespace shoal::fourier
