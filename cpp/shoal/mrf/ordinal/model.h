// An ordinal Markov random field. Item i takes a level x_i, which has the score
// v_i = spacing * (x_i - centres[i]), and
//
//   log P(x) = the sum of thresholds(i, x_i) + v'(couplings)v / 2 - log Z
//
// Centres near the items' means keep the thresholds from depending much on the couplings. With two
// levels and a spacing of 2, the couplings are those of -1/+1 units.
#pragma once

#include <cstdint>

#include "shoal/mrf/levels.h"

namespace shoal::mrf::ordinal {

// In a row of levels, a missing answer.
inline constexpr int8_t kMissing = -1;

struct Scores {
  double of(Index item, Index level) const { return spacing * (level - centres[item]); }

  Vector<double> centres;
  double spacing = 1;
};

// `thresholds` is items by levels. `couplings` is symmetric with a zero diagonal.
struct Model {
  Index n_items() const { return thresholds.rows(); }
  Index n_levels() const { return thresholds.cols(); }
  bool takes(Index item, Index level) const { return thresholds(item, level) > kNever / 2; }

  // Throws std::invalid_argument unless the model and these scores agree in size.
  void check(const Scores& scores) const {
    require(n_levels() >= 1 && n_levels() <= kMostLevels, "an item has from 1 to 21 levels");
    require(couplings.rows() == n_items() && couplings.cols() == n_items() &&
                scores.centres.size() == n_items(),
            "couplings and centres must have one entry for each item");
    require((thresholds.array() > kNever / 2).rowwise().any().all(), "each item needs a level");
  }

  // The same for rows of levels, which may have missing answers.
  void check(MatrixView<int8_t> rows) const {
    require(rows.cols() == n_items(), "rows must have one column for each item");
    require((rows.array() >= kMissing && rows.array() < n_levels()).all(),
            "rows must hold the model's levels");
  }

  Matrix<double> thresholds, couplings;
};

}  // namespace shoal::mrf::ordinal
