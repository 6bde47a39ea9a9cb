#include "shoal/annealing/colouring.h"

#include <algorithm>
#include <vector>

namespace shoal::annealing {

Vector<int32_t> colour_graph(VectorView<int64_t> starts, VectorView<int32_t> neighbours) {
  constexpr int32_t kUnseen = -2, kQueued = -1;
  const Index n_nodes = starts.size() - 1;
  require(n_nodes >= 0 && starts[0] == 0 && starts[n_nodes] == neighbours.size() &&
              std::is_sorted(starts.begin(), starts.end()) &&
              (neighbours.array() >= 0 && neighbours.array() < n_nodes).all(),
          "the arrays must describe a square matrix");
  Vector<int32_t> colours = Vector<int32_t>::Constant(n_nodes, kUnseen);
  std::vector<Index> queue, last_barred(n_nodes + 1, -1);  // for each colour, a node
  for (Index root = 0; root < n_nodes; ++root) {
    if (colours[root] != kUnseen) continue;
    queue.assign(1, root);
    for (size_t next = 0; next < queue.size(); ++next) {
      const Index node = queue[next];
      for (Index edge = starts[node]; edge < starts[node + 1]; ++edge) {
        int32_t& colour = colours[neighbours[edge]];
        if (colour >= 0) last_barred[colour] = node;
        if (colour != kUnseen) continue;
        colour = kQueued;
        queue.push_back(neighbours[edge]);
      }
      for (colours[node] = 0; last_barred[colours[node]] == node;) ++colours[node];
    }
  }
  return colours;
}

}  // namespace shoal::annealing
