// Colours a graph's nodes so that no edge joins two of one colour. Those can then flip together.
#pragma once

#include <cstdint>

#include "shoal/types.h"

namespace shoal::annealing {

// Each node takes the lowest free colour, in breadth-first order, which gives a bipartite graph
// two. The arrays are those of a symmetric CSR matrix. Throws std::invalid_argument otherwise.
Vector<int32_t> colour_graph(VectorView<int64_t> starts, VectorView<int32_t> neighbours);

}  // namespace shoal::annealing
