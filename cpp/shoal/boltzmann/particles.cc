#include "shoal/boltzmann/particles.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "shoal/random.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {
namespace {

using Row = Eigen::RowVectorXd;
using Values = Eigen::ArrayXd;

constexpr int kMostSweeps = 100;
constexpr double kSettled = 1e-3;

struct Particles {
  void reserve(Index capacity, Index n_units) {
    if (fields.rows() >= capacity) return;
    fields.resize(capacity, n_units);
    states.resize(capacity, n_units);
    log_weights.resize(capacity);
  }

  Index size = 0;
  Matrix<double> fields;  // on every unit
  Matrix<int8_t> states;  // of the assigned units
  Values log_weights;     // without the summed units' factors
};

// The c at which the sum of min(1, weight / c) is n_kept; 0 if no more than that are positive.
double resampling_threshold(const Values& weights, Index n_kept) {
  double c = weights.sum() / n_kept;
  for (Index n_heavy = 0;;) {
    const Index count = (weights >= c).count();
    if (count <= n_heavy || count >= n_kept) return c;
    n_heavy = count;
    c = (weights < c).select(weights, 0).sum() / (n_kept - n_heavy);
  }
}

class Filter {
 public:
  Filter(const Matrix<double>& couplings, Index n_outputs, const ParticlePlan& plan)
      : couplings_(couplings), plan_(plan), n_(couplings.rows()), first_output_(n_ - n_outputs) {}

  void run(Index pattern, const MatrixView<double>& fields, const MatrixView<int8_t>& known,
           OutputDistribution& result, Worker& worker) {
    start(fields.row(pattern), known.row(pattern), worker);
    auto random = random_stream(plan_.seed, 0);
    for (const Index unit : order_) {
      assign(unit, (random.next() + 0.5) * 0x1p-32);
      worker.checkpoint(now_.size * (40.0 + n_ + 10 * plan_.n_summed));
    }
    const Values summed = summed_terms(0, 0);
    Values weights = now_.log_weights.head(now_.size) + summed;
    const double peak = weights.maxCoeff();
    weights = (weights - peak).exp();
    result.log_partitions[pattern] = peak + std::log(weights.sum());
    weights /= weights.sum();
    result.modes.row(pattern) = now_.states.row(mode(weights)).tail(known.cols());
    for (Index i = 0; i < known.cols(); ++i) {
      const Index unit = first_output_ + i;
      Values values = now_.states.col(unit).head(now_.size).cast<double>();
      // A unit's mean given all the others varies less between particles than its state does.
      if (!exact_ && !plan_.keep_heaviest && !known(pattern, i)) {
        const Values drive = 2 * now_.fields.col(unit).head(now_.size).array() +
                             values * (summed - summed_terms(unit, -2 * values));
        values = 1 - 2 / (1 + drive.exp());
        worker.checkpoint(now_.size * (10.0 + 10 * plan_.n_summed));
      }
      result.means(pattern, i) = std::clamp((weights * values).sum(), -1.0, 1.0);
    }
  }

 private:
  // Leaves one particle, in which the unknown units stand at a mean-field solution.
  void start(const Row& given, const Eigen::RowVectorX<int8_t>& known, Worker& worker) {
    Row fields = given;
    centre_.setZero(n_);
    const auto move = [&](Index i, double to) {
      if (to != centre_[i]) fields += (to - centre_[i]) * couplings_.row(i);
      centre_[i] = to;
    };
    order_.clear();
    for (Index i = first_output_; i < n_; ++i) {
      known[i - first_output_] ? move(i, known[i - first_output_]) : order_.push_back(i);
    }
    const Index n_unknown = std::ssize(order_) + first_output_ - plan_.n_summed;
    exact_ = n_unknown <= plan_.most_exact_units;
    capacity_ = exact_ ? Index{1} << n_unknown : plan_.n_particles;
    for (int sweep = 0; !exact_ && sweep < kMostSweeps; ++sweep) {
      const Row before = centre_;
      for (Index i = 0; i < first_output_; ++i) move(i, std::tanh(fields[i]));
      for (const Index i : order_) move(i, std::tanh(fields[i]));
      worker.checkpoint(1.0 * n_ * n_);
      if ((centre_ - before).cwiseAbs().maxCoeff() < kSettled) break;
    }
    for (Index i = 0; i < plan_.n_summed; ++i) move(i, 0);
    // Outputs come first, so that particles with equal outputs end up side by side. Those that mean
    // field turns on lead, because the other explanations begin by turning one of them off.
    std::ranges::stable_sort(order_, std::greater(), [&](Index i) { return centre_[i]; });
    for (Index i = plan_.n_summed; i < first_output_; ++i) order_.push_back(i);

    now_.reserve(capacity_, n_);
    next_.reserve(capacity_, n_);
    now_.size = 1;
    now_.fields.row(0) = fields;
    now_.states.row(0).setZero();
    now_.states.row(0).tail(known.size()) = known;
    now_.log_weights[0] = centre_.dot(given + fields) / 2;
  }

