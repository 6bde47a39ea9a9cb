#include "shoal/signals/estimate.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "shoal/signals/filter.h"

namespace shoal::signals {
namespace {

using Scale = Model::Scale;
constexpr Index kBlock = 128;  // points whose derivatives are held at once

// A sum of logarithms in each lane, which takes one logarithm for each eight terms.
class LogSum {
 public:
  void add(Lanes value) {
    product_ *= value;
    if (++count_ % 8) return;
    for (int lane = 0; lane < kLanes; ++lane) total_[lane] += std::log(product_[lane]);
    product_ = simd::broadcast(1.0);
  }
  double total(int lane) const { return total_[lane] + std::log(product_[lane]); }

 private:
  Lanes product_ = simd::broadcast(1.0), total_{};
  Index count_ = 0;
};

class Posterior {
 public:
  // The posterior near one setting of the parameters. The last two are about the free ones.
  struct Local {
    Estimate estimate;
    double log_density;
    Vector<double> gradient;
    Eigen::MatrixXd information;
  };

  Posterior(const Series& series, const Model& model, MatrixView<double> prior,
            const Execution& execution)
      : series_(series), model_(model), execution_(execution), scales_(model.scales(series)) {
    for (Index k = 0; k < prior.rows(); ++k) {
      if (prior(k, kDeviation) > 0) free.push_back(k);
    }
    const Index n = std::ssize(free);
    mean_.resize(n);
    Vector<double> pulls(n);
    precision_.setZero(n, n);
    double determinant = 1;
    for (Index k = 0; k < n; ++k) {
      const auto own = prior.row(free[k]);
      mean_[k] = own[kMean];
      precision_(k, k) = 1 / (own[kDeviation] * own[kDeviation]);
      pulls[k] = precision_(k, k) * own[kLoading];
      determinant += pulls[k] * own[kLoading];
      log_normaliser_ -= std::log(own[kDeviation]);
    }
    precision_ -= pulls * pulls.transpose() / determinant;  // by Sherman and Morrison
    log_normaliser_ -= std::log(determinant) / 2;
  }

  Local at(const Vector<double>& parameters) const {
    Local local = likelihood_at(parameters);
    Vector<double> distance = -mean_;
    for (Index k = 0; k < distance.size(); ++k) distance[k] += parameters[free[k]];
    const Vector<double> pull = precision_ * distance;
    local.log_density = local.estimate.log_likelihood + log_normaliser_ - pull.dot(distance) / 2;
    local.gradient -= pull;
    local.information += precision_;
    return local;
  }

  // A step of Fisher scoring, within bounds. `damping` holds back the places of cycles and pulses,
  // on which the likelihood depends least smoothly.
  Vector<double> next_after(const Local& local, double length, double damping) const {
    Eigen::MatrixXd information = local.information;
    Vector<double> gradient = length * local.gradient, step;
    for (Index k = 0; k < gradient.size(); ++k) {
      const Scale scale = scales_[free[k]];
      if (scale == Scale::kLinear || scale == Scale::kPulseLogarithm) information(k, k) *= damping;
    }
    // The likelihood is nearly quadratic in a variance, and the prior in its logarithm. The step is
    // made in a power of it between those two, by their shares of the information.
    const Vector<double> powers =
        (1 - precision_.diagonal().array() / local.information.diagonal().array()).max(0.3);
    // Whatever passes its bound is held there, and the others make their steps to suit.
    for (int round = 0; round < 3; ++round) {
      step = Eigen::LLT<Eigen::MatrixXd>(information).solve(gradient);
      bool is_inside = true;
      for (Index k = 0; k < step.size(); ++k) {
        const Scale scale = scales_[free[k]];
        if (scale == Scale::kLinear) continue;
        const double bounded = scale == Scale::kVariance
                                   ? std::max(step[k], std::expm1(-2.5 * powers[k]) / powers[k])
                                   : std::clamp(step[k], -1.2, 1.2);
        if (std::abs(std::exchange(step[k], bounded) - bounded) < 0.05) continue;
        information(k, k) *= 1e4;
        gradient[k] = information(k, k) * bounded;
        is_inside = false;
      }
      if (is_inside) break;
    }
    Vector<double> next = local.estimate.parameters;
    for (Index k = 0; k < step.size(); ++k) {
      const bool is_variance = scales_[free[k]] == Scale::kVariance;
      next[free[k]] += is_variance ? std::log1p(powers[k] * step[k]) / powers[k] : step[k];
    }
    return next;
  }

