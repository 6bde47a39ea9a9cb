#include "shoal/mrf/ordinal/conditionals.h"

#include <algorithm>
#include <vector>

#include "shoal/product.h"
#include "shoal/simd.h"

namespace shoal::mrf::ordinal {
namespace {

constexpr Index kBlockRows = 32, kBlocksPerTask = 32;
// One number for each row of a block.
using Line = Eigen::Array<double, 1, kBlockRows>;
using Lines = Eigen::Array<double, Eigen::Dynamic, kBlockRows, Eigen::RowMajor>;

// Where the product of scores j and l stands among a row's products, for l <= j.
Index place_of(Index j, Index l) { return j * (j + 1) / 2 + l; }

// sums += lines * columns, where `columns` has a row for each row of the block.
void add_product(const Lines& lines, const Matrix<double>& columns, Matrix<double>& sums) {
  multiply<double>({lines.data(), kBlockRows, 1}, columns.data(), lines.rows(), kBlockRows,
                   columns.cols(), true, sums.data());
}

}  // namespace

// Sums over some blocks of rows, with the memory that one block needs.
class Conditionals::Sums {
 public:
  Sums(const Conditionals& data, const Model& model, bool with_curvature)
      : data_(data),
        model_(model),
        with_curvature_(with_curvature),
        n_(model.n_items()),
        m_(model.n_levels()),
        peaks_(model.thresholds.rowwise().maxCoeff()),
        odds_((model.thresholds.colwise() - peaks_).array().exp()),
        centres_(Eigen::RowVectorXd::Zero(data.by_row_.cols())),
        by_row_(kBlockRows, centres_.size()),
        by_item_(n_, kBlockRows),
        rests_(n_, kBlockRows),
        chances_(m_, kBlockRows),
        residuals_(n_, kBlockRows) {
    centres_.head(n_) = data.scores_.centres;
    odds_ = (model.thresholds.array() > kNever / 2).select(odds_, 0);
    if (!with_curvature) return;
    variances_.resize(n_, kBlockRows);
    leans_.resize(n_ * m_, kBlockRows);
    products_.setZero(kBlockRows,
                      round_up(place_of(n_, 0) + simd::kLanes<double> - 1, simd::kLanes<double>));
  }

  void clear() {
    loss_ = 0;
    expected_.setZero(n_ * m_, kBlockRows);
    slopes_.setZero(n_, by_row_.cols());
    if (!with_curvature_) return;
    level_level_.setZero(n_ * m_, m_);
    level_pair_.setZero(n_ * m_, by_row_.cols());
    pair_pair_.setZero(n_, products_.cols());
  }

  void add_block(Index first) {
    const double spacing = data_.scores_.spacing;
    by_row_ =
        spacing * (data_.by_row_.middleRows(first, kBlockRows).cast<double>().rowwise() - centres_);
    for (Index i = 0; i < n_; ++i) {
      const int8_t* levels = &data_.by_item_(i, first);
      double* scores = &by_item_(i, 0);
      const double centre = centres_[i];
      for (Index r = 0; r < kBlockRows; ++r) scores[r] = spacing * (levels[r] - centre);
    }
    multiply<double>({model_.couplings.data(), n_, 1}, by_item_.data(), n_, n_, kBlockRows, false,
                     rests_.data());
    const Line counts = Line::Map(&data_.counts_[first]);
    losses_.setZero();
    totals_.setOnes();
    for (Index i = 0; i < n_; ++i) add_item(i, counts);
    take_logarithms();
    loss_ += (counts * losses_).sum();
    add_product(residuals_, by_row_, slopes_);
    if (!with_curvature_) return;
    multiply_scores();
    add_product(leans_, by_row_, level_pair_);
    add_product(variances_, products_, pair_pair_);
  }

  void add_to(Expansion& total) const {
    total.loss += loss_;
    for (Index i = 0; i < n_; ++i) {
      for (Index k = 0; k < m_; ++k) total.gradient(i, k) += expected_.row(i * m_ + k).sum();
    }
    total.gradient.rightCols(n_) += slopes_.leftCols(n_);
    for (Index i = 0; i < n_ && with_curvature_; ++i) {
      auto own = total.curvature.middleRows(i * (m_ + n_), m_ + n_);
      for (Index k = 0; k < m_; ++k) {
        // The chances sum to 1, so each row of the thresholds' curvature sums to 0.
        for (Index l = 0; l < k; ++l) {
          const double both = level_level_(i * m_ + k, l);
          own(k, l) -= both;
          own(k, k) += both;
          own(l, l) += both;
        }
        for (Index j = 0; j < n_; ++j) own(m_ + j, k) += level_pair_(i * m_ + k, j);
      }
      for (Index j = 0; j < n_; ++j) {
        const double* sums = &pair_pair_(i, place_of(j, 0));
        for (Index l = 0; l <= j; ++l) own(m_ + j, m_ + l) += sums[l];
      }
    }
  }

 private:
  // Sets level k's chance to exp(threshold + k * exponent - shift), and returns the shift.
  Line weigh_levels(Index i, const Line& exponent) {
    if (exponent.abs().maxCoeff() * (m_ - 1) < 300) {  // One exponential serves all the levels.
      const Line ratio = exponent.exp();
      Line power = Line::Ones();
      for (Index k = 0; k < m_; ++k, power *= ratio) chances_.row(k) = odds_(i, k) * power;
      return Line::Constant(peaks_[i]);
    }
    Line peak = Line::Constant(-HUGE_VAL);
    for (Index k = 0; k < m_; ++k) peak = peak.max(model_.thresholds(i, k) + double(k) * exponent);
    for (Index k = 0; k < m_; ++k) {
      chances_.row(k) = (model_.thresholds(i, k) + double(k) * exponent - peak).exp();
    }
    return peak;
  }

