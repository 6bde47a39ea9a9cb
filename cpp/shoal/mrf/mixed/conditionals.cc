#include "shoal/mrf/mixed/conditionals.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "shoal/mrf/mixed/lines.h"
#include "shoal/product.h"
#include "shoal/simd.h"

namespace shoal::mrf::mixed {
namespace {

constexpr Index kBlocksPerTask = 32;
// It is added to each squared residual, so that a constant column has a finite precision.
constexpr double kLeastVariance = 1e-12;

// Where the product of statistics j and l stands in a lower triangle, for l <= j.
Index place_of(Index j, Index l) { return j * (j + 1) / 2 + l; }

// sums += lines * columns, where `columns` has a row for each row of the block.
void add_product(const Lines& lines, const Matrix<double>& columns, Matrix<double>& sums) {
  multiply<double>({lines.data(), kBlockRows, 1}, columns.data(), lines.rows(), kBlockRows,
                   columns.cols(), true, sums.data());
}

}  // namespace

// The conditionals of one block of rows, a node at a time.
class Conditionals::Block {
 public:
  Block(const Conditionals& data, const Model& model)
      : statistics(data.layout_.n_statistics(), kBlockRows),
        means(Lines::Zero(statistics.rows(), kBlockRows)),
        covariances(data.places_.back().product, kBlockRows),
        chances(model.thresholds.cols(), kBlockRows),
        data_(data),
        scores_(data.layout_.scores),
        model_(model),
        peaks_(model.thresholds.rowwise().maxCoeff()),
        odds_((model.thresholds.colwise() - peaks_).array().exp()),
        rests_(statistics.rows(), kBlockRows) {
    odds_ = (model.thresholds.array() > kNever / 2).select(odds_, 0);
  }

  void start(Index first_row) {
    for (Index c = 0; const Column& column : data_.layout_.columns) {
      const Index row = data_.places_[c++].row;
      if (column.is_continuous()) {
        statistics.row(column.first) = Line::Map(&data_.values_(row, first_row));
        continue;
      }
      const int8_t* __restrict levels = &data_.levels_(row, first_row);
      for (Index a = column.first; a < column.first + column.width; ++a) {
        const double *scores = &scores_(a, 0), lowest = scores[0], step = step_of(column);
        double* __restrict to = &statistics(a, 0);
        if (column.width == 1) {
          for (Index r = 0; r < kBlockRows; ++r) to[r] = lowest + step * levels[r];
        } else {
          for (Index r = 0; r < kBlockRows; ++r) to[r] = scores[levels[r]];
        }
      }
    }
    const Index q = statistics.rows();
    multiply<double>({model_.couplings.data(), q, 1}, statistics.data(), q, q, kBlockRows, false,
                     rests_.data());
    losses_.setZero();
    totals_.setOnes();
  }

  // Sets the node's `means`, and if it is discrete, `chances`.
  void condition(Index node) {
    const Column& column = data_.layout_.columns[node];
    if (column.is_continuous()) {
      const double precision = this->precision(node);
      const Index a = column.first;
      means.row(a) = (model_.thresholds(node, 0) + rests_.row(a)) * (1 / precision);
      losses_ += precision / 2 * ((statistics.row(a) - means.row(a)).square() + kLeastVariance) -
                 std::log(precision) / 2;
      return;
    }
    weigh_levels(node, column);
    Line total = Line::Zero();
    for (Index k = 0; k < column.n_levels; ++k) total += chances.row(k);
    // The totals' logarithms are taken together, as seldom as their product allows.
    if (totals_.maxCoeff() > 1e150 || totals_.minCoeff() < 1e-150) take_logarithms();
    totals_ *= total;
    const Line share = total.inverse();
    for (Index k = 0; k < column.n_levels; ++k) chances.row(k) *= share;
    for (Index a = column.first; a < column.first + column.width; ++a) {
      Line mean = Line::Zero();
      for (Index k = 0; k < column.n_levels; ++k) mean += scores_(a, k) * chances.row(k);
      means.row(a) = mean;
    }
  }

  // Sets the `covariances` of the node that was conditioned last.
  void spread(Index node) {
    const Column& column = data_.layout_.columns[node];
    Index place = data_.places_[node].product;
    if (column.is_continuous()) covariances.row(place) = 1 / precision(node);
    for (Index a = column.first; column.n_levels && a < column.first + column.width; ++a) {
      for (Index b = column.first; b <= a; ++b) {
        Line sum = Line::Zero();
        for (Index k = 0; k < column.n_levels; ++k) {
          sum += chances.row(k) * (scores_(a, k) - means.row(a)) * (scores_(b, k) - means.row(b));
        }
        covariances.row(place++) = sum;
      }
    }
  }