  std::vector<Index> free;

 private:
  Local likelihood_at(const Vector<double>& parameters) const {
    const Index n = series_.times.size(), n_free = std::ssize(free);
    // The first setting is the one given. Each later one has a parameter moved.
    Matrix<double> settings = parameters.transpose().replicate(1 + n_free, 1);
    Vector<double> shifts(n_free);
    for (Index k = 0; k < n_free; ++k) {
      settings(1 + k, free[k]) += shifts[k] = scales_[free[k]] == Scale::kLinear ? 1e-6 : 1e-3;
    }
    simd::Buffer<Filter> filters;
    filters.reserve(ceil_div(settings.rows(), kLanes));
    for (Index first = 0; first < settings.rows(); first += kLanes) {
      const Index count = std::min<Index>(kLanes, settings.rows() - first);
      filters.emplace_back(series_, model_, settings.middleRows(first, count));
    }

    Local local{{}, 0, Vector<double>::Zero(n_free), Eigen::MatrixXd::Zero(n_free, n_free)};
    Estimate& found = local.estimate;
    found.innovations.resize(n, kInnovationColumns);
    const Index width = kLanes * std::ssize(filters);
    Matrix<double> errors(kBlock, width), variances(kBlock, width);
    Eigen::MatrixXd derivatives(2 * kBlock, n_free);
    Vector<double> scores(2 * kBlock);
    LogSum log_density;
    for (Index first = 0; first < n; first += kBlock) {
      const Index count = std::min(kBlock, n - first);
      for (Index f = 0; f < std::ssize(filters); ++f) {
        for (Index j = 0; j < count; ++j) {
          const Innovation next = filters[f].advance();
          simd::store(&errors(j, f * kLanes), next.error);
          simd::store(&variances(j, f * kLanes), next.variance);
          if (f > 0) continue;
          log_density.add(next.density);
          found.innovations.row(first + j) << next.error[0], next.variance[0], next.inlier[0],
              next.jump[0];
        }
        execution_.poll_if_due();
      }
      // Each point is two terms of a least-squares problem: one for its mean, one for its variance.
      for (Index j = 0; j < count; ++j) {
        const double error = errors(j, 0), precision = 1 / variances(j, 0);
        const double inlier = found.innovations(first + j, kInlier);
        const double of_error = std::sqrt(inlier * precision), of_variance = std::sqrt(inlier / 2);
        scores[2 * j] = -of_error * error;
        scores[2 * j + 1] = of_variance * (error * error * precision - 1);
        for (Index k = 0; k < n_free; ++k) {
          derivatives(2 * j, k) = of_error * (errors(j, 1 + k) - error);
          derivatives(2 * j + 1, k) = of_variance * (variances(j, 1 + k) * precision - 1);
        }
      }
      for (Index k = 0; k < n_free; ++k) {
        const auto own = derivatives.col(k).head(2 * count);
        local.gradient[k] += own.dot(scores.head(2 * count)) / shifts[k];
        for (Index m = 0; m <= k; ++m) {
          const double sum = own.dot(derivatives.col(m).head(2 * count)) / (shifts[k] * shifts[m]);
          local.information(m, k) = local.information(k, m) += sum;
        }
      }
    }

    found.parameters = parameters;
    found.log_likelihood = log_density.total(0);
    found.state = filters[0].mean(0);
    found.state_covariance = filters[0].covariance(0);
    found.state_derivatives.setZero(parameters.size(), found.state.size());
    for (Index k = 0; k < n_free; ++k) {
      const Vector<double> other = filters[(1 + k) / kLanes].mean((1 + k) % kLanes);
      found.state_derivatives.row(free[k]) = (other - found.state) / shifts[k];
    }
    return local;
  }

