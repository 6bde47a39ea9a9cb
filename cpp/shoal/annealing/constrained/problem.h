// A quadratic objective of bounded integers, with its constraints sorted by how a search meets
// them.
//
// - A group has a fixed number of its binary variables on. Every move keeps it so.
// - A conflict is a pair of binary variables that must not both be on.
// - A row bounds any other linear or quadratic expression.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::annealing::constrained {

// Compressed rows, with ascending columns in each.
struct Sparse {
  Index begin(Index row) const { return starts[row]; }
  Index end(Index row) const { return starts[row + 1]; }
  // The first of the row's entries whose column is not before this one.
  Index find(Index row, Index column) const {
    return std::lower_bound(columns.data() + begin(row), columns.data() + end(row), column) -
           columns.data();
  }
  double at(Index row, Index column) const {
    const Index place = find(row, column);
    return place < end(row) && columns[place] == column ? values[place] : 0;
  }
  // Throws std::invalid_argument unless it has this shape.
  void check(Index n_rows, Index n_columns) const;

  Vector<int64_t> starts;
  Vector<int32_t> columns;
  Vector<double> values;
};

// linear.x + squares.(x * x) + x'(couplings)x / 2. The couplings are symmetric, with no diagonal.
struct Objective {
  Vector<double> linear, squares;
  Sparse couplings;
};

// The groups take the first variables, in turn. The groups of a block stand together, and their
// variables have labels, by which two of them can swap their choices.
struct Groups {
  Vector<int32_t> starts;          // of each one's variables, and then their end
  Vector<int32_t> counts;          // how many are on
  Vector<int32_t> blocks;          // the first group of each block, and then their end
  Vector<int32_t> is_permutation;  // for each block. If so, a move keeps each label taken once.
  Vector<int32_t> labels;          // of each variable: ascending in a group, from 0 up
};

struct Rows {
  Vector<double> lows, highs;
  Vector<double> tolerances;  // A smaller violation is only rounding.
  Vector<int32_t> powers;     // of a soft row's violation in its cost, or 0 for a hard row
  Vector<double> costs;       // of a soft row. For a hard one, 1 over a usual change in it.
  Sparse by_variable;         // with a stored zero where a variable is only in a row's products
  Sparse by_row;              // its transpose
  // For each variable, its products in all rows, by the other variable. A square is there once.
  Sparse products;
  Vector<int32_t> product_rows;
  Vector<int64_t> product_entries;  // of the other variable and that row, in `by_variable`
};

struct Problem {
  // Throws std::invalid_argument if the parts disagree.
  Problem(Vector<double> given_lower, Vector<double> given_upper, Objective given_objective,
          Groups given_groups, Sparse given_conflicts, Rows given_rows);

  Index n_variables() const { return lower.size(); }
  Index n_grouped() const { return groups.labels.size(); }
  Index n_rows() const { return rows.lows.size(); }
  // It may be rounded to a float.
  double coupling(Index v, Index w) const {
    return table.size() ? table(v, w) : objective.couplings.at(v, w);
  }

  Vector<double> lower, upper;
  Objective objective;
  Groups groups;
  Sparse conflicts;  // symmetric
  Rows rows;

  // A slot holds one of the variables that are on in a group.
  struct Group {
    int32_t first, size, first_slot, n_slots;
    int32_t first_partner, n_partners;  // the slots of its block
    bool swaps, shifts;
  };
  Vector<int32_t> group_of;  // each grouped variable
  std::vector<Group> by_group;
  Index n_slots = 0;
  Matrix<float> table;  // the couplings again, if they are dense enough
};

}  // namespace shoal::annealing::constrained
