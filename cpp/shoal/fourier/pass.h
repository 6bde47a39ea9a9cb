// The network's forward and backward pass over all rows.
//
// Each thread works on one tile at a time, so working memory does not grow with the rows. Tiles are
// grouped into chunks that do not depend on the thread count, and the chunks' sums are added in
// order, in double. `parameters` is the frequencies (cosines by inputs), then HeadParameters.
// All throw std::invalid_argument if the sizes disagree.
#pragma once

#include "shoal/fourier/rows.h"
#include "shoal/fourier/targets.h"

namespace shoal::fourier {

// Rows by outputs.
template <class T>
Matrix<T> predict(const Rows<T>& rows, const Shape& shape, VectorView<T> parameters,
                  const Execution& execution);

// The rows times the transpose of `directions`.
template <class T>
Matrix<T> project(const Rows<T>& rows, MatrixView<T> directions, const Execution& execution);

// The weighted sum over the rows, with no penalty.
struct LossAndGradient {
  double loss = 0;
  Vector<double> gradient;
};

template <class T>
LossAndGradient loss_and_gradient(const Rows<T>& rows, const Targets<T>& targets,
                                  const Shape& shape, VectorView<T> parameters,
                                  const Execution& execution);

}  // namespace shoal::fourier