  double precision(Index node) const { return model_.thresholds(node, 1); }

  // Each row's loss in the nodes so far, without the thresholds of the levels that it holds.
  const Line& losses() {
    take_logarithms();
    return losses_;
  }

  Lines statistics, means, covariances, chances;

 private:
  double step_of(const Column& column) const {
    return column.n_levels > 1 ? scores_(column.first, 1) - scores_(column.first, 0) : 0;
  }

  // Sets `chances` to the levels' weights, and adds all of the loss but their sum's logarithm.
  void weigh_levels(Index node, const Column& column) {
    const Index first = column.first, m = column.n_levels;
    const Line exponent = step_of(column) * rests_.row(first);
    if (column.width == 1 && exponent.abs().maxCoeff() * (m - 1) < 300) {
      const Line ratio = exponent.exp();  // One exponential serves all the levels.
      Line power = Line::Ones();
      for (Index k = 0; k < m; ++k, power *= ratio) chances.row(k) = odds_(node, k) * power;
      losses_ += peaks_[node] + (scores_(first, 0) - statistics.row(first)) * rests_.row(first);
      return;
    }
    Line peak = Line::Constant(-HUGE_VAL);
    for (Index k = 0; k < m; ++k) {
      Line log = Line::Constant(model_.thresholds(node, k));
      for (Index a = first; a < first + column.width; ++a) log += scores_(a, k) * rests_.row(a);
      chances.row(k) = log;
      peak = peak.max(log);
    }
    for (Index k = 0; k < m; ++k) chances.row(k) = (chances.row(k) - peak).exp();
    losses_ += peak;
    for (Index a = first; a < first + column.width; ++a) {
      losses_ -= statistics.row(a) * rests_.row(a);
    }
  }

  void take_logarithms() {
    losses_ += totals_.log();
    totals_.setOnes();
  }

  const Conditionals& data_;
  const Matrix<double>& scores_;
  const Model& model_;
  Vector<double> peaks_;  // each column's highest threshold
  Matrix<double> odds_;   // each level's weight at a rest score of 0, beside that one's
  Lines rests_;           // the couplings times the statistics
  Line losses_, totals_;  // a row's loss is the first, plus the logarithm of the second
};

// Sums over some blocks of rows.
class Conditionals::Sums {
 public:
  Sums(const Conditionals& data, const Model& model, bool with_curvature)
      : data_(data),
        layout_(data.layout_),
        block_(data, model),
        with_curvature_(with_curvature),
        q_(layout_.n_statistics()),
        by_row_(Matrix<double>::Zero(kBlockRows, round_up(q_, simd::kLanes<double>))),
        residuals_(Lines::Zero(q_, kBlockRows)) {
    if (!with_curvature) return;
    leans_.resize(data.places_.back().lean, kBlockRows);
    products_.setZero(kBlockRows,
                      round_up(place_of(q_, 0) + simd::kLanes<double> - 1, simd::kLanes<double>));
  }

  void clear() {
    const Places& totals = data_.places_.back();
    loss_ = 0;
    expected_.setZero(totals.threshold, kBlockRows);
    slopes_.setZero(q_, by_row_.cols());
    if (!with_curvature_) return;
    level_level_.setZero(totals.threshold, layout_.scores.cols());
    level_pair_.setZero(totals.lean, by_row_.cols());
    pair_pair_.setZero(totals.product, products_.cols());
  }

  void add_block(Index first_row) {
    block_.start(first_row);
    const Line counts = Line::Map(&data_.counts_[first_row]);
    for (Index i = 0; i < layout_.n_nodes; ++i) {
      const Column& column = layout_.columns[i];
      block_.condition(i);
      if (with_curvature_) block_.spread(i);
      for (Index a = column.first; a < column.first + column.width; ++a) {
        residuals_.row(a) = counts * (block_.means.row(a) - block_.statistics.row(a));
      }
      column.is_continuous() ? add_continuous(i, counts) : add_discrete(i, counts);
    }
    loss_ += (counts * block_.losses()).sum();
    for (Index a = 0; a < q_; ++a) {
      for (Index r = 0; r < kBlockRows; ++r) by_row_(r, a) = block_.statistics(a, r);
    }
    add_product(residuals_, by_row_, slopes_);
    if (!with_curvature_) return;
    multiply_statistics();
    add_product(leans_, by_row_, level_pair_);
    for (Index p = 0; p < block_.covariances.rows(); ++p) block_.covariances.row(p) *= counts;
    add_product(block_.covariances, products_, pair_pair_);
  }

