#include "shoal/boltzmann/lookup_sweep.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace shoal::boltzmann {
namespace {

using simd::as;
using simd::Vec;

constexpr int kEntries = 1 << LookupSweep::kGroup;
constexpr int kKeyLanes = simd::kLanes<uint16_t>;
// Groups that are added in 16 bits before the sum is widened. Fewer would allow finer entries.
constexpr Index kRun = 16;

// The chain in a 32-bit lane, counting lanes through all vectors.
constexpr int chain_in(int lane) {
  constexpr int kHalf = kKeyLanes / 2;
  return lane / kKeyLanes * kKeyLanes + 2 * (lane % kHalf) + lane / kHalf % 2;
}

constexpr int state_in(uint16_t key) { return key >> 9; }

}  // namespace

LookupSweep::Tables::Tables(const Machine& machine_, const Execution& execution)
    : machine(machine_),
      n_blocks(ceil_div(machine.n_units(), kBlock)),
      n_groups(n_blocks * kBlock / kGroup),
      entries(n_blocks * n_groups * kBlock * kEntries),
      inner(n_blocks * kBlock * kBlock),
      scales(machine.n_units()),
      units(machine.n_units()) {
  using Entries = Eigen::Array<double, kEntries, 1>;
  Entries bit[kGroup];
  for (int j = 0; j < kGroup; ++j) {
    for (int state = 0; state < kEntries; ++state) bit[j][state] = state >> j & 1;
  }
  const Index n = machine.n_units();
  Team team(execution, n_blocks, 10.0 * n * n);
  team.for_each([&](Index block, Worker& worker) {
    const Index first = block * kBlock;
    Eigen::ArrayXd row = Eigen::ArrayXd::Zero(round_up(n, kRun * kGroup));
    for (Index k = 0; k < std::min<Index>(kBlock, n - first); ++k) {
      Quantisation& unit = units[first + k];
      row.head(n) = machine.couplings.row(first + k);
      unit.magnitude = row.abs().sum();
      for (Index j = 0; j < k; ++j) {
        inner[(first + k) * kBlock + j] = static_cast<float>(std::exchange(row[first + j], 0));
      }
      const double range =
          row.reshaped(kRun * kGroup, Eigen::AutoSize).abs().colwise().sum().maxCoeff();
      unit.scale = Quantisation::scale_for(range, UINT16_MAX - kRun);
      scales[first + k] = static_cast<float>(unit.scale);
      for (Index group = 0; group < n_groups; ++group) {
        const double* j = &row[group * kGroup];
        const Entries exact = j[0] * bit[0] + j[1] * bit[1] + j[2] * bit[2];
        const Entries rounded = ((exact - exact.minCoeff()) * (1 / unit.scale)).rint();
        const Entries errors = exact - unit.scale * rounded;
        unit.offset += (errors.maxCoeff() + errors.minCoeff()) / 2;
        unit.error += (errors.maxCoeff() - errors.minCoeff()) / 2;
        uint16_t* table = &entries[((block * n_groups + group) * kBlock + k) * kEntries];
        std::copy_n(rounded.cast<uint16_t>().eval().data(), kEntries, table);
      }
    }
    worker.checkpoint(10.0 * kBlock * n);
  });
}

double LookupSweep::cycles_per_sweep(Index n_units) {
  return kChains * n_units * (2 + n_units / 70.0);
}

LookupSweep::LookupSweep(const Tables& tables, std::span<const Chain> chains)
    : tables_(tables),
      n_chains_(std::ssize(chains)),
      keys_(tables.n_groups * kChains, simd::kFirstKey),
      biases_(tables.machine.n_units() * kChains),
      margins_(tables.n_blocks * kBlock) {
  for (int lane = 0; lane < kChains; ++lane) {
    const int c = chain_in(lane);
    const Chain& chain = chains[c < n_chains_ ? c : 0];
    patterns_[c] = chain.pattern;
    for (int i = 0; i < 4; ++i) {
      random_[lane / kLanes].state[i][lane % kLanes] = chain.random.state[i];
    }
    for (Index i = 0; i < tables.machine.n_units(); ++i) {
      const double field = tables.machine.fields(chain.pattern, i);
      biases_[i * kChains + lane] = static_cast<float>(field + tables.units[i].offset);
      margins_[i] = std::max(margins_[i], tables.units[i].margin(field));
      keys_[i / kGroup * kChains + c] += chain.on[i] * (simd::kKeyStep << i % kGroup);
    }
  }
}

SHOAL_INLINE void LookupSweep::sum_block(Index block, PerBlock<uint32_t>& sums) const {
  constexpr int kKeyVectors = kChains / kKeyLanes;
  const Index n_groups = tables_.n_groups;
  const uint16_t* table = &tables_.entries[block * n_groups * kBlock * kEntries];
  const uint16_t* keys = keys_.data();
  SHOAL_UNROLL
  for (int k = 0; k < kBlock; ++k) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[k][v] = Vec<uint32_t>{};
  }

  for (Index first = 0; first < n_groups; first += kRun) {
    Vec<uint16_t> run[kBlock][kKeyVectors] = {};
    for (Index left = std::min(kRun, n_groups - first); left > 0; --left) {
      SHOAL_UNROLL
      for (int k = 0; k < kBlock; ++k) {
        SHOAL_UNROLL
        for (int v = 0; v < kKeyVectors; ++v) {
          run[k][v] += simd::lookup(table + k * kEntries, simd::load(keys + v * kKeyLanes));
        }
      }
      table += kBlock * kEntries;
      keys += kChains;
    }
    // The even chains' sums also gather the odd ones' in their high halves, until draw_block.
    SHOAL_UNROLL
    for (int k = 0; k < kBlock; ++k) {
      SHOAL_UNROLL
      for (int v = 0; v < kKeyVectors; ++v) {
        sums[k][2 * v] += as<uint32_t>(run[k][v]);
        sums[k][2 * v + 1] += as<uint32_t>(run[k][v]) >> 16;
      }
    }
  }
}

