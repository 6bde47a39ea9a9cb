#include "shoal/boltzmann/lookup_sweep.h"

#include <algorithm>
#include <array>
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

}  // namespace

LookupSweep::Tables::Tables(const Machine& machine_, const Execution& execution)
    : machine(machine_),
      n_blocks(ceil_div(machine.n_units(), kBlock)),
      n_groups(n_blocks * kBlock / kGroup),
      entries(n_blocks * n_groups * kBlock * kEntries),
      inner(machine.n_units() * kBlock),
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
      margins_(tables.machine.n_units()),
      scratch_(tables.machine.n_units()) {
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

SHOAL_INLINE void LookupSweep::sum_block(Index block, Sums& sums) const {
  constexpr int kKeyVectors = kChains / kKeyLanes;
  const Index n_groups = tables_.n_groups;
  const uint16_t* table = &tables_.entries[block * n_groups * kBlock * kEntries];
  const uint16_t* keys = keys_.data();
  for (auto& unit : sums) std::fill_n(unit, kVectors, Vec<uint32_t>{});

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
    // The even chains' sums also gather the odd ones' in their high halves, until update_block.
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

SHOAL_INLINE void LookupSweep::update_block(Index block, const Sums& sums) {
  const Index first = block * kBlock;
  const Index count = std::min<Index>(kBlock, tables_.machine.n_units() - first);
  alignas(64) States on = {};
  SHOAL_UNROLL
  for (int k = 0; k < kBlock; ++k) {
    if (k >= count) break;
    const Index unit = first + k;
    const float scale = tables_.scales[unit], margin = margins_[unit];
    const float* inner = &tables_.inner[unit * kBlock];
    const float* biases = &biases_[unit * kChains];
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto bits = random_[v].next();
      const auto sum = v % 2 ? sums[k][v] : sums[k][v] - (sums[k][v + 1] << 16);
      auto lead = scale * simd::to_float(as<int32_t>(sum)) + simd::load(biases + v * kLanes) -
                  rough_logistic(bits);
      SHOAL_UNROLL
      for (int j = 0; j < k; ++j) lead += inner[j] * simd::load(on[j] + v * kLanes);
      simd::store(on[k] + v * kLanes, as<float>((lead > 0) & as<int32_t>(simd::broadcast(1.f))));
      const uint32_t unsure = simd::bitmask(simd::abs<float>(lead) > margin) ^ ((1u << kLanes) - 1);
      if (unsure) [[unlikely]] {
        settle(unit, v * kLanes, unsure, bits, on);
      }
    }
  }

  SHOAL_UNROLL
  for (int k = 0; k < kBlock; k += kGroup) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; v += 2) {
      const auto keys = [&](int lane) {
        auto key = simd::broadcast<float>(simd::kFirstKey);
        for (int j = 0; j < kGroup; ++j) {
          key += static_cast<float>(simd::kKeyStep << j) * simd::load(on[k + j] + lane);
        }
        return __builtin_convertvector(key, Vec<int32_t>);
      };
      simd::store(&keys_[(first + k) / kGroup * kChains + v * kLanes],
                  as<uint16_t>(keys(v * kLanes) | keys((v + 1) * kLanes) << 16));
    }
  }
}

// Decides a unit by the float64 rule, in the marked lanes of one vector.
[[gnu::noinline]] void LookupSweep::settle(Index unit, int first_lane, uint32_t lanes,
                                           Vec<uint32_t> bits, States& on) {
  const Index k = unit % kBlock;
  for (; lanes; lanes &= lanes - 1) {
    const int lane = first_lane + std::countr_zero(lanes), chain = chain_in(lane);
    if (chain >= n_chains_) continue;
    read(chain, scratch_.data());
    for (Index j = 0; j < k; ++j) scratch_[unit - k + j] = on[j][lane] != 0;
    on[k][lane] =
        turns_on(tables_.machine, patterns_[chain], unit, scratch_.data(), bits[lane - first_lane]);
  }
}

void LookupSweep::sweep() {
  Sums sums;
  for (Index block = 0; block < tables_.n_blocks; ++block) {
    sum_block(block, sums);
    update_block(block, sums);
  }
}

void LookupSweep::read(Index chain, uint8_t* on) const {
  static constexpr uint8_t kStates[kEntries][4] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0},
                                                   {0, 0, 1}, {1, 0, 1}, {0, 1, 1}, {1, 1, 1}};
  const uint16_t* key = keys_.data() + chain;
  Index left = tables_.machine.n_units();
  // Four bytes move faster than three, and the next group overwrites the spare one.
  for (; left > kGroup; left -= kGroup, on += kGroup, key += kChains) {
    std::memcpy(on, kStates[*key >> 9], 4);
  }
  for (Index j = 0; j < left; ++j) on[j] = kStates[*key >> 9][j];
}

}  // namespace shoal::boltzmann
