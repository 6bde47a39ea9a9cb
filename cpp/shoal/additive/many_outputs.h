// The sums of sums.h for several outputs, which go across the lanes. The arguments are not checked.
#pragma once

#include "shoal/additive/sums.h"

namespace shoal::additive::many_outputs {

template <class T>
Matrix<double> evaluate(const Layout& layout, const Positions<T>& positions, Index n_rows,
                        MatrixView<double> tables, const Execution& execution);

// `spread`, or with `kIsGram`, `gram`.
template <bool kIsGram>
Matrix<double> sum_into_nodes(const Layout& layout, const Positions<float>& positions,
                              MatrixView<double> values, const Execution& execution);

}  // namespace shoal::additive::many_outputs
