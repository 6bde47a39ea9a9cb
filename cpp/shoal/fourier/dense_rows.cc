#include "shoal/fourier/dense_rows.h"

#include <algorithm>
#include <utility>

#include "shoal/simd.h"

namespace shoal::fourier {
namespace {

// Inputs are cut into slabs as wide as a block is long. Both products then multiply a tall matrix
// of that width by a square that fits the first-level cache, and every stride is a constant.
constexpr Index kSide = kBlockRows;

// The register tile: 12 of 16 registers, or 24 of AVX-512's 32.
constexpr int kTileRows = 6;
constexpr int kTileVectors = simd::kBytes == 64 ? 4 : 2;

template <class T, int kVectors, bool kAdd>
SHOAL_INLINE void slab_product_tile(const T* a, const T* b, Index depth, T* c) {
  constexpr int kLanes = simd::kLanes<T>;
  simd::Vec<T> sums[kTileRows][kVectors] = {};
#pragma GCC unroll 4
  for (Index k = 0; k < depth; ++k) {
    SHOAL_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] += a[i * kSide + k] * simd::load(b + k * kSide + v * kLanes);
      }
    }
  }
  SHOAL_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + i * kSide + v * kLanes;
      simd::store(to, kAdd ? simd::load(to) + sums[i][v] : sums[i][v]);
    }
  }
}

// c (height by width) = or += a (height by depth) times b (depth by width). The height is a
// multiple of kTileRows, and the width is rounded up to whole vectors.
template <class T, bool kAdd>
void slab_product(const T* a, const T* b, Index height, Index depth, Index width, T* c) {
  constexpr int kLanes = simd::kLanes<T>;
  const int n_vectors = static_cast<int>(ceil_div(width, kLanes));
  for (Index i = 0; i < height * kSide; i += kTileRows * kSide) {
    for (int v = 0; v < n_vectors; v += kTileVectors) {
      simd::with_constant<kTileVectors>(std::min(kTileVectors, n_vectors - v), [&](auto vectors) {
        slab_product_tile<T, vectors(), kAdd>(a + i, b + v * kLanes, depth, c + i + v * kLanes);
      });
    }
  }
}

Index padded(Index n_cosines) { return round_up(n_cosines, kTileRows); }

}  // namespace

template <class T, class Source>
DenseRows<T, Source>::DenseRows(StridedView<Source> x, Scaling scaling)
    : Rows<T>(x.rows(), x.cols()), x_(x), scaling_(std::move(scaling)) {
  require(scaling_.shift.size() == x.cols() && scaling_.factor.size() == x.cols(),
          "shift and factor must have one entry for each column");
}

// The packed layout is [slab][cosine][input within the slab].
template <class T, class Source>
simd::Buffer<T> DenseRows<T, Source>::pack(MatrixView<T> frequencies) const {
  const Index n = frequencies.rows();
  simd::Buffer<T> packed(padded(n) * round_up(x_.cols(), kSide));
  for (Index j = 0; j < x_.cols(); j += kSide) {
    const Index width = std::min(kSide, x_.cols() - j);
    Eigen::Map<Matrix<T>>(&packed[j * padded(n)], n, kSide).leftCols(width) =
        frequencies.middleCols(j, width);
  }
  return packed;
}

template <class T, class Source>
void DenseRows<T, Source>::unpack(const double* packed,
                                  Eigen::Ref<Matrix<double>> frequencies) const {
  const Index n = frequencies.rows();
  for (Index j = 0; j < x_.cols(); j += kSide) {
    const Index width = std::min(kSide, x_.cols() - j);
    frequencies.middleCols(j, width) =
        Eigen::Map<const Matrix<double>>(packed + j * padded(n), n, kSide).leftCols(width);
  }
}

template <class T, class Source>
void DenseRows<T, Source>::load_slab(Index first_row, Index first_input, T* slab) const {
  const Index count = std::min(kSide, x_.rows() - first_row);
  const Index width = std::min(kSide, x_.cols() - first_input), step = x_.innerStride();
  const double* shift = &scaling_.shift[first_input];
  const double* factor = &scaling_.factor[first_input];
  for (Index r = 0; r < count; ++r, slab += kSide) {
    const Source* row = x_.data() + (first_row + r) * x_.outerStride() + first_input * step;
    for (Index j = 0; j < width; ++j) {
      slab[j] = static_cast<T>((row[j * step] - shift[j]) * factor[j]);
    }
  }
  std::fill_n(slab, (kSide - count) * kSide, T{0});
}

template <class T, class Source>
void DenseRows<T, Source>::run_tile(Index tile, Index n_cosines, const T* packed,
                                    const typename Rows<T>::Visit& visit, T* gradient,
                                    simd::Buffer<T>& scratch, Worker& worker) const {
  const Index height = padded(n_cosines), n_inputs = x_.cols();
  const Index first = tile * kBlockRows, count = std::min(kBlockRows, x_.rows() - first);
  scratch.resize((height + kSide + round_up(n_inputs, kSide)) * kSide);
  T* z = scratch.data();
  T* transposed = z + height * kSide;
  T* slabs = transposed + kSide * kSide;

  for (Index j = 0; j < n_inputs; j += kSide) {
    const Index width = std::min(kSide, n_inputs - j);
    T* slab = slabs + j * kSide;
    load_slab(first, j, slab);
    simd::transpose(slab, kSide, kSide, round_up(width, simd::kLanes<T>), transposed, kSide);
    const auto product = j == 0 ? slab_product<T, false> : slab_product<T, true>;
    product(packed + j * height, transposed, height, width, kSide, z);
    worker.checkpoint(4.0 * height * (width + 32));
  }
  visit(first, count, z);
  for (Index j = 0; gradient && j < n_inputs; j += kSide) {
    const Index width = std::min(kSide, n_inputs - j);
    slab_product<T, true>(z, slabs + j * kSide, height, count, width, gradient + j * height);
    worker.checkpoint(4.0 * height * width);
  }
}

template class DenseRows<float, float>;
template class DenseRows<float, double>;
template class DenseRows<double, float>;
template class DenseRows<double, double>;

}  // namespace shoal::fourier
