#include "shoal/annealing/annealer.h"

#include <bit>
#include <limits>

#include "shoal/boltzmann/sparse/lanes.h"
#include "shoal/random.h"

namespace shoal::annealing {

using namespace boltzmann;

namespace {

constexpr int kNoiseBits = 11, kNoiseSize = 1 << kNoiseBits;

template <class T>
class LaneAnnealer final : public Annealer {
  using Own = Lanes<T>;
  using Line = typename Own::Line;
  static constexpr float kHighestAllowance = Own::kAreWhole ? std::numeric_limits<T>::max() : 0;
  // The table goes on past its end with its own start, so that a line can be read from anywhere.
  using Noise = std::array<float, kNoiseSize + Own::kChains>;

  struct Batch {
    simd::Buffer<Line> states;
    Xoshiro<uint32_t> random;
  };

 public:
  LaneAnnealer(const SparseMachine& machine, double step, bool has_rounded, uint64_t seed)
      : Annealer(Own::kChains, has_rounded),
        order_(by_degree(machine)),
        graph_(machine, step, order_),
        step_(step),
        cycles_(machine.cycles_per_sweep() + 1000),
        seed_(seed) {
    for (const uint32_t unit : order_) {
      const double field = machine.fields(0, unit) / step;
      fields_.push_back(Own::kAreWhole ? static_cast<T>(std::lrint(field))
                                       : static_cast<T>(Own::narrow(field)));
    }
    auto random = random_stream(seed, n_streams_++);
    for (int k = 0; k < kNoiseSize; ++k) {
      noise_[k] = static_cast<float>(-std::log((k + 0.5) / kNoiseSize));
      // The first stays where it is. It is the tail, which each sweep draws afresh.
      if (k > 1) std::swap(noise_[k], noise_[1 + random.next() % k]);
    }
    std::copy_n(noise_.begin(), Own::kChains, noise_.begin() + kNoiseSize);
  }

  void start(MatrixView<uint8_t> states) override {
    require(states.cols() == std::ssize(order_), "states must have one column for each unit");
    n_chains_ = states.rows();
    batches_.clear();
    for (Index first = 0; first < n_chains_; first += Own::kChains) {
      Batch& batch = batches_.emplace_back(
          Batch{simd::Buffer<Line>(order_.size()), random_stream(seed_, n_streams_++)});
      const Index count = std::min<Index>(Own::kChains, n_chains_ - first);
      for (size_t k = 0; k < order_.size(); ++k) {
        for (Index c = 0; c < count; ++c)
          Own::set(batch.states[k], c, Own::kOn * (states(first + c, order_[k]) != 0));
      }
    }
  }

  void sweep(VectorView<double> betas, Rule rule, const Execution& execution) override {
    require((betas.array() >= 0).all(), "betas must not be negative");
    for_each_batch(betas.size(), execution, [&](Batch& batch, Worker& worker) {
      for (const double beta : betas) {
        rule.is_shuffled ? sweep_once<true>(batch, beta, rule.is_gibbs)
                         : sweep_once<false>(batch, beta, rule.is_gibbs);
        worker.checkpoint(cycles_);
      }
    });
  }

  void quench(Index most_sweeps, const Execution& execution) override {
    for_each_batch(5, execution, [&](Batch& batch, Worker& worker) {
      for (Index done = 0; done < most_sweeps && sweep_once<false>(batch, HUGE_VAL, false); ++done)
        worker.checkpoint(cycles_);
    });
  }

  Matrix<uint8_t> states() const override {
    Matrix<uint8_t> states(n_chains_, order_.size());
    typename Own::Snapshot snapshot;
    simd::Buffer<Line> in_order(order_.size());
    for (Index c = 0; c < n_chains_; ++c) {
      if (c % Own::kChains == 0) {
        for (size_t k = 0; k < order_.size(); ++k)
          in_order[order_[k]] = batches_[c / Own::kChains].states[k];
        snapshot.take(in_order);
      }
      snapshot.read(c % Own::kChains, states.row(c).data());
    }
    return states;
  }

 private:
  static std::vector<uint32_t> by_degree(const SparseMachine& machine) {
    auto order = Own::plain_order(machine.n_units());
    std::ranges::stable_sort(order, {},
                             [&](uint32_t unit) { return machine.edges_of(unit).size(); });
    return order;
  }

  void for_each_batch(Index n_sweeps, const Execution& execution,
                      const std::function<void(Batch&, Worker&)>& run) {
    Team(execution, std::ssize(batches_), cycles_ * n_sweeps * batches_.size())
        .for_each([&](Index batch, Worker& worker) {
          [[maybe_unused]] const simd::FlushSubnormals flush;
          run(batches_[batch], worker);
        });
  }

