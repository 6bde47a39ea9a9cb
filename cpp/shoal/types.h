// Array types and argument checks shared by every kernel. Matrices are row-major, as in NumPy.
#pragma once

#include <Eigen/Core>
#include <stdexcept>

namespace shoal {

using Index = Eigen::Index;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using MatrixView = Eigen::Ref<const Matrix<T>>;
template <class T>
using VectorView = Eigen::Ref<const Vector<T>>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// Throws std::invalid_argument unless `condition` holds.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace shoal
