#include "shoal/boltzmann/enumeration.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "shoal/boltzmann/triangle.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {
namespace {

// The first units are "low": a table holds all their states, and is refilled for each state of the
// other, "high", units.
constexpr Index kMostLowUnits = 10;
constexpr Index kHighStatesPerTask = 256;

using Table = Eigen::ArrayXd;

// Sums of exp(log weight - peak) over some states.
struct Sums {
  void reset(Index n) {
    peak = std::numeric_limits<double>::lowest();
    total = 0;
    pairs.setZero(n, n);
  }

  // Returns the factor by which the sums shrank.
  double raise_peak(double candidate) {
    if (candidate <= peak) return 1;
    const double factor = std::exp(peak - candidate);
    peak = candidate;
    total *= factor;
    pairs *= factor;
    return factor;
  }

  double peak, total;
  Matrix<double> pairs;  // weighted by x_i x_j, for j <= i
};

// table[state] = table[0] + the sum of the first n fields whose bit is set in the state.
void fill_linear(const double* fields, Index n, Eigen::Ref<Table> table) {
  for (Index i = 0, size = 1; i < n; ++i, size *= 2) {
    table.segment(size, size) = table.head(size) + fields[i];
  }
}

// on[i] = the sum of the entries whose bit i is set. Returns the sum of all. Destroys the table.
double marginalise(Eigen::Ref<Table> table, Index n, double* on) {
  for (Index i = n - 1, size = table.size() / 2; i >= 0; --i, size /= 2) {
    on[i] = table.segment(size, size).sum();
    table.head(size) += table.segment(size, size);
  }
  return table[0];
}

class Enumerator {
 public:
  Enumerator(const Machine& machine, bool with_moments)
      : machine_(machine),
        with_moments_(with_moments),
        n_low_(std::min(machine.n_units(), kMostLowUnits)),
        low_energy_(Table::Zero(Index{1} << n_low_)) {
    require(machine.n_units() <= kMostEnumeratedUnits, "too many free units to enumerate");
    for (Index i = 0, size = 1; i < n_low_; ++i, size *= 2) {
      fill_linear(machine.couplings.row(i).data(), i, low_energy_.segment(size, size));
      low_energy_.segment(size, size) += low_energy_.head(size);
    }
  }

  // Calls finish(pattern, sums) once for each pattern, from any thread.
  void run(const Execution& execution, const std::function<void(Index, const Sums&)>& finish) {
    const Index n_high_states = Index{1} << (machine_.n_units() - n_low_);
    const Index step = std::min(n_high_states, kHighStatesPerTask), n_parts = n_high_states / step;
    Team team(execution, machine_.n_patterns() * n_parts,
              cycles_per_table() * machine_.n_patterns() * n_high_states);
    if (n_parts == 1) {
      return team.for_each([&](Index pattern, Worker& worker) {
        Sums sums;
        sum(pattern, 0, step, sums, worker);
        finish(pattern, sums);
      });
    }
    std::vector<Sums> parts(team.n_slots());
    Sums whole;
    team.reduce(
        [&](Index task, int slot, Worker& worker) {
          sum(task / n_parts, task % n_parts * step, step, parts[slot], worker);
        },
        [&](Index task, int slot) {
          Sums& part = parts[slot];
          if (task % n_parts == 0) whole.reset(part.pairs.rows());
          whole.raise_peak(part.peak);
          part.raise_peak(whole.peak);
          whole.total += part.total;
          whole.pairs += part.pairs;
          if (task % n_parts == n_parts - 1) finish(task / n_parts, whole);
        });
  }

 private:
  double cycles_per_table() const { return 500 + 6.0 * low_energy_.size(); }

  void sum(Index pattern, Index first_high, Index n_high, Sums& sums, Worker& worker) const {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const auto fields = machine_.fields.row(pattern);
    sums.reset(with_moments_ ? machine_.n_units() : 0);
    Table table(low_energy_.size()), low_weights = Table::Zero(low_energy_.size());
    Eigen::RowVectorXd low_fields(n_low_), low_on(n_low_);
    std::vector<Index> on;  // the high units that are on

    for (Index high = first_high; high < first_high + n_high; ++high) {
      low_fields = fields.head(n_low_);
      table[0] = 0;
      on.clear();
      for (uint64_t bits = high; bits; bits &= bits - 1) {
        const Index i = n_low_ + std::countr_zero(bits);
        low_fields += machine_.couplings.row(i).head(n_low_);
        table[0] += fields[i];
        for (const Index j : on) table[0] += machine_.couplings(i, j);
        on.push_back(i);
      }
      fill_linear(low_fields.data(), n_low_, table);
      table += low_energy_;
      if (const double factor = sums.raise_peak(table.maxCoeff()); factor < 1) {
        low_weights *= factor;
      }
      table = (table - sums.peak).exp();
      worker.checkpoint(cycles_per_table());
      if (!with_moments_) {
        sums.total += table.sum();
        continue;
      }
      low_weights += table;
      const double weight = marginalise(table, n_low_, low_on.data());
      sums.total += weight;
      for (size_t a = 0; a < on.size(); ++a) {
        sums.pairs.row(on[a]).head(n_low_) += low_on;
        for (size_t b = 0; b <= a; ++b) sums.pairs(on[a], on[b]) += weight;
      }
    }

    if (!with_moments_) return;
    for (Index i = n_low_ - 1, size = table.size() / 2; i >= 0; --i, size /= 2) {
      low_weights.head(size) += low_weights.segment(size, size);
      sums.pairs(i, i) = marginalise(low_weights.segment(size, size), i, sums.pairs.row(i).data());
    }
  }

  const Machine& machine_;
  bool with_moments_;
  Index n_low_;
  Table low_energy_;  // the couplings' part of the log weight of each low state
};

}  // namespace

Vector<double> log_partition(const Machine& machine, const Execution& execution) {
  Vector<double> result = machine.offsets;
  if (machine.n_patterns() == 1 && machine.n_units() > kMostLowUnits &&
      machine.n_units() <= kMostEnumeratedUnits) {
    if (const auto value = log_partition_by_product(machine, 0, execution)) {
      return result.array() + *value;
    }
  }
  Enumerator(machine, false).run(execution, [&](Index pattern, const Sums& sums) {
    result[pattern] += sums.peak + std::log(sums.total);
  });
  return result;
}

Moments exact_moments(const Machine& machine, bool with_pairs, const Execution& execution) {
  Enumerator enumerator(machine, true);
  Moments moments(machine, with_pairs);
  enumerator.run(execution, [&](Index pattern, const Sums& sums) {
    moments.means.row(pattern) = (sums.pairs.diagonal() / sums.total).cwiseMin(1.0);
    if (moments.has_pairs()) moments.pairs_of(pattern) = (sums.pairs / sums.total).cwiseMin(1.0);
    moments.log_partitions[pattern] = machine.offsets[pattern] + sums.peak + std::log(sums.total);
    moments.finish(pattern, machine.coding);
  });
  return moments;
}

}  // namespace shoal::boltzmann