  // Only the lower triangles of the Hessians are filled.
  void add_to(Expansion& total) const {
    total.loss += loss_;
    total.gradient.couplings += slopes_.leftCols(q_);
    double* hessian = total.curvature.data();
    for (Index i = 0; i < layout_.n_nodes; ++i) {
      for (Index k = 0; k < layout_.columns[i].n_thresholds(); ++k) {
        total.gradient.thresholds(i, k) += expected_.row(data_.places_[i].threshold + k).sum();
      }
      if (!with_curvature_) continue;
      add_curvature(i, hessian);
      hessian += layout_.n_own(i) * layout_.n_own(i);
    }
  }

 private:
  void add_discrete(Index i, const Line& counts) {
    const Column& column = layout_.columns[i];
    const Places& places = data_.places_[i];
    for (Index k = 0; k < column.n_levels; ++k) {
      const Line weighted = counts * block_.chances.row(k);
      const Index own = places.threshold + k;
      expected_.row(own) += weighted;
      if (!with_curvature_) continue;
      for (Index a = 0; a < column.width; ++a) {
        leans_.row(places.lean + k * column.width + a) =
            weighted * (layout_.scores(column.first + a, k) - block_.means.row(column.first + a));
      }
      // The chances sum to 1, so each row of the thresholds' curvature sums to 0.
      for (Index l = 0; l < k; ++l) {
        const double both = (weighted * block_.chances.row(l)).sum();
        level_level_(own, l) -= both;
        level_level_(own, k) += both;
        level_level_(places.threshold + l, l) += both;
      }
    }
  }

  // The thresholds multiply x and -x^2 / 2.
  void add_continuous(Index i, const Line& counts) {
    const Index a = layout_.columns[i].first, own = data_.places_[i].threshold;
    const Line mean = block_.means.row(a);
    const double variance = 1 / block_.precision(i);
    expected_.row(own) += residuals_.row(a);
    expected_.row(own + 1) +=
        counts / 2 *
        (block_.statistics.row(a).square() - mean.square() - variance + kLeastVariance);
    if (!with_curvature_) return;
    const Index lean = data_.places_[i].lean;
    leans_.row(lean) = variance * counts;
    leans_.row(lean + 1) = -mean * leans_.row(lean);
    level_level_(own, 0) += leans_.row(lean).sum();
    level_level_(own + 1, 0) += leans_.row(lean + 1).sum();
    level_level_(own + 1, 1) += (leans_.row(lean) * (mean.square() + variance / 2)).sum();
  }

  void add_curvature(Index i, double* hessian) const {
    const Places& places = data_.places_[i];
    const Index m = layout_.columns[i].n_thresholds(), width = layout_.columns[i].width;
    auto own = Matrix<double>::Map(hessian, layout_.n_own(i), layout_.n_own(i));
    for (Index k = 0; k < m; ++k) {
      for (Index l = 0; l <= k; ++l) own(k, l) += level_level_(places.threshold + k, l);
      for (Index a = 0; a < width; ++a) {
        const double* sums = &level_pair_(places.lean + k * width + a, 0);
        for (Index j = 0; j < q_; ++j) own(m + a * q_ + j, k) += sums[j];
      }
    }
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b <= a; ++b) {
        const double* sums = &pair_pair_(places.product + place_of(a, b), 0);
        for (Index j = 0; j < q_; ++j) {
          double* to = &own(m + a * q_ + j, m + b * q_);
          for (Index l = 0; l <= j; ++l) to[l] += sums[place_of(j, l)];
          for (Index l = j + 1; l < q_ && b < a; ++l) to[l] += sums[place_of(l, j)];
        }
      }
    }
  }

  // Each run of products may spill over its end, where the next run then overwrites it.
  void multiply_statistics() {
    for (Index r = 0; r < kBlockRows; ++r) {
      const double* statistics = by_row_.row(r).data();
      double* products = products_.row(r).data();
      for (Index j = 0; j < q_; products += ++j) {
        for (Index l = 0; l <= j; l += simd::kLanes<double>) {
          simd::store(products + l, statistics[j] * simd::load(statistics + l));
        }
      }
    }
  }

  const Conditionals& data_;
  const Layout& layout_;
  Block block_;
  bool with_curvature_;
  Index q_;  // statistics

  // Of the present block.
  Matrix<double> by_row_, products_;
  Lines residuals_;
  Lines leans_;  // the covariance of what each threshold multiplies with each statistic

  // Of all blocks since `clear`.
  double loss_ = 0;
  Lines expected_;  // the thresholds' gradient, but for the levels' counts
  Matrix<double> slopes_, level_level_, level_pair_, pair_pair_;
};

