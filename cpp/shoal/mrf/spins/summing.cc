#include "shoal/mrf/spins/summing.h"

#include <algorithm>
#include <vector>

#include "shoal/mrf/spins/walsh.h"

namespace shoal::mrf {
namespace {

constexpr Index kRowsPerTask = 128;

// A feature that varies in some row: a known sign times one of the missing units' own.
struct Varying {
  Index feature, own;
  double sign;
};

// Adds one row's part to the features, and to the lower triangle of their covariance.
void add_features(const int8_t* row, Index n, const MissingUnits& missing, const Spectrum& spectrum,
                  double count, MissingSums& sums) {
  const Index m = std::ssize(missing.units);
  std::vector<Index> place_of(n, -1);
  std::vector<uint32_t> sets;
  for (Index a = 0; a < m; ++a) {
    place_of[missing.units[a]] = a;
    for (Index b = 0; b <= a; ++b) sets.push_back(1u << a | 1u << b);
  }
  Vector<double> means(std::ssize(sets));
  Matrix<double> own(means.size(), means.size());
  for (Index p = 0; p < means.size(); ++p) {
    means[p] = spectrum.moment(sets[p]);
    for (Index q = 0; q <= p; ++q) {
      own(q, p) = own(p, q) = spectrum.moment(sets[p] ^ sets[q]) - means[p] * means[q];
    }
  }

  std::vector<Varying> varying;
  Index feature = 0;
  const auto add = [&](Index a, Index b, double sign) {
    if (a < b) std::swap(a, b);
    if (a >= 0) varying.push_back({feature, a * (a + 1) / 2 + (b < 0 ? a : b), sign});
    sums.features[feature++] += count * sign * (a < 0 ? 1 : means[varying.back().own]);
  };
  const auto sign = [&](Index i) { return row[i] < 0 ? -1.0 : 1.0; };
  for (Index i = 0; i < n; ++i) add(place_of[i], -1, sign(i));
  for (Index i = 0; i < n; ++i) {
    for (Index j = i + 1; j < n; ++j) add(place_of[i], place_of[j], sign(i) * sign(j));
  }
  for (const Varying& p : varying) {
    for (const Varying* q = varying.data(); q <= &p; ++q) {
      sums.covariance(p.feature, q->feature) += count * p.sign * q->sign * own(p.own, q->own);
    }
  }
}

}  // namespace

MissingSums sum_missing(const Model& model, MatrixView<int8_t> rows, VectorView<double> counts,
                        const Execution& execution) {
  model.check(rows.cols());
  const bool with_features = counts.size() > 0;
  const Index n = model.n_units(), n_features = with_features ? n * (n + 1) / 2 : 0;
  require(!with_features || (counts.size() == rows.rows() && n <= kMostUnits),
          "features need one count for each row, and a model that can be enumerated");
  const auto clear = [&](MissingSums& part) {
    part.features.setZero(n_features);
    part.covariance.setZero(n_features, n_features);
  };
  MissingSums sums{Vector<double>(rows.rows()), rows.cast<double>(), {}, {}};
  clear(sums);
  const auto add_row = [&](Index r, auto& runner, MissingSums& part) {
    const MissingUnits missing(model, rows.row(r).data());
    const Spectrum spectrum(missing.model, with_features ? kHighestOrder : 1, runner);
    sums.log_partitions[r] = spectrum.log_partition();
    for (size_t a = 0; a < missing.units.size(); ++a) {
      sums.means(r, missing.units[a]) = spectrum.moment(1u << a);
    }
    if (with_features) add_features(rows.row(r).data(), n, missing, spectrum, counts[r], part);
  };

  if (rows.rows() == 1) {
    add_row(0, execution, sums);
  } else {
    const auto cycles = [&](Index r) {
      const Index m = (rows.row(r).array() == 0).count();
      return Spectrum::cycles(m) + (m + 4.0) * n + 4.0 * m * m * n_features;
    };
    double total = 0;
    for (Index r = 0; r < rows.rows(); ++r) total += cycles(r);
    Team team(execution, ceil_div(rows.rows(), kRowsPerTask), total);
    std::vector<MissingSums> parts(team.n_slots());
    team.reduce(
        [&](Index task, int slot, Worker& worker) {
          clear(parts[slot]);
          const Index end = std::min(rows.rows(), (task + 1) * kRowsPerTask);
          for (Index r = task * kRowsPerTask; r < end; ++r) {
            add_row(r, worker, parts[slot]);
            worker.checkpoint(cycles(r));
          }
        },
        [&](Index, int slot) {
          sums.features += parts[slot].features;
          sums.covariance += parts[slot].covariance;
        });
  }
  for (Index p = 0; p < n_features; ++p) {
    for (Index q = 0; q < p; ++q) sums.covariance(q, p) = sums.covariance(p, q);
  }
  return sums;
}

}  // namespace shoal::mrf
