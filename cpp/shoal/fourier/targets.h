// What the network is trained towards, and the loss of one block of rows.
#pragma once

#include <cstdint>

#include "shoal/fourier/network.h"
#include "shoal/losses.h"

namespace shoal::fourier {

// Views of the caller's loss and arrays. Exactly one of `labels` and `values` has rows.
template <class T>
struct Targets {
  const Loss& loss;
  VectorView<int32_t> labels;
  MatrixView<T> values;
  VectorView<T> weights;  // empty for all ones

  // Throws std::invalid_argument unless the arrays fit these sizes.
  void check(Index n_rows, Index n_outputs) const;

  // Returns the weighted loss of `count` rows from `first`, and replaces their outputs by its
  // gradient. The block's unused columns become zero.
  double differentiate(Index first, Index count, Block<T>& outputs) const;
};

}  // namespace shoal::fourier
