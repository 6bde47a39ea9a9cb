#include "shoal/boltzmann/gibbs.h"

#include <algorithm>
#include <vector>

#include "shoal/boltzmann/flip_sweep.h"
#include "shoal/boltzmann/lookup_sweep.h"
#include "shoal/boltzmann/sparse/byte_sweep.h"
#include "shoal/boltzmann/sparse/real_sweep.h"
#include "shoal/boltzmann/tally.h"

namespace shoal::boltzmann {
namespace {

template <class AnyMachine>
class Sampler {
 public:
  Sampler(const AnyMachine& machine, const GibbsPlan& plan, const Execution& execution)
      : machine_(machine), plan_(plan), execution_(execution) {
    require(plan.n_samples >= 1 && plan.n_chains >= 1 && plan.thin >= 1 && plan.burn_in >= 0,
            "n_samples, n_chains and thin must be positive, and burn_in not negative");
    require(plan.initial.rows() == 0 ||
                (plan.initial.rows() == plan.n_chains && plan.initial.cols() == machine.n_units()),
            "initial must have one row for each chain and one column for each free unit");
  }

  Index n_draws() const { return ceil_div(plan_.n_samples, plan_.n_chains); }

  // For each batch of chains, calls record(first, count, worker, for_each_draw), where `first`
  // counts through all patterns' chains. for_each_draw(visit) runs the batch, and calls
  // visit(chain within the batch, draw, 0/1 states).
  template <class Record>
  void run(const Record& record) const {
    if (machine_.fields.size() > 0) run_fastest(machine_, record);
  }

 private:
  template <class Record>
  void run_fastest(const Machine& machine, const Record& record) const {
    const Index n = machine.n_units();
    if (plan_.kernel != SweepKernel::kLookup) {
      const FlipSweep::Tables tables(machine, execution_);
      double rate = 0.5;
      if (lookup_wins(rate)) rate = flip_rate(tables);
      if (!lookup_wins(rate)) {
        return run<FlipSweep>(tables, FlipSweep::cycles_per_sweep(n, rate), record);
      }
    }
    run<LookupSweep>({machine, execution_}, LookupSweep::cycles_per_sweep(n), record);
  }

  // The two kernels draw differently, so the choice depends on the machine and the plan alone.
  template <class Record>
  void run_fastest(const SparseMachine& machine, const Record& record) const {
    const double cycles = machine.cycles_per_sweep();
    if (machine.n_patterns() == 1 && plan_.n_chains > RealSweep::kChains) {
      if (const auto tables = ByteSweep::Tables::of(machine))
        return run<ByteSweep>(*tables, cycles, record);
    }
    run<RealSweep>(RealSweep::Tables(machine), cycles, record);
  }

  Index n_chains() const { return machine_.n_patterns() * plan_.n_chains; }
  double n_sweeps() const { return plan_.burn_in + 1.0 * n_draws() * plan_.thin; }

  Chain start(Index index) const {
    Chain chain{index / plan_.n_chains, random_stream(plan_.seed, index), {}};
    chain.on.resize(machine_.n_units());
    for (Index i = 0; i < machine_.n_units(); ++i) {
      chain.on[i] = plan_.initial.rows() ? plan_.initial(index % plan_.n_chains, i) != 0
                                         : chain.random.next() >> 31;
    }
    return chain;
  }

  bool lookup_wins(double rate) const {
    if (!simd::kHasLookup || plan_.kernel == SweepKernel::kFlip) return false;
    const Index n = machine_.n_units(), threads = execution_.n_threads();
    const double build = 10.0 * n * n;
    const Index rounds = ceil_div(n_chains(), LookupSweep::kChains * threads);
    return build + rounds * n_sweeps() * LookupSweep::cycles_per_sweep(n) <
           ceil_div(n_chains(), threads) * n_sweeps() * FlipSweep::cycles_per_sweep(n, rate);
  }

  // The share of updates that flip their unit, from a short trial of the first chain.
  double flip_rate(const FlipSweep::Tables& tables) const {
    constexpr int kSweeps = 8;
    const Index n = machine_.n_units();
    const Chain chain = start(0);
    FlipSweep trial(tables, {&chain, 1});
    Index before = 0;
    for (int sweep = 0; sweep < 2 * kSweeps; ++sweep) {
      if (sweep == kSweeps) before = trial.n_flips();
      trial.sweep();
      execution_.poll_if_due();
    }
    return (trial.n_flips() - before) / (1.0 * kSweeps * n);
  }

