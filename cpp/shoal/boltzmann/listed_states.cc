#include "shoal/boltzmann/listed_states.h"

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "shoal/large_product.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {
namespace {

// Patterns run across the lanes.
constexpr Index kTile = 32;
using Patterns = Eigen::Array<double, kTile, 1>;
using Tile = Eigen::Array<double, kTile, Eigen::Dynamic>;

// A hidden unit with field a from the inputs and g from the outputs gives the factor
//   2 cosh(a + g) = exp(|a| + |g|) (up(a) up(g) + up(-a) up(-g)),  where up(x) = exp(x - |x|).
// That needs no exponential for each state and pattern, and one logarithm serves a run of units.
// The bracket is at least exp(-2 |g|), so a state whose runs could underflow takes the direct form.
constexpr Index kUnitsPerLog = 32;
constexpr double kLargestRunField = 300;

// What all patterns share.
struct List {
  List(const MatrixView<double>& couplings, const Matrix<double>& states)
      : n_hidden(couplings.rows() - states.cols()),
        g(large_product(states, couplings.bottomLeftCorner(states.cols(), n_hidden))),
        up((g - g.cwiseAbs()).array().exp()),
        down((-g - g.cwiseAbs()).array().exp()) {
    const Matrix<double> among = couplings.bottomRightCorner(states.cols(), states.cols());
    energies = large_product(states, among).cwiseProduct(states).rowwise().sum() / 2;
    for (Index s = 0; s < states.rows(); ++s) {
      starts.push_back(std::ssize(on));
      for (Index i = 0; i < states.cols(); ++i) {
        if (states(s, i) > 0) on.push_back(n_hidden + i);
      }
      bool large = false;
      for (Index h = 0; h < n_hidden; h += kUnitsPerLog) {
        large |= !(g.row(s).segment(h, std::min(kUnitsPerLog, n_hidden - h)).lpNorm<1>() <
                   kLargestRunField);
      }
      direct.push_back(large);
      if (!large) energies[s] += g.row(s).lpNorm<1>();
    }
    starts.push_back(std::ssize(on));
  }

  Index n_states() const { return g.rows(); }
  double cycles_per_state() const { return kTile * (6.0 + n_hidden); }

  Index n_hidden;
  Matrix<double> g, up, down;  // states by hidden units
  Vector<double> energies;
  std::vector<Index> on, starts;  // the outputs that each state has on
  std::vector<bool> direct;
};

// For each state, the sums of count * P(state) and of that times each hidden unit's mean.
struct Totals {
  Vector<double> states;
  Matrix<double> hidden;
};

class TilePass {
 public:
  explicit TilePass(const List& list) : list_(list) {}

  // Fills `log_partitions` and `means` from the other members, and adds to `totals`.
  void run(std::span<const int64_t> observed, Totals& totals, Worker& worker) {
    const Index n_hidden = list_.n_hidden, n_outputs = fields.cols() - n_hidden;
    const auto a = fields.leftCols(n_hidden);
    up_ = (a - a.abs()).exp();
    down_ = (-a - a.abs()).exp();
    weights_.resize(kTile, list_.n_states());
    Patterns peak = Patterns::Constant(std::numeric_limits<double>::lowest()),
             total = Patterns::Zero();
    for (Index s = 0; s < list_.n_states(); ++s) {
      peak = peak.max(weights_.col(s) = log_weight(s));
      worker.checkpoint(list_.cycles_per_state());
    }
    if (observed.empty()) {
      log_partitions = peak + a.abs().rowwise().sum() - fields.rightCols(n_outputs).rowwise().sum();
    }
    for (Index p = 0; p < std::ssize(observed); ++p) {
      log_partitions[p] = peak[p] - weights_(p, observed[p]);
    }
    for (auto weight : weights_.colwise()) total += weight = (weight - peak).exp();
    log_partitions += total.log();
    for (Index p = 0; p < std::ssize(observed); ++p) weights_(p, observed[p]) -= total[p];

    const Patterns inverse = total.inverse();
    means.setZero(kTile, fields.cols());
    for (Index s = 0; s < list_.n_states(); ++s) {
      add_state(s, weights_.col(s) * inverse, totals);
      worker.checkpoint(list_.cycles_per_state());
    }
    means.rightCols(n_outputs) = 2 * means.rightCols(n_outputs) - (observed.empty() ? 1 : 0);
  }

  Tile fields, means;
  Patterns counts = Patterns::Zero(), log_partitions = Patterns::Zero();

