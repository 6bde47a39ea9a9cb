#include "shoal/annealing/constrained/problem.h"

namespace shoal::annealing::constrained {
namespace {

template <class T>
bool is_within(const Vector<T>& values, Index low, Index end) {
  return std::ranges::all_of(values, [&](T value) { return value >= low && value < end; });
}

// Whether they ascend from 0 to `end`.
template <class T>
bool are_starts(const Vector<T>& starts, Index end) {
  return starts.size() && starts[0] == 0 && starts[starts.size() - 1] == end &&
         std::ranges::is_sorted(starts);
}

}  // namespace

void Sparse::check(Index n_rows, Index n_columns) const {
  require(starts.size() == n_rows + 1 && are_starts(starts, columns.size()) &&
              values.size() == columns.size() && is_within(columns, 0, n_columns),
          "a sparse matrix has the wrong shape");
}

Problem::Problem(Vector<double> given_lower, Vector<double> given_upper, Objective given_objective,
                 Groups given_groups, Sparse given_conflicts, Rows given_rows)
    : lower(std::move(given_lower)),
      upper(std::move(given_upper)),
      objective(std::move(given_objective)),
      groups(std::move(given_groups)),
      conflicts(std::move(given_conflicts)),
      rows(std::move(given_rows)) {
  const Index n = n_variables(), m = n_rows(), n_groups = groups.counts.size();
  require(n > 0 && upper.size() == n && objective.linear.size() == n &&
              objective.squares.size() == n && n_grouped() <= n,
          "each variable needs bounds, and its terms of the objective");
  objective.couplings.check(n, n);
  conflicts.check(n, n);
  rows.by_variable.check(n, m);
  rows.by_row.check(m, n);
  rows.products.check(n, n);
  require(rows.highs.size() == m && rows.tolerances.size() == m && rows.costs.size() == m &&
              rows.powers.size() == m && is_within(rows.powers, 0, 3),
          "each row needs bounds, a tolerance, a cost and a power");
  require(rows.product_rows.size() == rows.products.values.size() &&
              rows.product_entries.size() == rows.product_rows.size() &&
              is_within(rows.product_rows, 0, m) &&
              is_within(rows.product_entries, 0, rows.by_variable.values.size()),
          "each product needs a row and an entry");
  require(groups.starts.size() == n_groups + 1 && are_starts(groups.starts, n_grouped()) &&
              groups.blocks.size() == groups.is_permutation.size() + 1 &&
              are_starts(groups.blocks, n_groups) && is_within(groups.labels, 0, INT32_MAX),
          "the groups and their blocks must follow one another");

  group_of.resize(n_grouped());
  for (Index block = 0; block < groups.is_permutation.size(); ++block) {
    const int32_t first = groups.blocks[block], size = groups.blocks[block + 1] - first;
    const int32_t first_partner = n_slots, n_partners = groups.counts.segment(first, size).sum();
    for (int32_t g = first; g < first + size; n_slots += groups.counts[g++]) {
      const Group& own = by_group.emplace_back(Group{
          groups.starts[g], groups.starts[g + 1] - groups.starts[g], int32_t(n_slots),
          groups.counts[g], first_partner, n_partners, size > 1, !groups.is_permutation[block]});
      require(own.n_slots >= 1 && own.n_slots <= own.size, "a group's count is out of range");
      group_of.segment(own.first, own.size).setConstant(g);
    }
  }

  const Sparse& couplings = objective.couplings;
  if (couplings.values.size() && n * n <= 64 * couplings.values.size()) {
    table.setZero(n, n);
    for (Index v = 0; v < n; ++v) {
      for (Index p = couplings.begin(v); p < couplings.end(v); ++p) {
        table(v, couplings.columns[p]) = float(couplings.values[p]);
      }
    }
  }
}

}  // namespace shoal::annealing::constrained
