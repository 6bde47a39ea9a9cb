// An Ising model: units are -1 or +1, K of them are +1, and
//
//   log P(s) = s'(couplings)s / 2 + fields.s + potential[K] - log Z
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::mrf {

// `couplings` is symmetric with a zero diagonal. `potential` may be empty, which stands for zeros.
struct Model {
  Index n_units() const { return fields.size(); }
  double potential_at(Index n_on) const { return potential.size() ? potential[n_on] : 0; }

  // Throws std::invalid_argument unless the model, and rows of this width, agree in size.
  void check(Index n_columns) const {
    require(couplings.rows() == n_units() && couplings.cols() == n_units(),
            "couplings must have one row and one column for each field");
    require(n_columns == n_units(), "rows must have one column for each unit");
    require(potential.size() == 0 || potential.size() == n_units() + 1,
            "a potential must have one entry for each number of units that are on");
  }

  Matrix<double> couplings;
  Vector<double> fields;
  Vector<double> potential = {};
};

// The units that are 0 in a row, as a model of their own, given the row's other units.
struct MissingUnits {
  MissingUnits(const Model& whole, const int8_t* row) {
    const Index n = whole.n_units();
    const Eigen::RowVectorXd known = Eigen::RowVectorX<int8_t>::Map(row, n).cast<double>();
    for (Index i = 0; i < n; ++i) {
      if (row[i] == 0) units.push_back(i);
    }
    const Index m = std::ssize(units);
    model = {Matrix<double>(m, m), Vector<double>(m)};
    if (whole.potential.size()) {
      model.potential = whole.potential.segment((known.array() > 0).count(), m + 1);
    }
    for (Index a = 0; a < m; ++a) {
      model.fields[a] = whole.fields[units[a]] + whole.couplings.row(units[a]).dot(known);
      for (Index b = 0; b < m; ++b) model.couplings(a, b) = whole.couplings(units[a], units[b]);
    }
  }

  std::vector<Index> units;
  Model model;
};

}  // namespace shoal::mrf
