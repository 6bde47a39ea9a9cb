#include "shoal/signals/filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shoal/exp.h"

namespace shoal::signals {
namespace {

constexpr int kOutliersInJump = 3;
constexpr double kLeastScale = 1e-40;  // Its square, times a step's decay, must not underflow.

template <class Mask>
bool any_lane(Mask mask) {
  return simd::bitmask(simd::as<int32_t>(mask)) != 0;
}

SHOAL_INLINE Lanes dot(const LaneVector& first, const LaneVector& second) {
  Lanes sums[4] = {};
  const Index size = std::ssize(first), odd = size % 4;
  for (Index i = 0; i < odd; ++i) sums[0] += first[i] * second[i];
  for (Index i = odd; i < size; i += 4) {
    SHOAL_UNROLL
    for (Index k = 0; k < 4; ++k) sums[k] += first[i + k] * second[i + k];
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// For `kRows` rows from `first` on: takes the pending update from the covariance, and adds its
// product with `weights` to `product`, whose entries from `first` on are overwritten.
template <int kRows>
SHOAL_INLINE void sweep_rows(Index first, Lanes* covariance, const Lanes* pending, Lanes precision,
                             const Lanes* weights, Lanes* product) {
  Lanes *rows[kRows], factors[kRows], sums[kRows] = {};
  SHOAL_UNROLL
  for (Index r = 0; r < kRows; ++r) {
    rows[r] = covariance + (first + r) * (first + r + 1) / 2;
    factors[r] = precision * pending[first + r];
  }
  for (Index j = 0; j < first; ++j) {
    const Lanes update = pending[j], weight = weights[j];
    Lanes above = product[j];
    SHOAL_UNROLL
    for (Index r = 0; r < kRows; ++r) {
      const Lanes entry = rows[r][j] - factors[r] * update;
      rows[r][j] = entry;
      sums[r] += entry * weight;
      above += entry * weights[first + r];
    }
    product[j] = above;
  }
  SHOAL_UNROLL
  for (Index r = 0; r < kRows; ++r) {
    SHOAL_UNROLL
    for (Index c = 0; c <= r; ++c) {
      const Lanes entry = rows[r][first + c] -= factors[r] * pending[first + c];
      sums[r] += entry * weights[first + c];
      if (c < r) sums[c] += entry * weights[first + r];
    }
  }
  SHOAL_UNROLL
  for (Index r = 0; r < kRows; ++r) product[first + r] = sums[r];
}

}  // namespace

Filter::Filter(const Series& series, const Model& model, MatrixView<double> parameters)
    : series_(series),
      dynamics_(series, model, parameters),
      size_(dynamics_.n_states),
      scales_(model.cycles.size(), simd::broadcast(1.0)),
      mean_(size_),
      covariance_(size_ * (size_ + 1) / 2),
      pending_(size_),
      weights_(size_),
      product_(size_),
      later_weights_(size_) {
  for (Index i = 0; i < size_; ++i) row(i)[i] = dynamics_.first_variances()[i];
}

Innovation Filter::advance() {
  const Step& step = dynamics_.step_to(next_);
  drift(step);
  wander(step);
  const Lanes white = observe(next_, weights_);
  sweep();
  const Lanes of_state = dot(weights_, product_);

  Innovation found{};
  found.error = series_.values[next_] - dot(weights_, mean_);
  found.variance = white + (of_state > 0 ? of_state : Lanes{});  // Less is only rounding.
  const Lanes usual = inlier_density(found.error, found.variance);
  found.density = usual + series_.outlier_densities[next_];
  found.inlier = usual / found.density;
  precision_ = found.inlier / found.variance;
  if (any_lane(found.inlier < 0.5)) {
    const Lanes gain = weights_[dynamics_.level];
    found.jump = jump_before(found);
    row(dynamics_.level)[dynamics_.level] += found.jump;
    product_[dynamics_.level] += gain * found.jump;
    precision_ = found.jump > 0 ? 1 / (found.variance + gain * gain * found.jump) : precision_;
  }
  found.precision = precision_;
  const Lanes move = precision_ * found.error;
  for (Index i = 0; i < size_; ++i) mean_[i] += move * product_[i];
  pending_.swap(product_);
  ++next_;
  return found;
}

void Filter::drift(const Step& step) {
  bool is_small = false;
  for (size_t c = 0; c < scales_.size(); ++c) {
    scales_[c] *= step.cycles[c].kept;
    const Lanes share = step.cycles[c].renewed / (scales_[c] * scales_[c]);
    const auto [first, end] = dynamics_.drifting_states(c);
    for (Index i = first; i < end; ++i) row(i)[i] += share * dynamics_.first_variances()[i];
    is_small |= any_lane(scales_[c] < kLeastScale);
  }
  if (is_small) rescale();
}

void Filter::rescale() {
  LaneVector factors(size_, simd::broadcast(1.0));
  for (size_t c = 0; c < scales_.size(); ++c) {
    const auto [first, end] = dynamics_.drifting_states(c);
    std::fill(factors.begin() + first, factors.begin() + end, scales_[c]);
    scales_[c] = simd::broadcast(1.0);
  }
  for (Index i = 0; i < size_; ++i) {
    mean_[i] *= factors[i];
    pending_[i] *= factors[i];
    for (Index j = 0; j <= i; ++j) row(i)[j] *= factors[i] * factors[j];
  }
}

// Moves the last three states, which are the short noise, the slope and the level.
void Filter::wander(const Step& step) {
  const Index n = dynamics_.short_noise;
  const Lanes noise_kept = step.short_noise.kept, slope_kept = step.slope.kept;
  const Lanes reach = step.slope_to_level;
  const auto move = [&](Lanes& noise, Lanes& slope, Lanes& level) {
    level += reach * slope;
    slope *= slope_kept;
    noise *= noise_kept;
  };
  for (LaneVector* each : {&mean_, &pending_}) move((*each)[n], (*each)[n + 1], (*each)[n + 2]);
  Lanes *noise = row(n), *slope = row(n + 1), *level = row(n + 2);
  for (Index j = 0; j < n; ++j) move(noise[j], slope[j], level[j]);

  const LaneVector& variances = dynamics_.first_variances();
  noise[n] = noise_kept * noise_kept * noise[n] + step.short_noise.renewed * variances[n];
  level[n] = noise_kept * (level[n] + reach * slope[n]);
  slope[n] *= noise_kept * slope_kept;
  const Lanes with_slope = level[n + 1] + reach * slope[n + 1];
  level[n + 2] += reach * (level[n + 1] + with_slope) + step.level_variance;
  level[n + 1] = slope_kept * with_slope + step.level_slope_covariance;
  slope[n + 1] = slope_kept * slope_kept * slope[n + 1] + step.slope.renewed * variances[n + 1];
}

Lanes Filter::observe(Index point, LaneVector& weights) const {
  const Lanes white = dynamics_.observe(point, weights.data());
  for (size_t c = 0; c < scales_.size(); ++c) {
    const auto [first, end] = dynamics_.drifting_states(c);
    const Lanes scale = scales_[c];
    for (Index i = first; i < end; ++i) weights[i] *= scale;
  }
  return white;
}

void Filter::sweep() {
  const auto rows = [&](auto count, Index first) {
    sweep_rows<count>(first, covariance_.data(), pending_.data(), precision_, weights_.data(),
                      product_.data());
  };
  Index first = size_ % 4;
  if (first) simd::with_constant<3>(int(first), [&](auto count) { rows(count, 0); });
  for (; first < size_; first += 4) rows(std::integral_constant<int, 4>{}, first);
}

Lanes Filter::inlier_density(Lanes error, Lanes variance) const {
  Lanes root{};
  for (int lane = 0; lane < kLanes; ++lane) root[lane] = std::sqrt(variance[lane]);
  const Lanes inverse = 1 / root, score = error * inverse;
  return simd::exp_negative(-0.5 * score * score) * inverse *
         (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// Looks ahead, with the state as it is.
Lanes Filter::jump_before(const Innovation& innovation) {
  if (next_ + kOutliersInJump > series_.times.size()) return Lanes{};
  auto has_jumped = innovation.inlier < 0.5;
  for (int ahead = 1; ahead < kOutliersInJump && any_lane(has_jumped); ++ahead) {
    const Lanes white = observe(next_ + ahead, later_weights_);
    const Lanes error = series_.values[next_ + ahead] - dot(later_weights_, mean_);
    const Lanes variance = innovation.variance > white ? innovation.variance : white;
    has_jumped &= (error * innovation.error > 0) &
                  (inlier_density(error, variance) < series_.outlier_densities[next_ + ahead]);
  }
  return has_jumped ? innovation.error * innovation.error : Lanes{};
}

double Filter::scale_of(Index state, int lane) const {
  for (size_t c = 0; c < scales_.size(); ++c) {
    const auto [first, end] = dynamics_.drifting_states(c);
    if (state >= first && state < end) return scales_[c][lane];
  }
  return 1;
}

Vector<double> Filter::mean(int lane) const {
  Vector<double> found(size_);
  for (Index i = 0; i < size_; ++i) found[i] = mean_[i][lane] * scale_of(i, lane);
  return found;
}

Matrix<double> Filter::covariance(int lane) const {
  Matrix<double> found(size_, size_);
  Vector<double> scales(size_);
  for (Index i = 0; i < size_; ++i) {
    scales[i] = scale_of(i, lane);
    for (Index j = 0; j <= i; ++j) {
      const Lanes entry = row(i)[j] - precision_ * pending_[i] * pending_[j];
      found(i, j) = found(j, i) = entry[lane] * scales[i] * scales[j];
    }
  }
  return found;
}

void Filter::last_covariances(int lane, double* to) const {
  for (Index i = 0; i < size_; ++i) to[i] = pending_[i][lane] * scale_of(i, lane);
}

}  // namespace shoal::signals
