// The Fourier network's loss and gradient, on one thread.
//
// Usage: fourier_ISA [FILE], where FILE is MNIST's uncompressed train-images-idx3-ubyte. Without
// it, the sparse rows are random, with MNIST's size and density.
#include <cstdio>
#include <fstream>
#include <random>

#include "measure.h"
#include "shoal/fourier/dense_rows.h"
#include "shoal/fourier/pass.h"
#include "shoal/fourier/sparse_rows.h"

using namespace shoal;
using namespace shoal::fourier;

namespace {

constexpr Index kRows = 60'000, kPixels = 784;

Matrix<float> random_matrix(Index n_rows, Index n_columns, double density) {
  std::mt19937 random(0);
  std::uniform_real_distribution<float> uniform;
  return Matrix<float>::NullaryExpr(
      n_rows, n_columns, [&] { return uniform(random) < density ? uniform(random) - 0.5f : 0; });
}

Matrix<float> read_images(const char* path) {
  Matrix<uint8_t> pixels(kRows, kPixels);
  std::ifstream file(path, std::ios::binary);
  file.seekg(16).read(reinterpret_cast<char*>(pixels.data()), pixels.size());
  require(file.good(), "FILE must hold MNIST's 60,000 training images, uncompressed");
  return pixels.cast<float>() / 255;
}

// The share of the peak counts the two large products alone, and only non-zeros if sparse.
template <class T>
void time_pass(const char* name, const Matrix<float>& x, bool sparse, Index n_elements) {
  const Shape shape{x.cols(), 10, n_elements, 10};
  const Scaling scaling{Vector<double>::Zero(x.cols()), Vector<double>::Ones(x.cols())};
  const StridedView<float> view(x.data(), x.rows(), x.cols(), {x.cols(), 1});
  const Vector<T> parameters = random_matrix(shape.n_parameters(), 1, 1).cast<T>(), no_weights;
  const Vector<int32_t> labels =
      Vector<int32_t>::NullaryExpr(x.rows(), [](Index r) { return r % 10; });
  const Matrix<T> no_values;
  const auto time = [&](const Rows<T>& rows) {
    return bench::best_seconds(9, [&] {
      loss_and_gradient<T>(rows, {Loss("cross_entropy"), labels, no_values, no_weights}, shape,
                           parameters, Execution());
    });
  };
  const double seconds = sparse ? time(SparseRows<T>(view, scaling, true, Execution()))
                                : time(DenseRows<T, float>(view, scaling));
  const double multiply_adds =
      2.0 * shape.n_cosines() * (sparse ? (x.array() != 0).count() : x.size());
  std::printf("%-28s %7s float%zu %8.1f ms %5.0f%% of peak\n", name, sparse ? "sparse" : "dense",
              8 * sizeof(T), 1e3 * seconds, 100 * multiply_adds / seconds / bench::peak<T>());
}

}  // namespace

int main(int argc, char** argv) try {
  std::printf("%d-bit vectors; peak %.1f G float32 multiply-adds/s\n", 8 * simd::kBytes,
              bench::peak<float>() / 1e9);
  const Matrix<float> images =
      argc > 1 ? read_images(argv[1]) : random_matrix(kRows, kPixels, 0.19);
  const Matrix<float> table = random_matrix(kRows, 64, 1);
  time_pass<float>("60,000 x 784, 10 x 15", images, true, 15);
  time_pass<float>("60,000 x 64, 10 x 50", table, false, 50);
  time_pass<float>("60,000 x 784, 10 x 15", images, false, 15);
  time_pass<double>("60,000 x 784, 10 x 15", images, true, 15);
  time_pass<double>("60,000 x 64, 10 x 50", table, false, 50);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
