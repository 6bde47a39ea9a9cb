#include "shoal/annealing/recombine.h"

namespace shoal::annealing {

double recombine(const SparseMachine& machine, Eigen::Ref<Vector<uint8_t>> best,
                 MatrixView<uint8_t> others, const Execution& execution) {
  const Index n = machine.n_units();
  require(best.size() == n && others.cols() == n && machine.n_patterns() > 0,
          "states must have one entry for each unit");
  double total = 0;
  std::vector<uint8_t> is_waiting(n);
  std::vector<int32_t> cluster;
  for (Index r = 0; r < others.rows(); ++r) {
    const uint8_t* other = others.row(r).data();
    for (Index i = 0; i < n; ++i) is_waiting[i] = best[i] != other[i];
    for (int32_t first = 0; first < n; ++first) {
      if (!is_waiting[first]) continue;
      is_waiting[first] = false;
      cluster.assign(1, first);
      double gain = 0;
      for (size_t next = 0; next < cluster.size(); ++next) {
        const int32_t unit = cluster[next];
        // The log weight is quadratic, so its change is the slope halfway between the states.
        double field = machine.fields(0, unit);
        for (const auto [neighbour, coupling] : machine.edges_of(unit)) {
          field += coupling * (best[neighbour] + other[neighbour]) / 2;
          if (!is_waiting[neighbour]) continue;
          is_waiting[neighbour] = false;
          cluster.push_back(neighbour);
        }
        gain += other[unit] ? field : -field;
      }
      if (gain < 0) continue;
      for (const int32_t unit : cluster) best[unit] = other[unit];
      total += gain;
    }
    execution.poll_if_due();
  }
  return total;
}

}  // namespace shoal::annealing
