#include "shoal/mrf/spins/persistent.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "shoal/random.h"

namespace shoal::mrf {
namespace {

constexpr int kFloatLanes = simd::kLanes<float>;
// Units are scanned for a flip in groups of this many, whatever the vectors' width.
constexpr int kGroup = 32, kVectors = kGroup / kFloatLanes;
constexpr Index kChainsPerTask = 16, kSweepsPerRefresh = 4096;

// The model for 0/1 units, in float.
struct Tables {
  explicit Tables(const Model& model)
      : n(model.n_units()),
        stride(round_up(n, kGroup)),
        couplings(n * stride),
        biases(stride, -1e30f),  // Padding units stay off.
        gains(n + 2) {
    for (Index i = 0; i < n; ++i) {
      biases[i] = static_cast<float>(2 * (model.fields[i] - model.couplings.row(i).sum()));
      for (Index j = 0; j < n; ++j) {
        couplings[i * stride + j] = static_cast<float>(4 * model.couplings(i, j));
      }
      gains[i + 1] = static_cast<float>(model.potential_at(i + 1) - model.potential_at(i));
    }
  }

  Index n, stride;
  simd::Buffer<float> couplings, biases;
  std::vector<float> gains;  // [k]: the potential at k, less that at k - 1
};

class Chain {
 public:
  Chain(const Tables& tables, const int8_t* spins, uint64_t seed, Index number)
      : tables_(tables),
        fields_(tables.stride),
        noise_(tables.stride),
        on_(tables.stride / kGroup),
        history_(tables.n) {
    for (int lane = 0; lane < kGroup; ++lane) {
      const auto stream = random_stream(seed, number * kGroup + lane);
      for (int k = 0; k < 4; ++k)
        random_[lane / kFloatLanes].state[k][lane % kFloatLanes] = stream.state[k];
    }
    for (Index i = 0; i < tables.n; ++i) {
      on_[i / kGroup] |= uint32_t{spins[i] > 0} << i % kGroup;
      n_on_ += spins[i] > 0;
    }
    clear_history();
  }

  static double cycles_per_sweep(Index n) { return 100 + n * (5 + n / 64.0); }

  // Any flips count for the draws from number `draw` on, in a history of 64.
  void sweep(int draw) {
    if (n_sweeps_++ % kSweepsPerRefresh == 0) refresh();
    draw_noise();
    for (Index group = 0; group < std::ssize(on_); ++group) {
      for (uint32_t ahead = ~0u; const uint32_t flips = flips_in(group) & ahead;) {
        const int place = std::countr_zero(flips);
        const Index unit = group * kGroup + place;
        const int change = is_on(unit) ? -1 : 1;
        add_couplings(unit, static_cast<float>(change));
        on_[group] ^= 1u << place;
        n_on_ += change;
        history_[unit] ^= ~uint64_t{0} << draw;
        ahead = ~1u << place;
      }
    }
  }

  // Adds the first `n_draws` of the history to the lower triangle, and starts a new history.
  void count_pairs(int n_draws, Matrix<int64_t>& both_on) {
    const uint64_t* history = history_.data();
    for (Index i = 0; i < tables_.n; ++i) {
      const uint64_t own = history[i] & ~uint64_t{0} >> (64 - n_draws);
      int64_t* row = both_on.row(i).data();
      for (Index j = 0; own && j <= i; ++j) row[j] += std::popcount(own & history[j]);
    }
    clear_history();
  }

  void clear_history() {
    for (Index i = 0; i < tables_.n; ++i) history_[i] = is_on(i) ? ~uint64_t{0} : 0;
  }

  void read(int8_t* spins) const {
    for (Index i = 0; i < tables_.n; ++i) spins[i] = is_on(i) ? 1 : -1;
  }

  Index n_on() const { return n_on_; }

 private:
  bool is_on(Index unit) const { return on_[unit / kGroup] >> unit % kGroup & 1; }

  // Sums the fields afresh, so that rounding errors do not pile up.
  void refresh() {
    fields_ = tables_.biases;
    for (Index i = 0; i < tables_.n; ++i) {
      if (is_on(i)) add_couplings(i, 1);
    }
  }

