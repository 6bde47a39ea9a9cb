#include "shoal/mrf/spins/tempering.h"

#include <algorithm>
#include <vector>

#include "shoal/random.h"

namespace shoal::mrf {
namespace {

using Random = Xoshiro<uint32_t>;
using Array = Eigen::ArrayXd;

constexpr Index kTemperedPerTask = 8;

// A state, with the parts of its fields and its log weight that beta multiplies.
class Replica {
 public:
  Replica(const Model& model, const Vector<double>& base, Vector<double> spins)
      : model_(&model), base_(&base), spins_(std::move(spins)), noise_(base.size()) {
    const Vector<double> pull = model.couplings * spins_;
    fields_ = model.fields - base + pull;
    n_on_ = (spins_.array() > 0).count();
    slope_ = spins_.dot(fields_ - pull / 2) + model.potential_at(n_on_);
  }

  static double cycles_per_sweep(Index n) { return 50 + n * (30 + n / 8.0); }

  void sweep(double beta, Random& random) {
    for (double& bits : noise_) bits = random.next() + 0.5;
    noise_ = (noise_ / (0x1p32 - noise_)).log() / 2 - base_->array();
    for (Index i = 0; i < spins_.size(); ++i) {
      const double field = field_of(i);
      if ((beta * field - noise_[i]) * spins_[i] >= 0) continue;
      spins_[i] = -spins_[i];
      n_on_ += spins_[i] > 0 ? 1 : -1;
      slope_ += 2 * spins_[i] * field;
      fields_ += 2 * spins_[i] * model_->couplings.row(i).transpose();
    }
  }

  const Vector<double>& spins() const { return spins_; }
  double slope() const { return slope_; }
  // Each unit's mean at beta = 1, given the others.
  Array means() const {
    Array fields = *base_;
    for (Index i = 0; i < fields.size(); ++i) fields[i] += field_of(i);
    return 2 / (1 + (-2 * fields).exp()) - 1;
  }

 private:
  // Half of what the slope gains with this unit on, and not off.
  double field_of(Index unit) const {
    if (model_->potential.size() == 0) return fields_[unit];
    const Index n_others = n_on_ - (spins_[unit] > 0);
    return fields_[unit] + (model_->potential[n_others + 1] - model_->potential[n_others]) / 2;
  }

  const Model* model_;
  const Vector<double>* base_;
  Vector<double> spins_, fields_;
  Array noise_;
  Index n_on_;
  double slope_;
};

void check(const Model& model, const Path& path, Index n_columns) {
  model.check(n_columns);
  require(path.base.size() == model.n_units() && path.betas.size() > 0,
          "a path needs a base for each unit, and some betas");
}

}  // namespace

Annealed anneal(const Model& model, const Path& path, MatrixView<int8_t> rows,
                Eigen::Ref<Matrix<int8_t>> states, bool with_means, const Execution& execution) {
  check(model, path, rows.cols());
  require(rows.rows() > 0 && states.rows() % rows.rows() == 0 && states.cols() == rows.cols(),
          "states must hold equally many chains for each row");
  const Index n_chains = states.rows() / rows.rows(),
              n_parts = ceil_div(n_chains, kTemperedPerTask);
  const double n_at_end = (path.betas.array() == 1).count();
  Annealed result{Vector<double>::Zero(states.rows()), {}};
  if (with_means) result.means = states.cast<double>();

  const Index n_missing = (rows.array() == 0).count() / rows.rows();
  Team team(
      execution, rows.rows() * n_parts,
      states.rows() * (path.betas.size() * Replica::cycles_per_sweep(n_missing) + rows.cols()));
  team.for_each([&](Index task, Worker& worker) {
    const Index r = task / n_parts, first = r * n_chains + task % n_parts * kTemperedPerTask;
    const MissingUnits missing(model, rows.row(r).data());
    const Vector<double> base = path.base(missing.units);
    for (Index c = first; c < std::min(first + kTemperedPerTask, (r + 1) * n_chains); ++c) {
      Random random = random_stream(path.seed, c);
      Replica replica(missing.model, base, states(c, missing.units).transpose().cast<double>());
      Array sums = Array::Zero(base.size());
      double previous = 0, log_weight = 0;
      for (const double beta : path.betas) {
        log_weight += (beta - previous) * replica.slope();
        replica.sweep(previous = beta, random);
        if (with_means && beta == 1) sums += replica.means();
        worker.checkpoint(Replica::cycles_per_sweep(base.size()));
      }
      result.log_weights[c] = log_weight;
      states(c, missing.units) = replica.spins().transpose().cast<int8_t>();
      if (with_means) result.means(c, missing.units) = (sums / n_at_end).matrix().transpose();
    }
  });
  return result;
}

Matrix<double> temper(const Model& model, const Path& path, Index n_chains, Index burn_in,
                      Index thin, Eigen::Ref<Matrix<int8_t>> samples, bool with_slopes,
                      const Execution& execution) {
  check(model, path, samples.cols());
  require(n_chains >= 1 && thin >= 1 && burn_in >= 0,
          "n_chains and thin must be positive, and burn_in not negative");
  const Index n = model.n_units(), n_rungs = path.betas.size();
  const double cycles = Replica::cycles_per_sweep(n);
  const double n_sweeps = 1.0 * n_chains * burn_in + 1.0 * samples.rows() * thin;
  Matrix<double> slopes(samples.rows(), with_slopes ? n_rungs : 0);
  Team(execution, n_chains, n_sweeps * n_rungs * cycles).for_each([&](Index chain, Worker& worker) {
    Random random = random_stream(path.seed, chain);
    std::vector<Replica> ladder;
    for (Index k = 0; k < n_rungs; ++k) {
      Vector<double> spins(n);
      for (double& spin : spins) spin = random.next() >> 31 ? 1 : -1;
      ladder.emplace_back(model, path.base, std::move(spins));
      worker.checkpoint(cycles);
    }
    Index parity = 0;
    const auto advance = [&](Index sweeps) {
      for (; sweeps > 0; --sweeps, parity ^= 1) {
        for (Index k = 0; k < n_rungs; ++k) {
          ladder[k].sweep(path.betas[k], random);
          worker.checkpoint(cycles);
        }
        for (Index k = parity; k + 1 < n_rungs; k += 2) {
          const double gain =
              (path.betas[k + 1] - path.betas[k]) * (ladder[k].slope() - ladder[k + 1].slope());
          if (random.next() + 0.5 < 0x1p32 * std::exp(gain)) std::swap(ladder[k], ladder[k + 1]);
        }
      }
    };
    advance(burn_in);
    for (Index r = chain; r < samples.rows(); r += n_chains) {
      advance(thin);
      samples.row(r) = ladder.back().spins().transpose().cast<int8_t>();
      for (Index k = 0; k < slopes.cols(); ++k) slopes(r, k) = ladder[k].slope();
    }
  });
  return slopes;
}

}  // namespace shoal::mrf
