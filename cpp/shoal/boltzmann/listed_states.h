// Exact sums over a list of output states, with hidden units that are summed out in closed form.
//
// The list may hold all states of a few labels, the one-of-K states of a class, or any others.
// Units are -1 or +1 at T = 1, hidden ones first and then outputs.
#pragma once

#include <cstdint>

#include "shoal/parallel.h"

namespace shoal::boltzmann {

struct ListedMoments {
  Vector<double> log_partitions;  // for each pattern
  Matrix<double> means;           // patterns by units
  Matrix<double> pair_sums;       // the sum of count * <s_i s_j>; zero between hidden units
};

// `fields` is patterns by units, and `states` is states by outputs. The couplings between hidden
// units are taken to be zero. A pattern costs O(states * units).
//
// `observed` is empty, or numbers a state for each pattern. The sums with the outputs clamped to
// that state are then subtracted, which leaves -log P(state) and its derivatives.
//
// Throws std::invalid_argument if the shapes disagree or a number is out of range.
ListedMoments listed_moments(MatrixView<double> couplings, MatrixView<double> fields,
                             MatrixView<double> states, VectorView<int64_t> observed,
                             VectorView<double> counts, const Execution& execution);

}  // namespace shoal::boltzmann
