#include "shoal/mrf/mixed/quadratic.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shoal::mrf::mixed {
namespace {

// A step is solved for until what is left of it has shrunk by this factor.
constexpr double kInnerTolerance = 0.02;
constexpr int kMostInnerRounds = 2000, kBlockRounds = 20;
constexpr double kContinuousRidge = 1e-9, kLeastCurvature = 1e-12;

// to += factor * from
inline void add_scaled(double* __restrict to, const double* __restrict from, double factor,
                       Index n) {
  for (Index k = 0; k < n; ++k) to[k] += factor * from[k];
}

inline double dot(const double* first, const double* second, Index n) {
  return Vector<double>::Map(first, n).dot(Vector<double>::Map(second, n));
}

// Minimises x'(curvature)x / 2 - pulls.x + l1 |x|, by proximal gradient steps from `x`.
Vector<double> shrunk(const Matrix<double>& curvature, const Vector<double>& pulls, double l1,
                      Vector<double> x) {
  if (pulls.norm() <= l1) return Vector<double>::Zero(x.size());
  const double bound = curvature.cwiseAbs().rowwise().sum().maxCoeff();
  Vector<double> target(x.size());
  for (int round = 0; round < kBlockRounds; ++round) {
    for (Index k = 0; k < x.size(); ++k) {
      target[k] = bound * x[k] + pulls[k] - dot(&curvature(k, 0), x.data(), x.size());
    }
    x = target * (std::max(1 - l1 / target.norm(), 0.0) / bound);
  }
  return x;
}

// x'(matrix)^-1 x, by Gaussian elimination.
double inverse_form(Matrix<double> matrix, Vector<double> x) {
  double sum = 0;
  for (Index k = 0; k < x.size(); ++k) {
    const double pivot = std::max(matrix(k, k), 1e-9);
    sum += x[k] * x[k] / pivot;
    for (Index l = k + 1; l < x.size(); ++l) {
      x[l] -= matrix(k, l) / pivot * x[k];
      add_scaled(&matrix(l, l), &matrix(k, l), -matrix(k, l) / pivot, x.size() - l);
    }
  }
  return sum;
}

}  // namespace

Curvature::Curvature(const Layout& layout, const Model& model, Vector<double> hessians)
    : hessians_(std::move(hessians)), is_taken_(model.thresholds.array() > kNever / 2) {
  require(hessians_.size() == layout.curvature_size(), "the curvature must match the layout");
  for (Index i = 0, start = 0; i < layout.n_nodes; ++i) {
    const Column& column = layout.columns[i];
    const Index size = layout.n_own(i);
    Node& node = nodes_.emplace_back(Node{start, size, column.n_thresholds(), {}});
    Index held = -1;  // The likeliest level's threshold is, since only their differences matter.
    if (column.n_levels) model.thresholds.row(i).head(column.n_levels).maxCoeff(&held);
    double* own = &hessians_[start];
    for (Index k = 0; k < node.n_thresholds; ++k) {
      if (k == held || (column.n_levels && !model.takes(i, k))) continue;
      node.moving.push_back(k);
      double* pivot = own + k * size;
      pivot[k] = std::max(pivot[k], kLeastCurvature);
      for (Index a = k + 1; a < size; ++a) {
        add_scaled(own + a * size + k + 1, pivot + k + 1, -pivot[a] / pivot[k], size - k - 1);
      }
    }
    start += size * size;
  }
}

bool Curvature::suits(const Model& model) const {
  return is_taken_.rows() == model.thresholds.rows() &&
         is_taken_.cols() == model.thresholds.cols() &&
         (is_taken_.array() == (model.thresholds.array() > kNever / 2)).all();
}

Quadratic::Quadratic(const Layout& layout, const Model& model, const Penalty& penalty,
                     const Curvature& curvature, const Execution& execution)
    : layout_(layout),
      penalty_(penalty),
      curvature_(curvature),
      execution_(execution),
      q_(layout.n_statistics()) {
  const Index n = layout.n_nodes;
  require(
      penalty.support.size() == 0 || (penalty.support.rows() == n && penalty.support.cols() == n),
      "the support must have one entry for each pair of nodes");
  std::vector<bool> varies;
  for (Index c = 0; const Column& column : layout.columns) {
    const auto own = model.thresholds.row(c++).head(column.n_levels).array();
    varies.push_back(column.is_continuous() || (own > kNever / 2).count() > 1);
  }
  for (Index i = 0; i < n; ++i) {
    for (Index j = i + 1; j < layout.n_columns() && varies[i]; ++j) {
      if (!varies[j] || (j < n && penalty.support.size() && !penalty.support(i, j))) continue;
      const Column &ours = layout.columns[i], &theirs = layout.columns[j];
      const bool is_gaussian = ours.is_continuous() || (j < n && theirs.is_continuous());
      const Index size = ours.width * theirs.width;
      blocks_.push_back({std::ssize(entries_), size, j < n ? penalty.l1 * std::sqrt(size) : 0});
      for (Index k = 0; k < size; ++k) {
        entries_.push_back({i, j, ours.first + k / theirs.width, theirs.first + k % theirs.width,
                            penalty.l2 * (is_gaussian ? kContinuousRidge : 1)});
      }
    }
  }
}