 private:
  // Less the terms that do not depend on the state.
  SHOAL_INLINE Patterns log_weight(Index s) const {
    Patterns result = Patterns::Constant(list_.energies[s]);
    for (Index k = list_.starts[s]; k < list_.starts[s + 1]; ++k) {
      result += 2 * fields.col(list_.on[k]);
    }
    if (list_.direct[s]) [[unlikely]] {
      for (Index h = 0; h < list_.n_hidden; ++h) {
        const Patterns size = (fields.col(h) + list_.g(s, h)).abs();
        result += size - fields.col(h).abs() + (1 + (-2 * size).exp()).log();
      }
      return result;
    }
    for (Index first = 0; first < list_.n_hidden; first += kUnitsPerLog) {
      Patterns product = Patterns::Ones();
      for (Index h = first; h < std::min(first + kUnitsPerLog, list_.n_hidden); ++h) {
        product *= up_.col(h) * list_.up(s, h) + down_.col(h) * list_.down(s, h);
      }
      result += product.log();
    }
    return result;
  }

  SHOAL_INLINE void add_state(Index s, const Patterns probability, Totals& totals) {
    for (Index k = list_.starts[s]; k < list_.starts[s + 1]; ++k) {
      means.col(list_.on[k]) += probability;
    }
    totals.states[s] += (counts * probability).sum();
    const bool direct = list_.direct[s];
    for (Index h = 0; h < list_.n_hidden; ++h) {
      Patterns share;
      if (direct) [[unlikely]] {
        share = probability * (fields.col(h) + list_.g(s, h)).tanh();
      } else {
        const auto on = up_.col(h) * list_.up(s, h), off = down_.col(h) * list_.down(s, h);
        share = probability * ((on - off) / (on + off));
      }
      means.col(h) += share;
      totals.hidden(s, h) += (counts * share).sum();
    }
  }

  const List& list_;
  Tile up_, down_, weights_;
};

}  // namespace

ListedMoments listed_moments(MatrixView<double> couplings, MatrixView<double> fields,
                             MatrixView<double> listed, VectorView<int64_t> observed,
                             VectorView<double> counts, const Execution& execution) {
  const Index n = couplings.rows(), n_patterns = fields.rows(), n_outputs = listed.cols();
  require(couplings.cols() == n && fields.cols() == n && counts.size() == n_patterns,
          "couplings, fields and counts must agree on the units and patterns");
  require(listed.size() > 0 && n_outputs <= n, "states must not be empty, or wider than the units");
  require(observed.size() == 0 || (observed.size() == n_patterns && observed.minCoeff() >= 0 &&
                                   observed.maxCoeff() < listed.rows()),
          "observed must be empty, or number a state for each pattern");
  const Matrix<double> states = listed;  // aligned, so that rounding does not follow the address
  const List list(couplings, states);
  const Totals zeros{Vector<double>::Zero(states.rows()),
                     Matrix<double>::Zero(states.rows(), list.n_hidden)};
  ListedMoments result{Vector<double>(n_patterns), Matrix<double>(n_patterns, n),
                       Matrix<double>::Zero(n, n)};

  const double cycles_per_tile = list.n_states() * list.cycles_per_state() + 4.0 * kTile * n;
  const Index step = kTile * std::max<Index>(1, static_cast<Index>(2e5 / cycles_per_tile));
  Team team(execution, ceil_div(n_patterns, step), cycles_per_tile * n_patterns / kTile);
  std::vector<TilePass> passes(team.n_workers(), TilePass(list));
  std::vector<Totals> parts(team.n_slots());
  Totals whole = zeros;
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        TilePass& pass = passes[worker.index()];
        parts[slot] = zeros;
        const Index end = std::min(n_patterns, (task + 1) * step);
        for (Index first = task * step; first < end; first += kTile) {
          const Index count = std::min(kTile, end - first);
          pass.fields.setZero(kTile, n);
          pass.counts.setZero();
          pass.fields.topRows(count) = fields.middleRows(first, count);
          pass.counts.head(count) = counts.segment(first, count);
          const std::span all(observed.data(), observed.size());
          pass.run(all.empty() ? all : all.subspan(first, count), parts[slot], worker);
          result.log_partitions.segment(first, count) = pass.log_partitions.head(count);
          result.means.middleRows(first, count) = pass.means.topRows(count);
        }
      },
      [&](Index, int slot) {
        whole.states += parts[slot].states;
        whole.hidden += parts[slot].hidden;
      });

  const Matrix<double> weighted = whole.states.asDiagonal() * states;
  const Matrix<double> by_output = states.transpose();
  const Matrix<double> across = large_product(by_output, whole.hidden);
  const Matrix<double> among = large_product(by_output, weighted);
  result.pair_sums.bottomRows(n_outputs) << across, among;
  result.pair_sums.topRightCorner(list.n_hidden, n_outputs) = across.transpose();
  return result;
}

}  // namespace shoal::boltzmann