  // A flip is made if its cost, in steps, is under its entry here.
  void fill_allowances(double beta, Xoshiro<uint32_t>& random, T* __restrict allowances) const {
    if (std::isinf(beta)) return void(std::fill_n(allowances, noise_.size(), 0));
    const float scale = static_cast<float>(std::clamp(1 / (beta * step_), 1e-30, 1e30));
    const auto allowance = [&](float noise) {
      if constexpr (!Own::kAreWhole) return noise * scale;
      // Capping the float's bits, and not its value, lets the loop be vectorised.
      const int32_t bits = std::min(std::bit_cast<int32_t>(noise * scale),
                                    std::bit_cast<int32_t>(kHighestAllowance - 1));
      return std::bit_cast<float>(bits) + 1;
    };
    for (size_t k = 0; k < noise_.size(); ++k) allowances[k] = static_cast<T>(allowance(noise_[k]));
    const double tail = -std::log((random.next() + 0.5) * 0x1p-32 / kNoiseSize);
    allowances[0] = allowances[kNoiseSize] = static_cast<T>(allowance(static_cast<float>(tail)));
  }

  // The same, with logistic noise.
  [[gnu::noinline]] void fill_gibbs_allowances(double beta, T* allowances) const {
    const double scale = std::clamp(1 / (beta * step_), 1e-30, 1e30);
    for (size_t k = 0; k < noise_.size(); ++k) {
      const double own = scale * std::log(std::expm1(double(noise_[k])));
      const double most = kHighestAllowance;
      allowances[k] =
          static_cast<T>(Own::kAreWhole ? std::ceil(std::clamp(own, -most, most)) : own);
    }
  }

  // Returns whether any unit flipped. Inlined beside its twin, its loop would run out of registers.
  template <bool kIsShuffled>
  [[gnu::noinline]] bool sweep_once(Batch& batch, double beta, bool is_gibbs) const {
    using simd::as;
    T allowances[kNoiseSize + Own::kChains];
    is_gibbs ? fill_gibbs_allowances(beta, allowances)
             : fill_allowances(beta, batch.random, allowances);
    const auto* edges = graph_.edges.data();
    const Index* starts = graph_.starts.data();
    const T* biases = fields_.data();
    Line* states = batch.states.data();
    uint64_t place = batch.random.next();
    simd::Vec<uint32_t> changes{};
    for (Index step = 0, n = std::ssize(order_); step < n; ++step) {
      const Index i = kIsShuffled ? Index(uint64_t(batch.random.next()) * n >> 32) : step;
      const Line fields =
          Own::add_edges(edges + starts[i], edges + starts[i + 1], states, Own::filled(biases[i]));
      place = place * 6364136223846793005 + 1442695040888963407;  // Knuth's congruential generator
      const T* own = allowances + (place >> (64 - kNoiseBits));
      SHOAL_UNROLL
      for (int v = 0; v < Own::kVectors; ++v) {
        const auto state = states[i][v], cost = state != 0 ? fields[v] : -fields[v];
        const auto flips = as<uint32_t>(cost < simd::load(own + v * simd::kLanes<T>));
        states[i][v] =
            as<T>(as<uint32_t>(state) ^ (flips & as<uint32_t>(simd::broadcast(Own::kOn))));
        changes |= flips;
      }
    }
    return simd::bitmask(as<int32_t>(changes != 0)) != 0;
  }

  std::vector<uint32_t> order_;
  typename Own::Graph graph_;
  std::vector<T> fields_;
  double step_, cycles_;
  Noise noise_;
  uint64_t seed_, n_streams_ = 0;
  Index n_chains_ = 0;
  std::vector<Batch> batches_;
};

// The largest size that any unit's field can reach.
double widest_field(const SparseMachine& machine) {
  double widest = 0;
  for (Index i = 0; i < machine.n_units(); ++i) {
    double lowest = machine.fields(0, i), highest = lowest;
    for (const auto& edge : machine.edges_of(i))
      (edge.coupling < 0 ? lowest : highest) += edge.coupling;
    widest = std::max({widest, -lowest, highest});
  }
  return widest;
}

// Whether at most one coupling in fifty would be lost, or nearly so, by rounding to this step.
bool can_be_rounded(const SparseMachine& machine, double step) {
  const auto is_tiny = [&](const auto& edge) { return std::abs(edge.coupling) < 2 * step; };
  return 50 * std::ranges::count_if(machine.edges, is_tiny) < std::ssize(machine.edges);
}

}  // namespace

std::unique_ptr<Annealer> Annealer::of(const SparseMachine& machine, bool may_round,
                                       uint64_t seed) {
  require(machine.n_patterns() == 1, "an annealer takes one pattern");
  const double step = machine.common_step(true, 2 * INT16_MAX), widest = widest_field(machine);
  // The widest flip must still be possible when hot, so it stays under the highest allowance.
  if (widest < (INT8_MAX - 0.5) * step)
    return std::make_unique<LaneAnnealer<int8_t>>(machine, step, false, seed);
  if (widest < (INT16_MAX - 0.5) * step)
    return std::make_unique<LaneAnnealer<int16_t>>(machine, step, false, seed);
  // Each rounded term may add half a step to a field.
  Index n_steps = INT16_MAX - 1;
  for (Index i = 0; i < machine.n_units(); ++i)
    n_steps = std::min(n_steps, INT16_MAX - 2 - std::ssize(machine.edges_of(i)) / 2);
  if (may_round && n_steps > 0 && can_be_rounded(machine, widest / n_steps)) {
    return std::make_unique<LaneAnnealer<int16_t>>(machine, widest / n_steps, true, seed);
  }
  return std::make_unique<LaneAnnealer<float>>(machine, widest, false, seed);
}

}  // namespace shoal::annealing