  SHOAL_INLINE void add_couplings(Index unit, float sign) {
    const Index stride = tables_.stride;
    const float* row = &tables_.couplings[unit * stride];
    float* fields = fields_.data();
    for (Index i = 0; i < stride; i += kFloatLanes) {
      simd::store(fields + i, simd::load(fields + i) + sign * simd::load(row + i));
    }
  }

  SHOAL_INLINE void draw_noise() {
    for (int v = 0; v < kVectors; ++v) {
      auto random = random_[v];
      for (Index i = v * kFloatLanes; i < tables_.stride; i += kGroup) {
        const auto bits = random.next();
        simd::store(&noise_[i], rough_logistic(bits, folded_odds(bits)));
      }
      random_[v] = random;
    }
  }

  // A bit for each unit of the group that would flip, if its turn came now.
  SHOAL_INLINE uint32_t flips_in(Index group) const {
    const float to_turn_on = tables_.gains[n_on_ + 1], to_stay_on = tables_.gains[n_on_];
    uint32_t turns_on = 0, stays_on = 0;
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Index first = group * kGroup + v * kFloatLanes;
      const auto lack = simd::load(&noise_[first]) - simd::load(&fields_[first]);
      turns_on |= simd::bitmask(lack < to_turn_on) << v * kFloatLanes;
      stays_on |= simd::bitmask(lack < to_stay_on) << v * kFloatLanes;
    }
    return (turns_on & ~on_[group]) | (on_[group] & ~stays_on);
  }

  const Tables& tables_;
  Xoshiro<simd::Vec<uint32_t>> random_[kVectors];
  simd::Buffer<float> fields_, noise_;
  std::vector<uint32_t> on_;       // a bit for each unit
  std::vector<uint64_t> history_;  // [unit]: a bit for each recent draw
  Index n_on_ = 0, n_sweeps_ = 0;
};

}  // namespace

Counts run_chains(const Model& model, const ChainPlan& plan, Eigen::Ref<Matrix<int8_t>> states,
                  Eigen::Ref<Matrix<int8_t>> samples, const Execution& execution) {
  model.check(states.cols());
  model.check(samples.cols());
  const Index n = model.n_units(), n_chains = states.rows();
  require(n_chains >= 1 && plan.thin >= 1 && plan.burn_in >= 0,
          "the chains and thin must be positive, and burn_in not negative");
  const Index n_kept = samples.rows() / n_chains;
  require(samples.rows() % n_chains == 0 && n_kept <= plan.n_draws,
          "samples must hold equally many of each chain's draws");

  const Tables tables(model);
  const Counts zeros{Matrix<int64_t>::Zero(n, n), Vector<int64_t>::Zero(n + 1)};
  const double cycles = Chain::cycles_per_sweep(n);
  const auto run = [&](Index number, Counts& counts, Worker& worker) {
    Chain chain(tables, states.row(number).data(), plan.seed, number);
    const auto advance = [&](Index n_sweeps, int draw) {
      for (; n_sweeps > 0; --n_sweeps) {
        chain.sweep(draw);
        worker.checkpoint(cycles);
      }
    };
    advance(plan.burn_in, 0);
    for (Index draw = 0, kept = 0; draw < plan.n_draws; ++draw) {
      const int place = draw % 64;
      advance(plan.thin, place);
      ++counts.n_on[chain.n_on()];
      if (place == 63 || draw + 1 == plan.n_draws) chain.count_pairs(place + 1, counts.both_on);
      if ((draw + 1) * n_kept >= (kept + 1) * plan.n_draws) {
        chain.read(samples.row(kept++ * n_chains + number).data());
      }
    }
    chain.read(states.row(number).data());
  };

  Counts total = zeros;
  Team team(execution, ceil_div(n_chains, kChainsPerTask),
            cycles * n_chains * (plan.burn_in + 1.0 * plan.n_draws * plan.thin));
  std::vector<Counts> parts(team.n_slots());
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        parts[slot] = zeros;
        const Index end = std::min(n_chains, (task + 1) * kChainsPerTask);
        for (Index c = task * kChainsPerTask; c < end; ++c) run(c, parts[slot], worker);
      },
      [&](Index, int slot) {
        total.both_on += parts[slot].both_on;
        total.n_on += parts[slot].n_on;
      });
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) total.both_on(j, i) = total.both_on(i, j);
  }
  return total;
}

}  // namespace shoal::mrf
