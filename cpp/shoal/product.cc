#include "shoal/product.h"

#include <algorithm>

#include "shoal/simd.h"

namespace shoal {
namespace {

constexpr int kTileRows = 6, kTileVectors = simd::kBytes == 64 ? 4 : 2;
constexpr Index kDepth = 96;

template <class T, int kRows, int kVectors>
void multiply_tile(Strided<T> a, const T* b, Index depth, Index width, bool add, T* c) {
  constexpr int kLanes = simd::kLanes<T>;
  simd::Vec<T> sums[kRows][kVectors] = {};
  for (Index k = 0; k < depth; ++k, a.data += a.column_step, b += width) {
    SHOAL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] += a.data[i * a.row_step] * simd::load(b + v * kLanes);
      }
    }
  }
  SHOAL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + i * width + v * kLanes;
      simd::store(to, add ? simd::load(to) + sums[i][v] : sums[i][v]);
    }
  }
}

}  // namespace

template <class T>
void multiply(Strided<T> a, const T* b, Index height, Index depth, Index width, bool add, T* c) {
  constexpr int kLanes = simd::kLanes<T>;
  for (Index k = 0; k < depth; k += kDepth, add = true) {
    for (Index j = 0; j < width; j += kTileVectors * kLanes) {
      const int n_vectors = static_cast<int>(std::min<Index>(kTileVectors, (width - j) / kLanes));
      simd::with_constant<kTileVectors>(n_vectors, [&](auto vectors) {
        for (Index i = 0; i < height;) {
          const Index left = height - i;
          const Index n_rows = left >= kTileRows && left != 8 ? kTileRows
                               : left >= 4                    ? 4
                               : left >= 2                    ? 2
                                                              : 1;
          const auto tile = n_rows == kTileRows ? multiply_tile<T, kTileRows, vectors()>
                            : n_rows == 4       ? multiply_tile<T, 4, vectors()>
                            : n_rows == 2       ? multiply_tile<T, 2, vectors()>
                                                : multiply_tile<T, 1, vectors()>;
          tile({a.data + i * a.row_step + k * a.column_step, a.row_step, a.column_step},
               b + k * width + j, std::min(kDepth, depth - k), width, add, c + i * width + j);
          i += n_rows;
        }
      });
    }
  }
}

template void multiply(Strided<float>, const float*, Index, Index, Index, bool, float*);
template void multiply(Strided<double>, const double*, Index, Index, Index, bool, double*);

}  // namespace shoal
