#include "shoal/mrf/mixed/pairs.h"

#include <algorithm>
#include <cmath>

#include "shoal/mrf/mixed/lines.h"
#include "shoal/simd.h"

namespace shoal::mrf::mixed {
namespace {

constexpr double kLargestExponent = 200;

// One node of a pair, in one block of rows.
struct Side {
  explicit Side(Index n_levels)
      : rests(kMostLevels, kBlockRows), means(rests), chances(n_levels, kBlockRows) {}

  Index node = 0;
  Column column{};
  Lines rests;  // without the other node's part
  Lines means, chances;
  Lines weights;  // of the levels, as they would be without the other node
};

class PairSums {
 public:
  PairSums(const Layout& layout, const Model& model, const Lines& statistics, const Lines& rests,
           const Lines& counts, PairCovariances& found)
      : layout_(layout),
        model_(model),
        statistics_(statistics),
        rests_(rests),
        counts_(counts),
        found_(found),
        width_(found.within.cols() / layout.n_nodes),
        first_(layout.scores.cols()),
        second_(first_),
        others_(first_.chances) {}

  // A discrete node comes first.
  void add(Index i, Index j) {
    if (layout_.columns[i].is_continuous()) std::swap(i, j);
    first_.column = layout_.columns[first_.node = i];
    second_.column = layout_.columns[second_.node = j];
    if (first_.column.is_continuous()) return add_gaussians();
    if (!second_.column.is_continuous()) tabulate();
    for (Index block = 0; block < counts_.rows(); ++block) {
      weights_ = counts_.row(block);
      set_rests(first_, second_, block);
      set_rests(second_, first_, block);
      second_.column.is_continuous() ? add_mixed() : add_discrete();
    }
  }

 private:
  double score(const Side& side, Index a, Index level) const {
    return layout_.scores(side.column.first + a, level);
  }
  double coupling(Index a, Index b) const {
    return model_.couplings(first_.column.first + a, second_.column.first + b);
  }
  double& between(Index a, Index b) {
    return found_.between(first_.column.first + a, second_.column.first + b);
  }
  double& within(const Side& side, Index a, Index b) {
    const Side& other = &side == &first_ ? second_ : first_;
    return found_.within(side.column.first + a, b + width_ * other.node);
  }

  void add_gaussians() {
    const double ours = model_.thresholds(first_.node, 1),
                 theirs = model_.thresholds(second_.node, 1);
    // The inverse of their precision matrix, but for a factor.
    between(0, 0) = coupling(0, 0);
    within(first_, 0, 0) = theirs;
    within(second_, 0, 0) = ours;
  }

  void tabulate() {
    table_.setZero(first_.column.n_levels, second_.column.n_levels);
    for (Index place = 0; place < table_.size(); ++place) {
      const Index k = place / table_.cols(), l = place % table_.cols();
      double log = 0;
      for (Index a = 0; a < first_.column.width; ++a) {
        for (Index b = 0; b < second_.column.width; ++b) {
          log += coupling(a, b) * score(first_, a, k) * score(second_, b, l);
        }
      }
      table_(k, l) = std::exp(std::clamp(log, -kLargestExponent, kLargestExponent));
    }
  }

  void set_rests(Side& side, const Side& other, Index block) const {
    const Index start = block * layout_.n_statistics();
    for (Index a = 0; a < side.column.width; ++a) {
      const Index own = side.column.first + a;
      side.rests.row(a) = rests_.row(start + own);
      for (Index b = other.column.first; b < other.column.first + other.column.width; ++b) {
        side.rests.row(a) -= model_.couplings(own, b) * statistics_.row(start + b);
      }
    }
  }

  // Sets `chances` to the levels' log weights.
  void set_logs(Side& side) const {
    for (Index k = 0; k < side.column.n_levels; ++k) {
      Line log = Line::Constant(model_.thresholds(side.node, k));
      for (Index a = 0; a < side.column.width; ++a) log += score(side, a, k) * side.rests.row(a);
      side.chances.row(k) = log;
    }
  }

  static void exponentiate(Side& side) {
    if (side.column.n_levels == 2) {  // One exponential is enough.
      const Line lead = side.chances.row(1) - side.chances.row(0);
      side.chances.row(1) = lead.min(kLargestExponent).exp();
      side.chances.row(0).setOnes();
      return;
    }
    Line peak = side.chances.row(0);
    for (Index k = 1; k < side.column.n_levels; ++k) peak = peak.max(side.chances.row(k));
    for (Index k = 0; k < side.column.n_levels; ++k) {
      side.chances.row(k) = (side.chances.row(k) - peak).exp();
    }
  }

  // From `chances` in any scale. Returns 1 over their sum.
  Line add_marginal(Side& side) {
    const Index m = side.column.n_levels;
    Line total = Line::Constant(1e-300);
    for (Index k = 0; k < m; ++k) total += side.chances.row(k);
    const Line share = total.inverse();
    for (Index k = 0; k < m; ++k) side.chances.row(k) *= share;
    for (Index a = 0; a < side.column.width; ++a) {
      Line mean = Line::Zero();
      for (Index k = 0; k < m; ++k) mean += score(side, a, k) * side.chances.row(k);
      side.means.row(a) = mean;
      for (Index b = 0; b <= a; ++b) {
        Line sum = Line::Zero();
        for (Index k = 0; k < m; ++k) {
          sum += side.chances.row(k) * (score(side, a, k) - mean) * score(side, b, k);
        }
        within(side, b, a) = within(side, a, b) += (weights_ * sum).sum();
      }
    }
    return share;
  }

