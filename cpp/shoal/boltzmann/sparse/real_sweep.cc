#include "shoal/boltzmann/sparse/real_sweep.h"

#include <bit>
#include <utility>

namespace shoal::boltzmann {
namespace {}  // namespace

RealSweep::Tables::Tables(const SparseMachine& machine_)
    : machine(machine_),
      graph(machine, 1, Floats::plain_order(machine.n_units())),
      margins(machine.n_units()) {
  for (Index i = 0; i < machine.n_units(); ++i) {
    double size = machine.fields.col(i).lpNorm<Eigen::Infinity>();
    for (const auto& edge : machine.edges_of(i)) size += std::abs(edge.coupling);
    // Each term is rounded once as it is stored, and a sum once for each term. Noise is under 23.
    const double error = (machine.edges_of(i).size() + 8) * 0x1p-23 * size + 32 * 0x1p-23;
    margins[i] =
        size < Floats::kLargest ? static_cast<float>(error + kRoughLogisticError) : INFINITY;
  }
}

RealSweep::RealSweep(const Tables& tables, std::span<const Chain> chains)
    : tables_(tables), states_(tables.machine.n_units()) {
  const SparseMachine& machine = tables.machine;
  const Index n = machine.n_units();
  const bool is_shared = chains.front().pattern == chains.back().pattern;
  is_shared ? shared_fields_.resize(n) : own_fields_.resize(n);
  // Spare lanes copy the last chain.
  const auto chain_in = [&](Index lane) -> const Chain& {
    return chains[std::min<size_t>(lane, chains.size() - 1)];
  };
  for (Index c = 0; c < kChains; ++c) {
    patterns_[c] = chain_in(c).pattern;
    for (int k = 0; k < 4; ++k)
      random_[c / simd::kLanes<float>].state[k][c % simd::kLanes<float>] =
          chain_in(c).random.state[k];
  }
  for (Index i = 0; i < n; ++i) {
    if (is_shared) shared_fields_[i] = Floats::narrow(machine.fields(patterns_[0], i));
    for (Index c = 0; c < kChains; ++c) {
      Floats::set(states_[i], c, chain_in(c).on[i]);
      if (!is_shared)
        Floats::set(own_fields_[i], c, Floats::narrow(machine.fields(patterns_[c], i)));
    }
  }
}

bool RealSweep::turns_on(Index unit, Index chain, uint32_t bits) const {
  double field = 0;
  for (const auto [other, coupling] : tables_.machine.edges_of(unit)) {
    field += coupling * Floats::get(states_[other], chain);
  }
  return field + tables_.machine.fields(patterns_[chain], unit) > logistic(bits);
}

void RealSweep::sweep() {
  const Floats::Edge* edges = tables_.graph.edges.data();
  const Index* starts = tables_.graph.starts.data();
  Floats::Line* states = states_.data();
  const bool is_shared = own_fields_.empty();
  auto random = std::to_array(random_);
  for (Index i = 0, n = std::ssize(states_); i < n; ++i) {
    const auto fields =
        Floats::add_edges(edges + starts[i], edges + starts[i + 1], states,
                          is_shared ? Floats::filled(shared_fields_[i]) : own_fields_[i]);
    SHOAL_UNROLL
    for (int v = 0; v < Floats::kVectors; ++v) {
      const auto bits = random[v].next();
      const auto lead = fields[v] - rough_logistic(bits, folded_odds(bits));
      states[i][v] = lead > 0 ? simd::broadcast(1.0f) : simd::broadcast(0.0f);
      for (uint32_t unsure = simd::bitmask(simd::abs<float>(lead) <= tables_.margins[i]); unsure;
           unsure &= unsure - 1) [[unlikely]] {
        const int lane = std::countr_zero(unsure);
        states[i][v][lane] = turns_on(i, v * simd::kLanes<float> + lane, bits[lane]);
      }
    }
  }
  std::ranges::copy(random, random_);
  has_moved_ = true;
}

void RealSweep::read(Index chain, uint8_t* on) {
  if (std::exchange(has_moved_, false)) snapshot_.take(states_);
  snapshot_.read(chain, on);
}

}  // namespace shoal::boltzmann