  void add_item(Index i, const Line& counts) {
    const Scores& scores = data_.scores_;
    const Line exponent = scores.spacing * rests_.row(i);
    losses_ += weigh_levels(i, exponent) -
               (by_item_.row(i) * (1 / scores.spacing) + centres_[i]) * exponent;
    Line total = Line::Zero(), mean = Line::Zero();
    for (Index k = 0; k < m_; ++k) {
      total += chances_.row(k);
      mean += scores.of(i, k) * chances_.row(k);
    }
    // The totals' logarithms are taken together, as seldom as their product allows.
    if (totals_.maxCoeff() > 1e150 || totals_.minCoeff() < 1e-150) take_logarithms();
    totals_ *= total;

    const Line share = total.inverse();
    mean *= share;
    for (Index k = 0; k < m_; ++k) {
      chances_.row(k) *= share;
      expected_.row(i * m_ + k) += counts * chances_.row(k);
    }
    residuals_.row(i) = counts * (mean - by_item_.row(i));
    if (!with_curvature_) return;

    variances_.row(i).setZero();
    for (Index k = 0; k < m_; ++k) {
      const Line weighted = counts * chances_.row(k), distance = scores.of(i, k) - mean;
      leans_.row(i * m_ + k) = weighted * distance;
      variances_.row(i) += weighted * distance.square();
      for (Index l = 0; l < k; ++l)
        level_level_(i * m_ + k, l) += (weighted * chances_.row(l)).sum();
    }
  }

  void take_logarithms() {
    losses_ += totals_.log();
    totals_.setOnes();
  }

  // Each run of products may spill over its end, where the next run then overwrites it.
  void multiply_scores() {
    for (Index r = 0; r < kBlockRows; ++r) {
      const double* scores = by_row_.row(r).data();
      double* products = products_.row(r).data();
      for (Index j = 0; j < n_; products += ++j) {
        for (Index l = 0; l <= j; l += simd::kLanes<double>) {
          simd::store(products + l, scores[j] * simd::load(scores + l));
        }
      }
    }
  }

  const Conditionals& data_;
  const Model& model_;
  bool with_curvature_;
  Index n_, m_;           // items and levels
  Vector<double> peaks_;  // each item's highest threshold
  Matrix<double> odds_;   // each level's weight at a rest score of 0, beside that one's
  Eigen::RowVectorXd centres_;

  // Of the present block.
  Matrix<double> by_row_, products_;
  Lines by_item_, rests_, chances_, residuals_, variances_;
  Line losses_, totals_;  // a row's loss is the first, plus the logarithm of the second
  Lines leans_;           // the derivative of each level's chance by the rest score

  // Of all blocks since `clear`.
  double loss_ = 0;
  Lines expected_;  // each level's count
  Matrix<double> slopes_, level_level_, level_pair_, pair_pair_;
};

Conditionals::Conditionals(MatrixView<int8_t> rows, VectorView<double> counts, Scores scores)
    : scores_(std::move(scores)) {
  const Index n_rows = rows.rows(), n = rows.cols();
  require(counts.size() == n_rows && scores_.centres.size() == n,
          "rows need one count each, and items one centre each");
  require((rows.array() >= 0 && rows.array() < kMostLevels).all(),
          "rows must hold levels from 0 to 20, with none missing");
  by_row_.setZero(round_up(n_rows, kBlockRows), round_up(n, simd::kLanes<double>));
  by_row_.topLeftCorner(n_rows, n) = rows;
  by_item_ = by_row_.leftCols(n).transpose();
  counts_.setZero(by_row_.rows());
  counts_.head(n_rows) = counts;
  n_levels_ = rows.size() ? rows.maxCoeff() + 1 : 0;
  level_counts_.setZero(n, kMostLevels);
  for (Index r = 0; r < n_rows; ++r) {
    for (Index i = 0; i < n; ++i) level_counts_(i, rows(r, i)) += counts[r];
  }
}

Expansion Conditionals::expand(const Model& model, bool with_curvature,
                               const Execution& execution) const {
  model.check(scores_);
  require(model.n_levels() >= n_levels_, "the rows hold levels that the model lacks");
  const Index n = model.n_items(), m = model.n_levels(), size = m + n;
  Expansion total{0, Matrix<double>::Zero(n, size),
                  Matrix<double>::Zero(with_curvature ? n * size : 0, size)};
  total.gradient.leftCols(m) = -level_counts_.leftCols(m);
  total.loss = total.gradient.leftCols(m).cwiseProduct(model.thresholds).sum();

  const Index n_blocks = by_row_.rows() / kBlockRows;
  const double cycles = kBlockRows * n * (10 + size / 4.0 + with_curvature * size * size / 16.0);
  Team team(execution, ceil_div(n_blocks, kBlocksPerTask), n_blocks * cycles);
  std::vector<Sums> parts;
  parts.reserve(team.n_slots());
  for (int slot = 0; slot < team.n_slots(); ++slot)
    parts.emplace_back(*this, model, with_curvature);
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        parts[slot].clear();
        const Index end = std::min(n_blocks, (task + 1) * kBlocksPerTask);
        for (Index block = task * kBlocksPerTask; block < end; ++block) {
          parts[slot].add_block(block * kBlockRows);
          worker.checkpoint(cycles);
        }
      },
      [&](Index, int slot) { parts[slot].add_to(total); });

  for (Index i = 0; i < n && with_curvature; ++i) {
    auto own = total.curvature.middleRows(i * size, size);
    for (Index a = 0; a < size; ++a) {
      for (Index b = 0; b < a; ++b) own(b, a) = own(a, b);
    }
  }
  return total;
}

}  // namespace shoal::mrf::ordinal