template <class Code>
Conditionals::Conditionals(MatrixView<Code> rows, VectorView<double> counts, Layout layout)
    : layout_(std::move(layout)), n_rows_(rows.rows()) {
  require(counts.size() == n_rows_ && rows.cols() == layout_.n_columns(),
          "rows need one count each, and the layout's columns");
  Places next{};
  Index n_continuous = 0;
  for (Index c = 0; const Column& column : layout_.columns) {
    next.row = column.is_continuous() ? n_continuous++ : c - n_continuous;
    places_.push_back(next);
    if (c++ >= layout_.n_nodes) continue;
    next.threshold += column.n_thresholds();
    next.lean += column.n_thresholds() * column.width;
    next.product += place_of(column.width, 0);
  }
  places_.push_back(next);

  counts_.setZero(round_up(n_rows_, kBlockRows));
  counts_.head(n_rows_) = counts;
  levels_.setZero(rows.cols() - n_continuous, counts_.size());
  values_.setZero(n_continuous, counts_.size());
  level_counts_.setZero(rows.cols(), layout_.scores.cols());
  for (Index r = 0; r < n_rows_; ++r) {
    for (Index c = 0; const Column& column : layout_.columns) {
      const Code code = rows(r, c);
      if (column.is_continuous()) {
        values_(places_[c].row, r) = code;
      } else {
        require(code >= 1 && code <= column.n_levels, "rows must hold levels, with none missing");
        levels_(places_[c].row, r) = int8_t(code - 1);
        if (c < layout_.n_nodes) level_counts_(c, Index(code) - 1) += counts[r];
      }
      ++c;
    }
  }
}
template Conditionals::Conditionals(MatrixView<int8_t>, VectorView<double>, Layout);
template Conditionals::Conditionals(MatrixView<double>, VectorView<double>, Layout);

Expansion Conditionals::expand(const Model& model, bool with_curvature,
                               const Execution& execution) const {
  model.check(layout_);
  const Index q = layout_.n_statistics();
  Expansion total{0, {-level_counts_, Matrix<double>::Zero(q, q)}, {}};
  total.loss = total.gradient.thresholds.cwiseProduct(model.thresholds).sum();
  total.curvature.setZero(with_curvature * layout_.curvature_size());
  for (Index i = 0; i < layout_.n_nodes; ++i) {
    if (layout_.columns[i].is_continuous() && !(model.thresholds(i, 1) > 0)) total.loss = HUGE_VAL;
  }
  if (total.loss == HUGE_VAL) return total;

  const Index n_blocks = counts_.size() / kBlockRows;
  const double cycles =
      kBlockRows * q * (12 + q / 4.0 + with_curvature * places_.back().product * q / 16.0);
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

  double* own = total.curvature.data();
  for (Index i = 0; i < layout_.n_nodes && with_curvature; ++i) {
    const Index size = layout_.n_own(i);
    for (Index a = 0; a < size; ++a) {
      for (Index b = 0; b < a; ++b) own[b * size + a] = own[a * size + b];
    }
    own += size * size;
  }
  return total;
}

Moments Conditionals::moments(const Model& model) const {
  model.check(layout_);
  const Index q = layout_.n_statistics();
  Moments found{Matrix<double>::Zero(n_rows_, q), Matrix<double>::Zero(n_rows_, q)};
  [[maybe_unused]] const simd::FlushSubnormals flush;
  Block block(*this, model);
  for (Index first = 0; first < n_rows_; first += kBlockRows) {
    block.start(first);
    for (Index i = 0; i < layout_.n_nodes; ++i) {
      block.condition(i);
      block.spread(i);
      for (Index k = 0; k < layout_.columns[i].width; ++k) {
        const Index a = layout_.columns[i].first + k, square = places_[i].product + place_of(k, k);
        for (Index r = 0; r < std::min(kBlockRows, n_rows_ - first); ++r) {
          found.means(first + r, a) = block.means(a, r);
          found.variances(first + r, a) = block.covariances(square, r);
        }
      }
    }
  }
  return found;
}

}  // namespace shoal::mrf::mixed
