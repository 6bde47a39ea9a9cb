// A cosine network's parameters, as views of one flat vector.
//
//   h_u = sum_k amplitudes(u, k) cos(frequencies.row(e) . x + phases(e)),  e = u * n_elements + k
//   outputs = output_weights' h + output_biases
#pragma once

#include <type_traits>

#include "shoal/types.h"

namespace shoal::fourier {

// Rows pass through the network in blocks of this many, which lie across the vector lanes.
inline constexpr Index kBlockRows = 64;

struct Shape {
  Index n_inputs, n_units, n_elements, n_outputs;

  Index n_cosines() const { return n_units * n_elements; }
  Index n_frequencies() const { return n_cosines() * n_inputs; }
  Index n_parameters() const {
    return n_frequencies() + 2 * n_cosines() + (n_units + 1) * n_outputs;
  }
  // The parameters that follow the frequencies.
  Index n_head_parameters() const { return n_parameters() - n_frequencies(); }
};

// The parameters that follow the frequencies, in their order in memory. T may be const.
template <class T>
struct HeadParameters {
  template <class Plain>
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>>;
  using Scalar = std::remove_const_t<T>;

  HeadParameters(const Shape& shape, T* data)
      : phases(data, shape.n_cosines()),
        amplitudes(phases.data() + phases.size(), shape.n_cosines()),
        output_weights(amplitudes.data() + amplitudes.size(), shape.n_units, shape.n_outputs),
        output_biases(output_weights.data() + output_weights.size(), shape.n_outputs) {}

  Map<Vector<Scalar>> phases, amplitudes;
  Map<Matrix<Scalar>> output_weights;
  Map<Vector<Scalar>> output_biases;
};

// Some quantity for each row of a block: one matrix row for each cosine, unit or output.
template <class T>
using Block = Eigen::Matrix<T, Eigen::Dynamic, kBlockRows, Eigen::RowMajor>;

}  // namespace shoal::fourier
