#include "shoal/mrf/ordinal/summing.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "shoal/product.h"
#include "shoal/simd.h"

namespace shoal::mrf::ordinal {
namespace {

constexpr Index kRowsPerTask = 64, kBlockStates = 96;

// Visits every completion of one row, depth first.
class Completions {
 public:
  Completions(const Model& model, const Scores& scores, const int8_t* row)
      : model_(model), scores_(scores), levels_(row, row + model.n_items()) {
    Vector<double> known = Vector<double>::Zero(model.n_items());
    for (Index i = 0; i < model.n_items(); ++i) {
      if (row[i] == kMissing) {
        missing_.push_back(i);
      } else {
        known[i] = scores.of(i, row[i]);
        log_weight_ += model.thresholds(i, row[i]);
      }
    }
    rests_.resize(std::ssize(missing_) + 1, model.n_items());
    for (Index i = 0; i < model.n_items(); ++i) rests_(0, i) = model.couplings.row(i).dot(known);
    log_weight_ += rests_.row(0).dot(known) / 2;
  }

  static double count(const Model& model, const int8_t* row) {
    double total = 1;
    for (Index i = 0; i < model.n_items(); ++i) {
      if (row[i] == kMissing) total *= (model.thresholds.row(i).array() > kNever / 2).count();
    }
    return total;
  }

  // Calls visit(levels, log weight).
  template <class Visit>
  void for_each(Visit&& visit) {
    descend(0, log_weight_, visit);
  }

 private:
  template <class Visit>
  void descend(Index depth, double log_weight, Visit& visit) {
    if (depth == std::ssize(missing_)) return visit(levels_, log_weight);
    const Index i = missing_[depth];
    for (int8_t k = 0; k < model_.n_levels(); ++k) {
      if (!model_.takes(i, k)) continue;
      const double score = scores_.of(i, k);
      levels_[i] = k;
      for (Index later = depth + 1; later < std::ssize(missing_); ++later) {
        const Index j = missing_[later];
        rests_(depth + 1, j) = rests_(depth, j) + score * model_.couplings(i, j);
      }
      descend(depth + 1, log_weight + model_.thresholds(i, k) + score * rests_(depth, i), visit);
    }
  }

  const Model& model_;
  const Scores& scores_;
  std::vector<int8_t> levels_;
  std::vector<Index> missing_;
  Matrix<double> rests_;  // [depth][item]: its rest score, from the items that have a level by then
  double log_weight_ = 0;
};

// A weighted sum of the features' outer products, gathered in blocks for a matrix product.
class Squares {
 public:
  explicit Squares(Index n_features)
      : features_(Matrix<double>::Zero(kBlockStates, round_up(n_features, simd::kLanes<double>))),
        weighted_(features_),
        sums_(Matrix<double>::Zero(features_.cols(), features_.cols())) {}

  void add(const Eigen::RowVectorXd& features, double weight) {
    features_.row(n_waiting_).head(features.size()) = features;
    weighted_.row(n_waiting_).head(features.size()) = weight * features;
    if (++n_waiting_ == kBlockStates) sums();
  }

  const Matrix<double>& sums() {
    const Index width = features_.cols();
    multiply<double>({weighted_.data(), 1, width}, features_.data(), width, n_waiting_, width, true,
                     sums_.data());
    n_waiting_ = 0;
    return sums_;
  }

 private:
  Matrix<double> features_, weighted_, sums_;
  Index n_waiting_ = 0;
};

double log_sum(Completions& completions, Worker& worker) {
  double peak = -HUGE_VAL, sum = 0;
  completions.for_each([&](const auto&, double log_weight) {
    if (log_weight > peak) sum *= std::exp(std::exchange(peak, log_weight) - log_weight);
    sum += std::exp(log_weight - peak);
    worker.checkpoint(40);
  });
  return peak + std::log(sum);
}

void write_features(const std::vector<int8_t>& levels, const Scores& scores, Index n_levels,
                    Eigen::RowVectorXd& features) {
  const Index n = std::ssize(levels);
  features.head(n * n_levels).setZero();
  for (Index i = 0, pair = n * n_levels; i < n; ++i) {
    features[i * n_levels + levels[i]] = 1;
    const double score = scores.of(i, levels[i]);
    for (Index j = i + 1; j < n; ++j) features[pair++] = score * scores.of(j, levels[j]);
  }
}

}  // namespace

MissingSums sum_missing(const Model& model, const Scores& scores, MatrixView<int8_t> rows,
                        VectorView<double> counts, const Execution& execution) {
  model.check(scores);
  model.check(rows);
  require(counts.size() == 0 || counts.size() == rows.rows(),
          "features need one count for each row");
  const Index n = model.n_items();
  const Index size = counts.size() ? model.thresholds.size() + n * (n - 1) / 2 : 0;
  const double cycles_per_state = 40 + size * (4 + size / 8.0);
  double cycles = 0;
  for (Index r = 0; r < rows.rows(); ++r) {
    const double n_states = Completions::count(model, rows.row(r).data());
    require(n_states <= kMostStates, "a row has too many completions to enumerate");
    cycles += n * n + n_states * cycles_per_state;
  }

  MissingSums sums{Vector<double>(rows.rows()), Vector<double>::Zero(size),
                   Matrix<double>::Zero(size, size)};
  Team team(execution, ceil_div(rows.rows(), kRowsPerTask), cycles);
  std::vector<MissingSums> parts(team.n_slots());
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        Squares squares(size);
        Eigen::RowVectorXd features(size), means(size);
        parts[slot].features.setZero(size);
        const Index end = std::min(rows.rows(), (task + 1) * kRowsPerTask);
        for (Index r = task * kRowsPerTask; r < end; ++r) {
          Completions completions(model, scores, rows.row(r).data());
          const double log_total = sums.logs[r] = log_sum(completions, worker);
          worker.checkpoint(1.0 * n * n);
          if (size == 0) continue;
          means.setZero();
          completions.for_each([&](const auto& levels, double log_weight) {
            const double chance = std::exp(log_weight - log_total);
            write_features(levels, scores, model.n_levels(), features);
            means += chance * features;
            squares.add(features, counts[r] * chance);
            worker.checkpoint(cycles_per_state);
          });
          squares.add(means, -counts[r]);
          parts[slot].features += counts[r] * means.transpose();
        }
        parts[slot].covariance = squares.sums().topLeftCorner(size, size);
      },
      [&](Index, int slot) {
        sums.features += parts[slot].features;
        sums.covariance += parts[slot].covariance;
      });
  return sums;
}

}  // namespace shoal::mrf::ordinal