  const Series& series_;
  const Model& model_;
  const Execution& execution_;
  std::vector<Scale> scales_;
  Vector<double> mean_;
  Eigen::MatrixXd precision_;
  double log_normaliser_ = 0;  // without the powers of 2 pi, which Laplace's method cancels
};

}  // namespace

Estimate estimate(const Series& series, const Model& model, VectorView<double> start,
                  MatrixView<double> prior, Effort effort, const Execution& execution) {
  model.check(series, start.size());
  require(prior.rows() == start.size() && prior.cols() == kPriorColumns,
          "each parameter needs a mean, a deviation and a loading");
  const simd::FlushSubnormals flush;
  const Posterior posterior(series, model, prior, execution);
  Posterior::Local best = posterior.at(start);
  Index n_evaluations = 1;
  Eigen::LLT<Eigen::MatrixXd> factor;
  const auto log_evidence = [&] {
    return best.log_density - factor.matrixLLT().diagonal().array().log().sum();
  };
  double length = 1, damping = 1;
  while (true) {
    factor.compute(best.information);
    const double promise = factor.solve(best.gradient).dot(best.gradient) / 2;
    if (n_evaluations > effort.max_iter || !(promise > effort.tol) || length < 0.05) break;
    if (n_evaluations > 2 && log_evidence() + 4 * promise + 2 < effort.hopeless) break;
    Posterior::Local trial = posterior.at(posterior.next_after(best, length, damping));
    ++n_evaluations;
    const double gain = trial.log_density - best.log_density;
    if (gain > 0) best = std::move(trial);
    if (gain > 0 && gain < effort.tol && promise < 10 * effort.tol) break;
    const bool is_poor = !(gain > std::min(promise * length / 8, 10 * effort.tol));
    length = is_poor ? length / 2 : std::min(1.0, 1.5 * length);
    damping = is_poor ? 4 * damping : std::max(1.0, damping / 2);
  }

  factor.compute(best.information);
  Estimate& found = best.estimate;
  found.log_evidence = log_evidence();
  found.n_evaluations = n_evaluations;
  const Index n_free = std::ssize(posterior.free);
  found.covariance.setZero(start.size(), start.size());
  for (Index k = 0; k < n_free; ++k) {
    const Vector<double> column = factor.solve(Vector<double>(Vector<double>::Unit(n_free, k)));
    for (Index m = 0; m < n_free; ++m) {
      found.covariance(posterior.free[k], posterior.free[m]) = column[m];
    }
  }
  return std::move(found);
}

Matrix<double> profile(const Series& series, const Model& model, VectorView<double> parameters,
                       Index place, VectorView<double> values, const Execution& execution) {
  model.check(series, parameters.size());
  require(place >= 0 && place < parameters.size(), "there is no such parameter");
  const simd::FlushSubnormals flush;
  const Index n = series.times.size();
  Matrix<double> found(values.size(), 2);
  for (Index first = 0; first < values.size(); first += kLanes) {
    const Index count = std::min<Index>(kLanes, values.size() - first);
    Matrix<double> settings = parameters.transpose().replicate(count, 1);
    settings.col(place) = values.segment(first, count);
    Filter filter(series, model, settings);
    LogSum log_variances;
    Lanes squares{};
    for (Index point = 0; point < n; ++point) {
      const Innovation next = filter.advance();
      const Lanes square = next.error * next.error / next.variance;
      squares += square < 9 ? square : simd::broadcast(9.0);  // An outlier counts as three sigmas.
      log_variances.add(next.variance);
      if (point % 256 == 0) execution.poll_if_due();
    }
    for (int lane = 0; lane < count; ++lane) {
      const double factor = squares[lane] / double(n) + 1e-12;
      found.row(first + lane) << -(double(n) * std::log(factor) + log_variances.total(lane)) / 2,
          factor;
    }
  }
  return found;
}

}  // namespace shoal::signals
