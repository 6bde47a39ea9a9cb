#include "shoal/boltzmann/flip_sweep.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace shoal::boltzmann {
namespace {

constexpr int kLanes = simd::kLanes<float>;
constexpr Index kUnitsPerTask = 32;  // a cache line of each row

}  // namespace

FlipSweep::Tables::Tables(const Machine& machine_, const Execution& execution)
    : machine(machine_),
      stride(round_up(machine.n_units(), kLanes)),
      couplings(machine.n_units() * stride),
      scales(stride),
      units(machine.n_units()) {
  const Index n = machine.n_units();
  const double n_steps = std::min<Index>(INT16_MAX, INT32_MAX / (n + 1));
  Team team(execution, ceil_div(n, kUnitsPerTask), 4.0 * n * n);
  team.for_each([&](Index task, Worker& worker) {
    const Index first = task * kUnitsPerTask, count = std::min(kUnitsPerTask, n - first);
    Matrix<int16_t> rows(count, n);
    Eigen::Array<double, 1, Eigen::Dynamic> rounded, errors;
    for (Index i = first; i < first + count; ++i) {
      const auto exact = machine.couplings.row(i).array();
      Quantisation& unit = units[i];
      unit.scale = Quantisation::scale_for(exact.abs().maxCoeff(), n_steps);
      rounded = (exact / unit.scale).rint();
      errors = exact - unit.scale * rounded;
      unit.offset = errors.sum() / 2;
      unit.error = errors.abs().sum() / 2;
      unit.magnitude = exact.abs().sum();
      scales[i] = static_cast<float>(unit.scale);
      rows.row(i - first) = rounded.cast<int16_t>();
    }
    Eigen::Map<Matrix<int16_t>>(couplings.data(), n, stride).middleCols(first, count) =
        rows.transpose();
    worker.checkpoint(4.0 * count * n);
  });
}

double FlipSweep::cycles_per_sweep(Index n_units, double flip_rate) {
  return n_units * (6 + flip_rate * (35 + 1.2 * n_units / kLanes));
}

FlipSweep::FlipSweep(const Tables& tables, std::span<const Chain> chains)
    : tables_(tables),
      pattern_(chains[0].pattern),
      random_(chains[0].random),
      on_(round_up(tables.machine.n_units(), 3)),
      sums_(tables.stride),
      bits_(tables.stride),
      signs_(tables.stride, -1),
      biases_(tables.stride, -1e30f),  // Padding lanes are surely off.
      margins_(tables.stride),
      rests_(tables.stride) {
  for (Index i = 0; i < tables.machine.n_units(); ++i) {
    const double field = tables.machine.fields(pattern_, i);
    biases_[i] = static_cast<float>(field + tables.units[i].offset);
    margins_[i] = tables.units[i].margin(field);
    if (chains[0].on[i]) flip(i);
  }
}

SHOAL_INLINE void FlipSweep::flip(Index unit) {
  const Index stride = tables_.stride;
  const int16_t* row = &tables_.couplings[unit * stride];
  int32_t* sums = sums_.data();
  // Negating through a mask avoids a branch that could not be predicted.
  const auto was_on = simd::broadcast<int32_t>(-on_[unit]);
#pragma GCC unroll 4
  for (Index i = 0; i < stride; i += kLanes) {
    simd::store(sums + i, simd::load(sums + i) + ((simd::load_widened(row + i) ^ was_on) - was_on));
  }
  on_[unit] ^= 1;
  signs_[unit] = -signs_[unit];
  ++n_flips_;
}

void FlipSweep::sweep() {
  const Index n = tables_.machine.n_units();
  auto random = random_;
  for (Index i = 0; i < n; ++i) bits_[i] = random.next();
  random_ = random;
  const auto state_of = [&](Index g) {
    return on_[3 * g] | on_[3 * g + 1] << 1 | on_[3 * g + 2] << 2;
  };

  for (Index first = 0; first < n; first += kLanes) {
    const auto bits = simd::load(&bits_[first]);
    simd::store(&rests_[first],
                simd::load(&biases_[first]) - rough_logistic(bits, folded_odds(bits)));
  }

  for (Index first = 0; first < n; first += kLanes) {
    // Signed so that a positive lead means that the unit keeps its state.
    const auto signs = simd::load(&signs_[first]);
    const auto scales = signs * simd::load(&tables_.scales[first]);
    const auto rest = signs * simd::load(&rests_[first]);
    const auto margins = simd::load(&margins_[first]);
    for (uint32_t ahead = (1u << kLanes) - 1;;) {
      const auto leads = scales * simd::to_float(simd::load(&sums_[first])) + rest;
      const uint32_t may_flip = ~simd::bitmask(leads > margins) & ahead;
      if (!may_flip) break;
      const int lane = std::countr_zero(may_flip);
      const Index unit = first + lane;
      if ((simd::bitmask(leads < -margins) >> lane & 1) ||
          turns_on(tables_.machine, pattern_, unit, state_of, bits_[unit]) != (on_[unit] != 0)) {
        flip(unit);
      }
      ahead &= ~1u << lane;
    }
  }
}

void FlipSweep::read(Index, uint8_t* on) const {
  std::copy_n(on_.begin(), tables_.machine.n_units(), on);
}

}  // namespace shoal::boltzmann