  template <class Kernel, class Record>
  void run(const typename Kernel::Tables& tables, double cycles_per_sweep,
           const Record& record) const {
    const Index n_batches = ceil_div(n_chains(), Kernel::kChains);
    Team team(execution_, n_batches, n_batches * n_sweeps() * cycles_per_sweep);
    team.for_each([&](Index batch, Worker& worker) {
      const Index first = batch * Kernel::kChains;
      const Index count = std::min(Kernel::kChains, n_chains() - first);
      std::vector<Chain> chains;
      for (Index c = 0; c < count; ++c) chains.push_back(start(first + c));
      Kernel kernel(tables, chains);
      const auto advance = [&](Index sweeps) {
        for (; sweeps > 0; --sweeps) {
          kernel.sweep();
          worker.checkpoint(cycles_per_sweep);
        }
      };
      record(first, count, worker, [&](const auto& visit) {
        std::vector<uint8_t> on(machine_.n_units());
        advance(plan_.burn_in);
        for (Index draw = 0, end = n_draws(); draw < end; ++draw) {
          advance(plan_.thin);
          for (Index c = 0; c < count; ++c) {
            kernel.read(c, on.data());
            visit(c, draw, on.data());
          }
        }
      });
    });
  }

  const AnyMachine& machine_;
  const GibbsPlan& plan_;
  const Execution& execution_;
};

// With no `columns`, the units fill the row from its start.
void write_row(const uint8_t* on, Index n, int8_t off, const int64_t* columns, int8_t* row) {
  if (columns) {
    for (Index i = 0; i < n; ++i) row[columns[i]] = on[i] | ((on[i] - 1) & off);
  } else {
    for (Index i = 0; i < n; ++i) row[i] = on[i] | ((on[i] - 1) & off);
  }
}

}  // namespace

template <class AnyMachine>
void sample(const AnyMachine& machine, const GibbsPlan& plan, VectorView<int64_t> columns,
            Eigen::Ref<Matrix<int8_t>> samples, const Execution& execution) {
  const Sampler sampler(machine, plan, execution);
  require(samples.rows() == machine.n_patterns() * plan.n_samples &&
              columns.size() == machine.n_units(),
          "samples must have one row for each sample, and columns one entry for each free unit");
  for (Index i = 0; i < columns.size(); ++i) {
    require(columns[i] > (i ? columns[i - 1] : -1) && columns[i] < samples.cols(),
            "columns must increase and lie within samples");
  }
  sampler.run([&](Index first, Index count, Worker&, const auto& for_each_draw) {
    const Index n = machine.n_units();
    const bool spin = machine.coding == Coding::kSpin, contiguous = columns[n - 1] == n - 1;
    std::vector<Index> first_rows, n_rows;
    for (Index c = first; c < first + count; ++c) {
      first_rows.push_back(c / plan.n_chains * plan.n_samples + c % plan.n_chains);
      n_rows.push_back(ceil_div(plan.n_samples - c % plan.n_chains, plan.n_chains));
    }
    for_each_draw([&](Index c, Index draw, const uint8_t* on) {
      if (draw >= n_rows[c]) return;
      int8_t* row = samples.row(first_rows[c] + draw * plan.n_chains).data();
      write_row(on, n, spin ? -1 : 0, contiguous ? nullptr : columns.data(), row);
    });
  });
}

template <class AnyMachine>
Moments gibbs_moments(const AnyMachine& machine, const GibbsPlan& plan, bool with_pairs,
                      const Execution& execution) {
  const Sampler sampler(machine, plan, execution);
  require(plan.n_samples <= UINT32_MAX, "n_samples must be below 2^32");
  Tally tally(machine, with_pairs);
  sampler.run([&](Index first, Index count, Worker& worker, const auto& for_each_draw) {
    Matrix<uint32_t> counts = Matrix<uint32_t>::Zero(count, machine.n_units());
    std::vector<PairCounter> counters;  // one for each pattern in the batch
    std::vector<Index> counter_of;
    for (Index c = first; with_pairs && c < first + count; ++c) {
      if (c == first || c % plan.n_chains == 0) {
        const Index n_draws = std::min(count, plan.n_chains) * sampler.n_draws();
        counters.emplace_back(tally, c / plan.n_chains, n_draws);
      }
      counter_of.push_back(std::ssize(counters) - 1);
    }
    for_each_draw([&](Index c, Index, const uint8_t* on) {
      counts.row(c) +=
          Eigen::Map<const Eigen::RowVectorX<uint8_t>>(on, counts.cols()).cast<uint32_t>();
      if (with_pairs) counters[counter_of[c]].add(on, worker);
    });
    for (PairCounter& counter : counters) counter.flush(worker);
    for (Index c = 0; c < count; ++c) {
      tally.add_chain((first + c) / plan.n_chains, counts.row(c).data());
    }
  });
  return tally.moments(plan.n_chains, sampler.n_draws());
}

template void sample(const Machine&, const GibbsPlan&, VectorView<int64_t>,
                     Eigen::Ref<Matrix<int8_t>>, const Execution&);
template Moments gibbs_moments(const Machine&, const GibbsPlan&, bool, const Execution&);
template void sample(const SparseMachine&, const GibbsPlan&, VectorView<int64_t>,
                     Eigen::Ref<Matrix<int8_t>>, const Execution&);
template Moments gibbs_moments(const SparseMachine&, const GibbsPlan&, bool, const Execution&);

}  // namespace shoal::boltzmann
