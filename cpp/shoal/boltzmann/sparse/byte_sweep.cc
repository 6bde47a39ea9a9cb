#include "shoal/boltzmann/sparse/byte_sweep.h"

#include <bit>
#include <utility>

namespace shoal::boltzmann {
namespace {

constexpr int kByteLanes = simd::kLanes<int8_t>, kHighestPlace = 15;

// The first sixteen bits of a probability, which was multiplied by 2^16.
int first_bits(double scaled) { return std::min(static_cast<int>(scaled), 0xffff); }

}  // namespace

std::optional<ByteSweep::Tables> ByteSweep::Tables::of(const SparseMachine& machine) {
  const Index n = machine.n_units();
  const double step = machine.common_step(false, kHighestPlace);
  if (step == 0) return std::nullopt;
  std::vector<int8_t> bases(n), tops(n);
  for (Index i = 0; i < n; ++i) {
    long below = 0, range = 0;
    for (const auto& edge : machine.edges_of(i)) {
      const long n_steps = std::lrint(edge.coupling / step);
      below -= std::min(n_steps, 0L);
      range += std::abs(n_steps);
    }
    if (range > kHighestPlace) return std::nullopt;
    bases[i] = static_cast<int8_t>(below);
    tops[i] = static_cast<int8_t>(range);
  }
  Tables tables{machine,
                step,
                {machine, step, Bytes::plain_order(n)},
                std::move(bases),
                std::vector<Chances>(n)};
  for (Index i = 0; i < n; ++i) {
    for (int place = 0; place <= tops[i]; ++place) {
      const int bits = first_bits(tables.scaled_chance(i, place));
      tables.chances[i].high[place] = static_cast<int8_t>((bits >> 8) - 128);
      tables.chances[i].low[place] = static_cast<int8_t>((bits & 255) - 128);
    }
  }
  return tables;
}

double ByteSweep::Tables::scaled_chance(Index unit, int place) const {
  return 0x1p16 / (1 + std::exp(-machine.fields(0, unit) - step * (place - bases[unit])));
}

ByteSweep::ByteSweep(const Tables& tables, std::span<const Chain> chains)
    : tables_(tables), states_(tables.machine.n_units()) {
  constexpr int kStreams = simd::kLanes<uint32_t>;
  // Spare lanes start as the last chain does.
  const auto chain_in = [&](Index lane) -> const Chain& {
    return chains[std::min<size_t>(lane, chains.size() - 1)];
  };
  for (Index s = 0; s < kChains / 4; ++s) {
    for (int k = 0; k < 4; ++k)
      random_[s / kStreams].state[k][s % kStreams] = chain_in(4 * s).random.state[k];
  }
  auto first = chains.front().random;
  const uint64_t high = first.next();
  tie_breaker_ = random_stream(high << 32 | first.next(), 0);
  for (Index i = 0; i < std::ssize(states_); ++i) {
    for (Index c = 0; c < kChains; ++c) Bytes::set(states_[i], c, -chain_in(c).on[i]);
  }
}

bool ByteSweep::wins_tie(Index unit, int place) {
  const double scaled = tables_.scaled_chance(unit, place);
  return (tie_breaker_.next() + 0.5) * 0x1p-32 < scaled - first_bits(scaled);
}

void ByteSweep::sweep() {
  const Bytes::Edge* edges = tables_.graph.edges.data();
  const Index* starts = tables_.graph.starts.data();
  const int8_t* bases = tables_.bases.data();
  const Tables::Chances* chances = tables_.chances.data();
  Bytes::Line* states = states_.data();
  auto random = std::to_array(random_);
  for (Index i = 0, n = std::ssize(states_); i < n; ++i) {
    const auto places =
        Bytes::add_edges(edges + starts[i], edges + starts[i + 1], states, Bytes::filled(bases[i]));
    SHOAL_UNROLL
    for (int v = 0; v < Bytes::kVectors; ++v) {
      const auto first = simd::as<int8_t>(random[v].next()),
                 second = simd::as<int8_t>(random[v].next());
      const auto high = simd::lookup_bytes(chances[i].high, places[v]);
      const auto low = simd::lookup_bytes(chances[i].low, places[v]);
      const auto is_level = first == high;
      states[i][v] = simd::as<int8_t>((is_level ? second : first) < (is_level ? low : high));
      const auto is_tie = ((first ^ high) | (second ^ low)) == 0;
      for (uint64_t ties = simd::bitmask(simd::as<int8_t>(is_tie)); ties; ties &= ties - 1)
          [[unlikely]] {
        const int lane = std::countr_zero(ties);
        Bytes::set(states[i], v * kByteLanes + lane, -wins_tie(i, places[v][lane]));
      }
    }
  }
  std::ranges::copy(random, random_);
  has_moved_ = true;
}

void ByteSweep::read(Index chain, uint8_t* on) {
  if (std::exchange(has_moved_, false)) snapshot_.take(states_);
  snapshot_.read(chain, on);
}

}  // namespace shoal::boltzmann
