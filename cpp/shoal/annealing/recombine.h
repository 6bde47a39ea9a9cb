// Improves one state with the better parts of others.
//
// The units in which two states differ fall into connected clusters. No edge joins two clusters, so
// each can be taken from either state on its own merit.
#pragma once

#include "shoal/boltzmann/sparse/machine.h"
#include "shoal/parallel.h"

namespace shoal::annealing {

using boltzmann::SparseMachine;

// Takes from each row of `others` in turn every cluster that does not lower the log weight of
// `best`. All states are 0 or 1, and the fields are the first pattern's. Returns the gain. Throws
// std::invalid_argument if the shapes disagree.
double recombine(const SparseMachine& machine, Eigen::Ref<Vector<uint8_t>> best,
                 MatrixView<uint8_t> others, const Execution& execution);

}  // namespace shoal::annealing
