// A pairwise Markov random field whose columns are discrete or continuous (Lee and Hastie 2015).
//
// Each column has one or more statistics. With z for all of them, side by side,
//
//   log P(x) = the sum of the columns' own terms + z'(couplings)z / 2 - log Z
//
// A discrete column at level k has the own term thresholds(column, k), and the statistics
// scores(its statistics, k). A continuous one is its own statistic, and has the own term
// thresholds(column, 0) x - thresholds(column, 1) x^2 / 2.
//
// The first columns are nodes. The rest are covariates, which are given and never modelled.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/mrf/levels.h"

namespace shoal::mrf::mixed {

struct Column {
  bool is_continuous() const { return n_levels == 0; }
  Index n_thresholds() const { return is_continuous() ? 2 : n_levels; }

  Index first, width;  // of its statistics
  Index n_levels;
};

// In a table, a discrete column holds its levels counted from 1, and 0 is a missing value.
class Layout {
 public:
  // A column with one statistic must have scores in equal steps. Throws std::invalid_argument if
  // the sizes disagree.
  Layout(VectorView<int64_t> widths, VectorView<int64_t> n_levels, Index n_given_nodes,
         Matrix<double> given_scores)
      : n_nodes(n_given_nodes), scores(std::move(given_scores)) {
    require(widths.size() == n_levels.size() && n_nodes >= 0 && n_nodes <= widths.size(),
            "each column needs a width and a number of levels");
    for (Index c = 0, first = 0; c < widths.size(); first += widths[c++]) {
      const Column& own = columns.emplace_back(Column{first, widths[c], n_levels[c]});
      require(own.width >= 1 && own.width <= (own.is_continuous() ? 1 : kMostLevels) &&
                  own.n_levels >= 0 && own.n_thresholds() <= scores.cols(),
              "a column's width or levels are out of range");
    }
    require(scores.rows() == widths.sum() && scores.cols() <= kMostLevels,
            "scores must have a row for each statistic, and at most 21 levels");
  }

  Index n_columns() const { return std::ssize(columns); }
  Index n_statistics() const { return scores.rows(); }
  // A node's own parameters are its thresholds, and then its rows of the couplings.
  Index n_own(Index node) const {
    return columns[node].n_thresholds() + columns[node].width * n_statistics();
  }
  Index curvature_size() const {
    Index size = 0;
    for (Index node = 0; node < n_nodes; ++node) size += n_own(node) * n_own(node);
    return size;
  }

  std::vector<Column> columns;
  Index n_nodes;
  Matrix<double> scores;  // statistics by levels
};

// `thresholds` is columns by levels. `couplings` is symmetric, and zero within a column.
// Gradients and steps take this form too.
struct Model {
  bool takes(Index column, Index level) const { return thresholds(column, level) > kNever / 2; }

  // Throws std::invalid_argument unless the sizes are the layout's.
  void check(const Layout& layout) const {
    require(thresholds.rows() == layout.n_columns() && thresholds.cols() == layout.scores.cols() &&
                couplings.rows() == layout.n_statistics() && couplings.cols() == couplings.rows(),
            "the model's sizes must be the layout's");
  }

  Matrix<double> thresholds, couplings;
};

}  // namespace shoal::mrf::mixed