// A lead is the field less the random threshold, still without the block's own earlier units.
SHOAL_INLINE void LookupSweep::draw_block(Index block, const PerBlock<uint32_t>& sums,
                                          PerBlock<uint32_t>& bits, PerBlock<float>& leads) {
  const Index first = block * kBlock;
  const Index count = std::min<Index>(kBlock, tables_.machine.n_units() - first);
  for (int v = 0; v < kVectors; ++v) {
    auto random = random_[v];
    for (Index k = 0; k < count; ++k) leads[k][v] = folded_odds(bits[k][v] = random.next());
    random_[v] = random;
  }
  const float *scales = &tables_.scales[first], *biases = &biases_[first * kChains];
  for (Index k = 0; k < count; ++k) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto sum = v % 2 ? sums[k][v] : sums[k][v] - (sums[k][v + 1] << 16);
      leads[k][v] = scales[k] * simd::to_float(as<int32_t>(sum)) +
                    simd::load(biases + k * kChains + v * kLanes) -
                    rough_logistic(bits[k][v], leads[k][v]);
    }
  }
  for (Index k = count; k < kBlock; ++k) std::fill_n(leads[k], kVectors, simd::broadcast(-1.f));
}

SHOAL_INLINE void LookupSweep::decide_block(Index block, const PerBlock<uint32_t>& bits,
                                            const PerBlock<float>& leads) {
  const float* inner = &tables_.inner[block * kBlock * kBlock];
  const float* margins = &margins_[block * kBlock];
  Vec<int32_t> states[kVectors];  // bit k is unit k of the block
  uint32_t sure_lanes = 0;
  SHOAL_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    Vec<int32_t> on[kBlock], sure = simd::broadcast(-1);
    states[v] = Vec<int32_t>{};
    SHOAL_UNROLL
    for (int k = 0; k < kBlock; ++k) {
      auto lead = leads[k][v];
      SHOAL_UNROLL
      for (int j = 0; j < k; ++j)
        lead += as<float>(on[j] & as<int32_t>(simd::broadcast(inner[k * kBlock + j])));
      on[k] = lead > 0;
      sure &= simd::abs<float>(lead) > margins[k];
      states[v] |= on[k] & (1 << k);
    }
    sure_lanes |= simd::bitmask(sure) << v * kLanes;
  }
  for (uint32_t unsure = ~sure_lanes; unsure; unsure &= unsure - 1) {
    const int lane = std::countr_zero(unsure);
    if (chain_in(lane) < n_chains_)
      states[lane / kLanes][lane % kLanes] = settle(block, lane, bits, leads);
  }

  uint16_t* keys = &keys_[block * (kBlock / kGroup) * kChains];
  SHOAL_UNROLL
  for (int v = 0; v < kVectors; v += 2) {
    const auto both = as<uint16_t>(states[v] | states[v + 1] << 16);
    simd::store(keys + v * kLanes, (both & 7) * simd::kKeyStep + simd::kFirstKey);
    simd::store(keys + v * kLanes + kChains, (both >> kGroup) * simd::kKeyStep + simd::kFirstKey);
  }
}

// Decides one lane's block again, by the float64 rule where the lead is within its margin.
[[gnu::noinline]] int LookupSweep::settle(Index block, int lane, const PerBlock<uint32_t>& bits,
                                          const PerBlock<float>& leads) {
  const int chain = chain_in(lane), v = lane / kLanes;
  uint16_t* keys = &keys_[chain];
  const auto state_of = [&](Index g) { return state_in(keys[g * kChains]); };
  int states = 0;
  for (Index k = 0, unit = block * kBlock; k < kBlock && unit < tables_.machine.n_units();
       ++k, ++unit) {
    float lead = leads[k][v][lane % kLanes];
    for (Index j = 0; j < k; ++j) lead += tables_.inner[unit * kBlock + j] * (states >> j & 1);
    const int on = std::abs(lead) > margins_[unit]
                       ? lead > 0
                       : turns_on(tables_.machine, patterns_[chain], unit, state_of,
                                  bits[k][v][lane % kLanes]);
    states |= on << k;
    const int step = simd::kKeyStep << unit % kGroup;
    uint16_t& key = keys[unit / kGroup * kChains];
    key = static_cast<uint16_t>((key & ~step) | on * step);
  }
  return states;
}

void LookupSweep::sweep() {
  PerBlock<uint32_t> sums, bits;
  PerBlock<float> leads;
  for (Index block = 0; block < tables_.n_blocks; ++block) {
    sum_block(block, sums);
    draw_block(block, sums, bits, leads);
    decide_block(block, bits, leads);
  }
}

void LookupSweep::read(Index chain, uint8_t* on) const {
  static constexpr uint8_t kStates[kEntries][4] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0},
                                                   {0, 0, 1}, {1, 0, 1}, {0, 1, 1}, {1, 1, 1}};
  const uint16_t* key = keys_.data() + chain;
  Index left = tables_.machine.n_units();
  // Four bytes move faster than three, and the next group overwrites the spare one.
  for (; left > kGroup; left -= kGroup, on += kGroup, key += kChains) {
    std::memcpy(on, kStates[state_in(*key)], 4);
  }
  for (Index j = 0; j < left; ++j) on[j] = kStates[state_in(*key)][j];
}

}  // namespace shoal::boltzmann