double Quadratic::penalty_at(const Model& model) const {
  double sum = 0;
  for (const Block& block : blocks_) {
    double squares = 0;
    for (Index p = block.first; p < block.first + block.size; ++p) {
      const double coupling = model.couplings(entries_[p].a, entries_[p].b);
      squares += coupling * coupling;
    }
    sum += entries_[block.first].l2 / 2 * squares + block.l1 * std::sqrt(squares);
  }
  return sum;
}

// What the coupling of a node's `own` statistic with an `other` does to its rows of the gradient.
const double* Quadratic::pull(Index node, Index own, Index other) const {
  const Index m = curvature_.nodes_[node].n_thresholds;
  return curvature_.row(node, m + (own - layout_.columns[node].first) * q_ + other) + m;
}

// For two entries of one block, with the ridge.
double Quadratic::curvature(const Entry& first, const Entry& second) const {
  const auto side = [&](Index node, Index a, Index b, Index other_a, Index other_b) {
    return pull(node, a, b)[(other_a - layout_.columns[node].first) * q_ + other_b];
  };
  double sum = side(first.i, first.a, first.b, second.a, second.b);
  if (first.j < layout_.n_nodes) sum += side(first.j, first.b, first.a, second.b, second.a);
  return &first == &second ? std::max(sum, kLeastCurvature) + first.l2 : sum;
}

Matrix<double> Quadratic::curvature(const Block& block) const {
  Matrix<double> found(block.size, block.size);
  for (Index k = 0; k < found.size(); ++k) {
    found(k / block.size, k % block.size) =
        curvature(entries_[block.first + k / block.size], entries_[block.first + k % block.size]);
  }
  return found;
}

// Adds to the nodes' gradients what a change in one coupling does to them.
void Quadratic::move(const Entry& entry, double change, Matrix<double>& gradient) const {
  const auto side = [&](Index node, Index own, Index other) {
    const Column& column = layout_.columns[node];
    add_scaled(&gradient(column.first, 0), pull(node, own, other), change, column.width * q_);
  };
  side(entry.i, entry.a, entry.b);
  if (entry.j < layout_.n_nodes) side(entry.j, entry.b, entry.a);
}

Model Quadratic::step(const Model& at, Model gradient, double tol) const {
  for (Index i = 0; const Curvature::Node& node : curvature_.nodes_) {
    const Index m = node.n_thresholds;
    double* thresholds = &gradient.thresholds(i, 0);
    for (const Index k : node.moving) {
      const double *pivot = curvature_.row(i, k), factor = -thresholds[k] / pivot[k];
      add_scaled(thresholds + k + 1, pivot + k + 1, factor, m - k - 1);
      add_scaled(&gradient.couplings(layout_.columns[i].first, 0), pivot + m, factor,
                 node.size - m);
    }
    ++i;
  }
  Vector<double> couplings(std::ssize(entries_));
  for (Index p = 0; const Entry& entry : entries_) couplings[p++] = at.couplings(entry.a, entry.b);
  const Vector<double> changes = penalty_.l1 > 0
                                     ? descend(couplings, std::move(gradient.couplings), tol)
                                     : conjugate_gradients(couplings, gradient.couplings);

  Model step{Matrix<double>::Zero(at.thresholds.rows(), at.thresholds.cols()),
             Matrix<double>::Zero(q_, q_)};
  for (Index p = 0; const Entry& entry : entries_) {
    step.couplings(entry.a, entry.b) = step.couplings(entry.b, entry.a) = changes[p++];
  }
  for (Index i = 0; const Curvature::Node& node : curvature_.nodes_) {
    const Index m = node.n_thresholds;
    const double* own = &step.couplings(layout_.columns[i].first, 0);
    for (auto k = node.moving.rbegin(); k != node.moving.rend(); ++k) {
      const double* pivot = curvature_.row(i, *k);
      const double later = dot(pivot + *k + 1, &step.thresholds(i, *k) + 1, m - *k - 1) +
                           dot(pivot + m, own, node.size - m);
      step.thresholds(i, *k) = -(gradient.thresholds(i, *k) + later) / pivot[*k];
    }
    ++i;
  }
  return step;
}

