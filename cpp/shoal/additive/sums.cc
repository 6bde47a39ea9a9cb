#include "shoal/additive/sums.h"

#include <algorithm>
#include <array>

#include "shoal/additive/many_outputs.h"
#include "shoal/additive/run.h"

namespace shoal::additive {
namespace {

// A few sums that belong to one cell, which are added to with one instruction.
typedef double Two __attribute__((vector_size(16)));
typedef double Four __attribute__((vector_size(32)));

template <class T>
void check(const Layout& layout, const Positions<T>& positions, Index n_rows) {
  for (const Term& term : layout.terms) {
    require(std::max(term.first_axis, term.second_axis) < std::ssize(positions),
            "a term's axis has no positions");
  }
  for (const auto& axis : positions) {
    require(std::ssize(axis) == n_rows, "an axis must have a position for each row");
  }
}

// Calls add(copy, row) for each row. Rows in one cell would wait for one another's additions, so
// consecutive rows go to different copies of the sums.
constexpr Index kCopies = 2;
template <class Add>
SHOAL_INLINE void for_each_row(Index n_rows, Add add) {
  Index row = 0;
  for (; row + kCopies <= n_rows; row += kCopies) {
    SHOAL_UNROLL
    for (Index copy = 0; copy < kCopies; ++copy) add(copy, row + copy);
  }
  for (; row < n_rows; ++row) add(0, row);
}

// Calls visit(has_below, has_right, cell) for each of a term's cells.
template <class Visit>
void for_each_cell(const Term& term, Visit visit) {
  for (Index row = 0; row < term.height; ++row) {
    for (Index column = 0; column < term.width; ++column) {
      visit(row + 1 < term.height, column + 1 < term.width, row * term.width + column);
    }
  }
}

// `table` may be read one row and one node past its end, where the fraction is 0.
void add_term(const Term& term, const Run& run, const double* __restrict table,
              double* __restrict sums) {
  const auto lerp = [](auto from, auto to, double fraction) {
    return from + fraction * (to - from);
  };
  if (!term.is_pair()) {
    for (Index row = 0; row < run.size; ++row) {
      const double* node = table + run.cells[row];
      sums[row] += lerp(node[0], node[1], run.down[row]);
    }
    return;
  }
  for (Index row = 0; row < run.size; ++row) {
    Two upper, lower;
    std::memcpy(&upper, table + run.cells[row], sizeof upper);
    std::memcpy(&lower, table + run.cells[row] + term.width, sizeof lower);
    const Two ends = lerp(upper, lower, run.down[row]);
    sums[row] += lerp(ends[0], ends[1], run.across[row]);
  }
}

// Adds a curve's values at its unusual rows, less the value at the others, which it returns.
double add_unusual(const Term& term, UnusualRows& unusual, Index start, Index end,
                   const double* table, double* sums) {
  double usual = 0, own[kRun];
  add_term(term, Run(term, 1, &unusual.usual), table, &usual);
  for (Index first = start; first < end; first += kRun) {
    unusual.find(first, end);
    std::fill_n(own, unusual.count, -usual);
    add_term(term, Run(term, unusual.count, unusual.places), table, own);
    for (Index k = 0; k < unusual.count; ++k) sums[unusual.rows[k]] += own[k];
  }
  return usual;
}

// One output's values at all the rows.
struct Values {
  const double* data;
  Index n_rows;
  double total;
};

// Calls visit(run, its rows' values) until it has had every row. The usual rows may come as one.
template <class Visit>
void for_each_run(const Term& term, const Positions<float>& positions, Values values,
                  Worker& worker, Visit visit) {
  UnusualRows unusual(term, positions);
  double rest = values.total, own[kRun];
  for (Index first = 0; first < values.n_rows; first += kRun) {
    worker.checkpoint(4 * kRun);
    if (!unusual.pays) {
      visit(Run(term, positions, first, values.n_rows), values.data + first);
      continue;
    }
    unusual.find(first, values.n_rows);
    for (Index k = 0; k < unusual.count; ++k) own[k] = values.data[unusual.rows[k]];
    rest -= Vector<double>::Map(own, unusual.count).sum();
    visit(Run(term, unusual.count, unusual.places), own);
  }
  // Rows without weight must add exactly nothing, and not the total's rounding error.
  if (unusual.pays && std::abs(rest) > 1e-12 * std::abs(values.total)) {
    visit(Run(term, 1, &unusual.usual), &rest);
  }
}

void spread_term(const Term& term, const Positions<float>& positions, Values values, double* nodes,
                 Worker& worker) {
  // For each cell and copy: the sums of v and v * down, and for a pair of both times `across`.
  const Index n_sums = term.is_pair() ? 4 : 2;
  simd::Buffer<double> sums(term.n_nodes() * kCopies * n_sums);
  for_each_run(term, positions, values, worker, [&](const Run& run, const double* own) {
    if (term.is_pair()) {
      Two* cells = reinterpret_cast<Two*>(sums.data());
      for_each_row(run.size, [&](Index copy, Index row) {
        const Two both = Two{1, run.down[row]} * own[row];
        Two* cell = cells + 2 * (run.cells[row] * kCopies + copy);
        cell[0] += both;
        cell[1] += both * run.across[row];
      });
    } else {
      Two* cells = reinterpret_cast<Two*>(sums.data());
      for_each_row(run.size, [&](Index copy, Index row) {
        cells[run.cells[row] * kCopies + copy] += Two{1, run.down[row]} * own[row];
      });
    }
  });
  for_each_cell(term, [&](bool has_below, bool has_right, Index cell) {
    std::array<double, 4> totals{};
    for (Index k = 0; k < kCopies * n_sums; ++k) {
      totals[k & (n_sums - 1)] += sums[cell * kCopies * n_sums + k];
    }
    const auto [all, down, across, both] = totals;
    nodes[cell] += all - down - across + both;
    if (has_below) nodes[cell + term.width] += down - both;
    if (has_right) nodes[cell + 1] += across - both;
    if (has_below && has_right) nodes[cell + term.width + 1] += both;
  });
}

void gram_of_term(const Term& term, const Positions<float>& positions, Values weights,
                  double* entries, Worker& worker) {
  // Along one axis, two nodes' shares of a row have three products: first by first, first by
  // second, and second by second. A cell has their sums, and for a pair the nine products of those.
  const Index n_across = term.is_pair() ? 3 : 1;
  simd::Buffer<double> sums(term.n_nodes() * n_across * 4);
  Four* cells = reinterpret_cast<Four*>(sums.data());
  for_each_run(term, positions, weights, worker, [&](const Run& run, const double* own) {
    for (Index row = 0; row < run.size; ++row) {
      const double down = run.down[row], up = 1 - down;
      const Four products = Four{up, up, down, 0} * Four{up, down, down, 0} * own[row];
      Four* cell = cells + run.cells[row] * n_across;
      if (term.is_pair()) {
        const double right = run.across[row], left = 1 - right;
        cell[0] += products * (left * left);
        cell[1] += products * (left * right);
        cell[2] += products * (right * right);
      } else {
        cell[0] += products;
      }
    }
  });
  const auto entry = [&](Index node, Neighbour neighbour) -> double& {
    return entries[node * kNeighbours + neighbour];
  };
  for_each_cell(term, [&](bool has_below, bool has_right, Index cell) {
    const Four* own = cells + cell * n_across;
    const Index below = cell + term.width;
    entry(cell, kSelf) += own[0][0];
    if (has_below) {
      entry(cell, kBelow) += own[0][1];
      entry(below, kSelf) += own[0][2];
    }
    if (has_right) {
      entry(cell, kRight) += own[1][0];
      entry(cell + 1, kSelf) += own[2][0];
    }
    if (has_below && has_right) {
      entry(cell, kBelowRight) += own[1][1];
      entry(cell + 1, kBelowLeft) += own[1][1];
      entry(cell + 1, kBelow) += own[2][1];
      entry(below, kRight) += own[1][2];
      entry(below + 1, kSelf) += own[2][2];
    }
  });
}

// Each term is a task of its own, so no sum is shared between threads.
template <bool kIsGram>
Matrix<double> sum_into_nodes(const Layout& layout, const Positions<float>& positions,
                              MatrixView<double> values, const Execution& execution) {
  check(layout, positions, values.cols());
  if (values.rows() != 1) {
    return many_outputs::sum_into_nodes<kIsGram>(layout, positions, values, execution);
  }
  const Index per_node = kIsGram ? kNeighbours : 1;
  const Values own{values.data(), values.cols(), values.sum()};
  Matrix<double> sums = Matrix<double>::Zero(1, layout.n_nodes * per_node);
  Team team(execution, layout.n_terms(), 4.0 * layout.n_terms() * values.cols());
  team.for_each([&](Index number, Worker& worker) {
    const Term& term = layout.terms[number];
    (kIsGram ? gram_of_term : spread_term)(term, positions, own, &sums(0, term.offset * per_node),
                                           worker);
  });
  return sums;
}

}  // namespace

Vector<double> locate(VectorView<double> knots, VectorView<double> values) {
  require(knots.size() > 0, "an axis needs a knot");
  const Index last = knots.size() - 1;
  Vector<double> positions(values.size());
  // Several binary searches run side by side, without branches, so that their loads overlap.
  constexpr Index kAbreast = 8;
  for (Index first = 0; first < values.size(); first += kAbreast) {
    std::array<double, kAbreast> own{};
    std::array<Index, kAbreast> nodes{};
    const Index count = std::min(kAbreast, values.size() - first);
    std::copy_n(values.data() + first, count, own.begin());
    for (Index left = knots.size(); left > 1; left -= left / 2) {
      SHOAL_UNROLL
      for (Index k = 0; k < kAbreast; ++k) {
        nodes[k] += (left / 2) & -Index{knots[nodes[k] + left / 2] <= own[k]};
      }
    }
    for (Index k = 0; k < count; ++k) {
      const Index node = nodes[k];
      double fraction = 0;
      if (node < last && own[k] > knots[node]) {
        fraction = (own[k] - knots[node]) / (knots[node + 1] - knots[node]);
      }
      positions[first + k] = own[k] == own[k] ? node + fraction : last + 1;
    }
  }
  return positions;
}

template <class T>
Matrix<double> evaluate(const Layout& layout, const Positions<T>& positions, Index n_rows,
                        MatrixView<double> tables, const Execution& execution) {
  check(layout, positions, n_rows);
  require(tables.cols() == layout.n_nodes, "the tables must have a value for each node");
  if (tables.rows() != 1)
    return many_outputs::evaluate(layout, positions, n_rows, tables, execution);
  Index widest = 0;
  for (const Term& term : layout.terms) widest = std::max(widest, term.width);
  std::vector<double> padded(tables.cols() + widest + 1);
  std::copy_n(tables.data(), tables.cols(), padded.begin());

  Matrix<double> sums = Matrix<double>::Zero(1, n_rows);
  Team team(execution, ceil_div(n_rows, kTaskRows), 3.0 * layout.n_terms() * n_rows);
  team.for_each([&](Index task, Worker& worker) {
    const Index start = task * kTaskRows, end = std::min(n_rows, start + kTaskRows);
    double usual = 0;
    for (const Term& term : layout.terms) {
      worker.checkpoint(3.0 * kTaskRows);
      if constexpr (std::is_same_v<T, float>) {
        if (UnusualRows unusual(term, positions); unusual.pays) {
          usual += add_unusual(term, unusual, start, end, &padded[term.offset], sums.data());
          continue;
        }
      }
      for (Index first = start; first < end; first += kRun) {
        add_term(term, Run(term, positions, first, n_rows), &padded[term.offset], &sums(0, first));
      }
    }
    sums.middleCols(start, end - start).array() += usual;
  });
  return sums;
}

template Matrix<double> evaluate(const Layout&, const Positions<float>&, Index, MatrixView<double>,
                                 const Execution&);
template Matrix<double> evaluate(const Layout&, const Positions<double>&, Index, MatrixView<double>,
                                 const Execution&);

Matrix<double> spread(const Layout& layout, const Positions<float>& positions,
                      MatrixView<double> values, const Execution& execution) {
  return sum_into_nodes<false>(layout, positions, values, execution);
}

Matrix<double> gram(const Layout& layout, const Positions<float>& positions,
                    MatrixView<double> weights, const Execution& execution) {
  return sum_into_nodes<true>(layout, positions, weights, execution);
}

}  // namespace shoal::additive