  // For each particle, the sum of log(2 cosh(field)) over the summed units, if `unit` moved so far.
  Values summed_terms(Index unit, const Values& moves) const {
    Values total = Values::Zero(now_.size), product = Values::Ones(now_.size), size;
    for (Index h = 0; h < plan_.n_summed; ++h) {
      size = now_.fields.col(h).head(now_.size);
      size = (size + couplings_(unit, h) * moves).abs();
      total += size;
      product *= 1 + (-2 * size).exp();
      if (h % 512 == 511 || h + 1 == plan_.n_summed) {
        total += product.log();
        product.setOnes();
      }
    }
    return total;
  }
  Values summed_terms(Index unit, double move) const {
    return summed_terms(unit, Values::Constant(now_.size, move));
  }

  // Child 2p of particle p has the unit off, and child 2p + 1 has it on.
  void assign(Index unit, double uniform) {
    const Index n_children = 2 * now_.size;
    const double moves[] = {-1 - centre_[unit], 1 - centre_[unit]};
    const bool crowded = n_children > capacity_;
    Values log_weights(n_children), weights(n_children);
    for (const int on : {0, 1}) {
      const auto children = Eigen::seqN(on, now_.size, 2);
      log_weights(children) = now_.log_weights.head(now_.size) +
                              moves[on] * now_.fields.col(unit).head(now_.size).array();
      if (crowded) weights(children) = log_weights(children) + summed_terms(unit, moves[on]);
    }
    next_.size = 0;
    const auto keep = [&](Index child, double boost) {
      if (next_.size == capacity_) return;
      const Index to = next_.size++, from = child / 2, on = child % 2;
      next_.fields.row(to) = now_.fields.row(from) + moves[on] * couplings_.row(unit);
      next_.states.row(to) = now_.states.row(from);
      next_.states(to, unit) = on ? 1 : -1;
      next_.log_weights[to] = log_weights[child] + boost;
    };

    if (!crowded) {
      for (Index child = 0; child < n_children; ++child) keep(child, 0);
    } else if (plan_.keep_heaviest) {
      Values sorted = weights;
      std::ranges::nth_element(sorted, sorted.begin() + capacity_ - 1, std::greater());
      const double least = sorted[capacity_ - 1];
      Index n_ties = capacity_ - (weights > least).count();
      for (Index child = 0; child < n_children; ++child) {
        if (weights[child] > least || (weights[child] == least && n_ties-- > 0)) keep(child, 0);
      }
    } else {
      const Values relative = weights - weights.maxCoeff();
      weights = relative.exp();
      const double c = std::max(resampling_threshold(weights, capacity_), 1e-200);
      const double log_c = std::log(c);
      double left = uniform * c;
      for (Index child = 0; child < n_children; ++child) {
        if (weights[child] >= c) {
          keep(child, 0);
        } else if ((left -= weights[child]) < 0) {
          keep(child, log_c - relative[child]);
          left += c;
        }
      }
    }
    require(next_.size > 0, "the fields and couplings must be finite");
    std::swap(now_, next_);
  }

  // A particle of the run with equal outputs that has the most weight.
  Index mode(const Values& weights) const {
    const auto outputs = now_.states.rightCols(n_ - first_output_);
    Index best = 0;
    double most = -1, run = 0;
    for (Index p = 0; p < now_.size; ++p) {
      run = weights[p] + (p && outputs.row(p) == outputs.row(p - 1) ? run : 0);
      if (run > most) most = run, best = p;
    }
    return best;
  }

  const Matrix<double>& couplings_;
  const ParticlePlan& plan_;
  Index n_, first_output_, capacity_ = 1;
  bool exact_ = false;
  Row centre_;
  std::vector<Index> order_;
  Particles now_, next_;
};

}  // namespace

OutputDistribution run_particles(MatrixView<double> couplings, MatrixView<double> fields,
                                 MatrixView<int8_t> known, const ParticlePlan& plan,
                                 const Execution& execution) {
  const Index n = couplings.rows(), n_patterns = fields.rows(), n_outputs = known.cols();
  require(couplings.cols() == n && fields.cols() == n && known.rows() == n_patterns,
          "couplings, fields and known must agree on the units and patterns");
  require(n_outputs >= 1 && plan.n_summed >= 0 && plan.n_summed + n_outputs <= n,
          "the outputs and the summed units must be among the units");
  require(plan.n_particles >= 1 && plan.most_exact_units >= 0 && plan.most_exact_units <= 20,
          "n_particles must be positive, and most_exact_units from 0 to 20");
  OutputDistribution result{Vector<double>(n_patterns), Matrix<double>(n_patterns, n_outputs),
                            Matrix<int8_t>(n_patterns, n_outputs)};
  Matrix<double> weights = couplings;
  weights.topLeftCorner(plan.n_summed, plan.n_summed).setZero();
  Team team(execution, n_patterns, 1.0 * n_patterns * plan.n_particles * n * (n + 40));
  std::vector<Filter> filters(team.n_workers(), Filter(weights, n_outputs, plan));
  team.for_each([&](Index pattern, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    filters[worker.index()].run(pattern, fields, known, result, worker);
  });
  return result;
}

}  // namespace shoal::boltzmann
