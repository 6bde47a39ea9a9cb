// The sums over rows that an additive model needs. Each costs a few cycles for each row and term,
// however many nodes the terms have.
//
// `positions` has one vector for each axis, with an entry for each row. A position outside its axis
// counts as the nearest end. Every other matrix has one row for each of the model's outputs. All
// throw std::invalid_argument if the shapes disagree.
#pragma once

#include <span>

#include "shoal/additive/layout.h"
#include "shoal/parallel.h"

namespace shoal::additive {

template <class T>
using Positions = std::vector<std::span<const T>>;

// The positions of `values` among ascending `knots`. Beyond the knots they stay at the nearest one,
// and a NaN gets the node after the last knot.
Vector<double> locate(VectorView<double> knots, VectorView<double> values);

// For each row, the sum of the terms. With one output and positions in double, a term never falls
// along an axis if its table does not.
template <class T>
Matrix<double> evaluate(const Layout& layout, const Positions<T>& positions, Index n_rows,
                        MatrixView<double> tables, const Execution& execution);

// The transpose of `evaluate`: each row's value is shared among the nodes round its position.
Matrix<double> spread(const Layout& layout, const Positions<float>& positions,
                      MatrixView<double> values, const Execution& execution);

// Each term's own Gram matrix, with these weights on the rows: kNeighbours entries for each node.
Matrix<double> gram(const Layout& layout, const Positions<float>& positions,
                    MatrixView<double> weights, const Execution& execution);

}  // namespace shoal::additive