  [[gnu::flatten]] void add_discrete() {
    for (Side* side : {&first_, &second_}) {
      set_logs(*side);
      exponentiate(*side);
    }
    const Lines &ours = first_.weights = first_.chances,
                &theirs = second_.weights = second_.chances;
    const Index m = table_.rows(), n = table_.cols();
    second_.chances.setZero();
    for (Index k = 0; k < m; ++k) {
      Line sum = Line::Zero();
      for (Index l = 0; l < n; ++l) {
        const Line both = table_(k, l) * ours.row(k) * theirs.row(l);
        sum += both;
        second_.chances.row(l) += both;
      }
      first_.chances.row(k) = sum;
    }
    add_marginal(second_);
    const Line weights = weights_ * add_marginal(first_);
    for (Index b = 0; b < second_.column.width; ++b) {
      for (Index l = 0; l < n; ++l) {
        others_.row(l) = theirs.row(l) * (score(second_, b, l) - second_.means.row(b));
      }
      for (Index k = 0; k < m; ++k) {
        Line sum = Line::Zero();
        for (Index l = 0; l < n; ++l) sum += table_(k, l) * others_.row(l);
        const double lean = (weights * ours.row(k) * sum).sum();
        for (Index a = 0; a < first_.column.width; ++a) between(a, b) += lean * score(first_, a, k);
      }
    }
  }

  // At each level of the first, the second is Gaussian, with a mean that is linear in its scores.
  void add_mixed() {
    const double precision = model_.thresholds(second_.node, 1);
    const Line pull = model_.thresholds(second_.node, 0) + second_.rests.row(0);
    double shifts[kMostLevels] = {};
    set_logs(first_);
    for (Index k = 0; k < first_.column.n_levels; ++k) {
      for (Index a = 0; a < first_.column.width; ++a) {
        shifts[k] += coupling(a, 0) * score(first_, a, k) / precision;
      }
      first_.chances.row(k) += shifts[k] * (pull + shifts[k] * precision / 2);
    }
    exponentiate(first_);
    add_marginal(first_);
    Line mean = Line::Zero();
    for (Index k = 0; k < first_.column.n_levels; ++k) mean += shifts[k] * first_.chances.row(k);
    within(second_, 0, 0) += weights_.sum() / precision;
    for (Index k = 0; k < first_.column.n_levels; ++k) {
      const double lean = (weights_ * first_.chances.row(k) * (shifts[k] - mean)).sum();
      within(second_, 0, 0) += lean * shifts[k];
      for (Index a = 0; a < first_.column.width; ++a) between(a, 0) += lean * score(first_, a, k);
    }
  }

  const Layout& layout_;
  const Model& model_;
  const Lines &statistics_, &rests_, &counts_;  // each block's, one below the other
  PairCovariances& found_;
  Index width_;
  Side first_, second_;
  Lines others_;
  Line weights_;
  Matrix<double> table_;  // the weight that the couplings give each two levels
};

// Each block of rows is transposed, and the last is padded with zeros.
Lines in_blocks(MatrixView<double> rows) {
  Lines found = Lines::Zero(ceil_div(rows.rows(), kBlockRows) * rows.cols(), kBlockRows);
  for (Index r = 0; r < rows.rows(); ++r) {
    for (Index a = 0; a < rows.cols(); ++a) {
      found(r / kBlockRows * rows.cols() + a, r % kBlockRows) = rows(r, a);
    }
  }
  return found;
}

}  // namespace

PairCovariances pair_covariances(const Layout& layout, const Model& model,
                                 MatrixView<double> statistics, MatrixView<double> rests,
                                 VectorView<double> counts, const Execution& execution) {
  model.check(layout);
  const Index q = layout.n_statistics(), n = layout.n_nodes;
  require(statistics.cols() == q && rests.cols() == q && statistics.rows() == counts.size() &&
              rests.rows() == counts.size(),
          "each row needs its statistics, their rests and a count");
  Index width = 1;
  for (Index i = 0; i < n; ++i) width = std::max(width, layout.columns[i].width);
  PairCovariances found{Matrix<double>::Zero(q, q), Matrix<double>::Zero(q, width * n)};
  const Lines own = in_blocks(statistics), others = in_blocks(rests);
  const Lines weights = in_blocks(Matrix<double>::Map(counts.data(), counts.size(), 1));
  const double cycles = 50.0 * counts.size();  // for a pair
  Team(execution, n, cycles * n * n / 2).for_each([&](Index i, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    PairSums sums(layout, model, own, others, weights, found);
    for (Index j = 0; j < i; ++j) {
      const Column &ours = layout.columns[i], &theirs = layout.columns[j];
      if (model.couplings.block(ours.first, theirs.first, ours.width, theirs.width).isZero(0))
        continue;
      sums.add(i, j);
      worker.checkpoint(cycles);
    }
  });
  found.between += Matrix<double>(found.between.transpose());
  return found;
}

}  // namespace shoal::mrf::mixed
