// Input rows, and the two large products with them: z = W x, and W's gradient.
#pragma once

#include <functional>

#include "shoal/buffer.h"
#include "shoal/fourier/network.h"
#include "shoal/parallel.h"

namespace shoal::fourier {

// The network sees (x - shift) * factor, computed in double and then rounded.
struct Scaling {
  Vector<double> shift, factor;
};

// Rows are cut into tiles, and each kind of storage packs W in its own way. All methods may be
// called from several threads at once.
template <class T>
class Rows {
 public:
  // Gets z for `count` rows from `first`: cosines by kBlockRows, finite in the unused columns.
  // For a backward pass, it replaces z by its gradient, with zeros in those columns.
  using Visit = std::function<void(Index first, Index count, T* z)>;

  Rows(Index n_rows, Index n_inputs) : n_rows_(n_rows), n_inputs_(n_inputs) {}
  virtual ~Rows() = default;

  Index n_rows() const { return n_rows_; }
  Index n_inputs() const { return n_inputs_; }
  virtual Index tile_rows() const = 0;
  // The values that take part in a product.
  virtual Index n_entries() const = 0;

  // W is cosines by inputs. Its gradient is gathered in the same packed layout.
  virtual simd::Buffer<T> pack(MatrixView<T> frequencies) const = 0;
  virtual void unpack(const double* packed, Eigen::Ref<Matrix<double>> frequencies) const = 0;

  // Visits each block of a tile, in order. Unless `gradient` is null, adds the tile's part to it.
  // `scratch` belongs to the calling thread, and is sized on first use.
  virtual void run_tile(Index tile, Index n_cosines, const T* packed, const Visit& visit,
                        T* gradient, simd::Buffer<T>& scratch, Worker& worker) const = 0;

 private:
  Index n_rows_, n_inputs_;
};

}  // namespace shoal::fourier