Vector<double> Quadratic::descend(const Vector<double>& start, Matrix<double> gradient,
                                  double tol) const {
  Vector<double> couplings = start;
  double enough = 0, longest = 0;
  const auto slope = [&](Index p) {
    const Entry& entry = entries_[p];
    return gradient(entry.a, entry.b) + gradient(entry.b, entry.a) + entry.l2 * couplings[p];
  };
  const auto set = [&](Index p, double best) {
    if (best == couplings[p]) return;
    move(entries_[p], best - couplings[p], gradient);
    longest = std::max(longest, std::abs(best - couplings[p]));
    couplings[p] = best;
  };
  for (int round = 0; round < kMostInnerRounds; ++round) {
    longest = 0;
    for (const Block& block : blocks_) {
      const auto [first, size, l1] = block;
      double squares = 0;
      bool is_zero = true;
      for (Index p = first; p < first + size; ++p) {
        squares += slope(p) * slope(p);
        is_zero &= couplings[p] == 0;
      }
      if (is_zero && squares <= l1 * l1) continue;
      if (size == 1) {
        const double bend = curvature(entries_[first], entries_[first]);
        const double pull = couplings[first] * bend - slope(first);
        set(first, (pull - std::clamp(pull, -l1, l1)) / bend);
        continue;
      }
      const Matrix<double> bends = curvature(block);
      Vector<double> pulls(size);
      for (Index k = 0; k < size; ++k) {
        pulls[k] = dot(&bends(k, 0), &couplings[first], size) - slope(first + k);
      }
      const Vector<double> best = shrunk(bends, pulls, l1, couplings.segment(first, size));
      for (Index k = 0; k < size; ++k) set(first + k, best[k]);
    }
    if (round == 0) enough = kInnerTolerance * std::max(longest, tol);
    if (longest <= enough) break;
    if (q_ > 50) execution_.poll_if_due();
  }
  return couplings - start;
}

Vector<double> Quadratic::conjugate_gradients(const Vector<double>& start,
                                              const Matrix<double>& gradient) const {
  const auto slopes = [&](const Matrix<double>& own, Vector<double> whole) {
    for (Index p = 0; const Entry& entry : entries_) {
      whole[p] = entry.l2 * whole[p] + own(entry.a, entry.b) + own(entry.b, entry.a);
      ++p;
    }
    return whole;
  };
  Vector<double> diagonal(start.size());
  for (Index p = 0; const Entry& entry : entries_) diagonal[p++] = curvature(entry, entry);
  Vector<double> changes = Vector<double>::Zero(start.size()), residual = -slopes(gradient, start);
  Vector<double> direction = residual.cwiseQuotient(diagonal);
  Matrix<double> moved(q_, q_);
  double size = residual.dot(direction);
  // Without a ridge, a direction of almost no curvature must be found too.
  const double factor = penalty_.l2 > 0 ? kInnerTolerance : 1e-6;
  const double enough = factor * factor * size;
  for (int round = 0; round < kMostInnerRounds && size > enough; ++round) {
    moved.setZero();
    for (Index p = 0; p < direction.size(); ++p) move(entries_[p], direction[p], moved);
    const Vector<double> curved = slopes(moved, direction);
    const double bend = curved.dot(direction);
    if (!(bend > 1e-14 * direction.cwiseAbs2().dot(diagonal))) break;
    changes += size / bend * direction;
    residual -= size / bend * curved;
    const double last_size =
        std::exchange(size, residual.cwiseAbs2().cwiseQuotient(diagonal).sum());
    direction = residual.cwiseQuotient(diagonal) + size / last_size * direction;
    if (q_ > 50) execution_.poll_if_due();
  }
  return changes;
}

Matrix<double> Quadratic::edge_gains(const Model& at, const Model& gradient) const {
  Matrix<double> gains = Matrix<double>::Zero(layout_.n_nodes, layout_.n_nodes);
  for (const Block& block : blocks_) {
    const Entry* entries = &entries_[block.first];
    if (entries->j >= layout_.n_nodes) continue;
    const Matrix<double> bends = curvature(block);
    Vector<double> pulls = Vector<double>::Zero(block.size);
    for (Index k = 0; k < block.size; ++k) {
      const Index a = entries[k].a, b = entries[k].b;
      add_scaled(pulls.data(), &bends(k, 0), at.couplings(a, b), block.size);
      pulls[k] -= gradient.couplings(a, b) + gradient.couplings(b, a);
    }
    gains(entries->i, entries->j) = gains(entries->j, entries->i) = inverse_form(bends, pulls) / 2;
  }
  return gains;
}

}  // namespace shoal::mrf::mixed
