#include "shoal/additive/many_outputs.h"

#include <array>

#include "shoal/additive/run.h"

namespace shoal::additive::many_outputs {
namespace {

// The outputs are taken a few vectors at a time, so that a term's table stays in the cache.
constexpr int kLanes = simd::kLanes<double>, kMostVectors = 3;
constexpr Index kMostWidth = kMostVectors * kLanes;

// A place among a term's entries, and a row's weight on it.
struct Share {
  Index place;
  double weight;
};

// These reach one row and one node past the term's end, where the weight is 0.
template <bool kIsPair, bool kIsGram>
SHOAL_INLINE auto shares_of(const Term& term, const Run& run, Index row) {
  const Index cell = run.cells[row], below = cell + term.width;
  const double down = run.down[row], up = 1 - down;
  const double right = kIsPair ? run.across[row] : 0, left = 1 - right;
  const Share a{cell, up * left}, b{cell + 1, up * right};
  const Share c{below, down * left}, d{below + 1, down * right};
  const auto entry = [](Share node, Share other, Neighbour neighbour) {
    return Share{node.place * kNeighbours + neighbour, node.weight * other.weight};
  };
  if constexpr (kIsPair && kIsGram) {
    return std::array{entry(a, a, kSelf),       entry(a, b, kRight), entry(a, c, kBelow),
                      entry(a, d, kBelowRight), entry(b, b, kSelf),  entry(b, c, kBelowLeft),
                      entry(b, d, kBelow),      entry(c, c, kSelf),  entry(c, d, kRight),
                      entry(d, d, kSelf)};
  } else if constexpr (kIsGram) {
    return std::array{entry(a, a, kSelf), entry(a, c, kBelow), entry(c, c, kSelf)};
  } else if constexpr (kIsPair) {
    return std::array{a, b, c, d};
  } else {
    return std::array{a, c};
  }
}

template <bool kIsPair, int kVectors>
void add_run(const Term& term, const Run& run, const double* __restrict table,
             double* __restrict sums) {
  for (Index row = 0; row < run.size; ++row, sums += kVectors * kLanes) {
    const auto shares = shares_of<kIsPair, false>(term, run, row);
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      auto sum = simd::load(sums + v * kLanes);
      SHOAL_UNROLL
      for (const auto& [place, weight] : shares) {
        sum += weight * simd::load(table + (place * kVectors + v) * kLanes);
      }
      simd::store(sums + v * kLanes, sum);
    }
  }
}

template <bool kIsPair, bool kIsGram, int kVectors>
void spread_run(const Term& term, const Run& run, const double* __restrict values,
                double* __restrict entries) {
  for (Index row = 0; row < run.size; ++row, values += kVectors * kLanes) {
    const auto shares = shares_of<kIsPair, kIsGram>(term, run, row);
    SHOAL_UNROLL
    for (const auto& [place, weight] : shares) {
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        double* own = entries + (place * kVectors + v) * kLanes;
        simd::store(own, simd::load(own) + weight * simd::load(values + v * kLanes));
      }
    }
  }
}

// Some outputs, side by side for each row or node, and padded with zeros to whole vectors.
struct Panel {
  Panel(Index first_output, Index n_outputs, Index length)
      : first(first_output),
        count(std::min(kMostWidth, n_outputs - first)),
        width(round_up(count, kLanes)),
        data(length * width) {}

  int n_vectors() const { return static_cast<int>(width / kLanes); }
  double* at(Index place) { return &data[place * width]; }
  auto view(Index length) {
    return Matrix<double>::Map(data.data(), length, width).leftCols(count);
  }

  Index first, count, width;
  simd::Buffer<double> data;
};

}  // namespace

template <class T>
Matrix<double> evaluate(const Layout& layout, const Positions<T>& positions, Index n_rows,
                        MatrixView<double> tables, const Execution& execution) {
  Matrix<double> sums(tables.rows(), n_rows);
  const Index n_panels = ceil_div(tables.rows(), kMostWidth);
  const double cycles = 1.0 * layout.n_terms() * tables.rows() * n_rows;
  Team team(execution, n_panels * ceil_div(n_rows, kTaskRows), cycles);
  team.for_each([&](Index task, Worker& worker) {
    const Index start = task / n_panels * kTaskRows, count = std::min(kTaskRows, n_rows - start);
    Panel own(task % n_panels * kMostWidth, tables.rows(), count);
    for (const Term& term : layout.terms) {
      Panel table(own.first, tables.rows(), term.n_nodes() + term.width + 1);
      table.view(term.n_nodes()) =
          tables.block(own.first, term.offset, own.count, term.n_nodes()).transpose();
      for (Index first = 0; first < count; first += kRun) {
        const Run run(term, positions, start + first, n_rows);
        simd::with_constant<kMostVectors>(own.n_vectors(), [&](auto vectors) {
          (term.is_pair() ? add_run<true, vectors()>
                          : add_run<false, vectors()>)(term, run, table.at(0), own.at(first));
        });
      }
      worker.checkpoint(1.0 * count * kMostWidth);
    }
    sums.block(own.first, start, own.count, count) = own.view(count).transpose();
  });
  return sums;
}

template <bool kIsGram>
Matrix<double> sum_into_nodes(const Layout& layout, const Positions<float>& positions,
                              MatrixView<double> values, const Execution& execution) {
  const Index per_node = kIsGram ? kNeighbours : 1, n_rows = values.cols();
  Matrix<double> sums(values.rows(), layout.n_nodes * per_node);
  for (Index output = 0; output < values.rows(); output += kMostWidth) {
    Panel own(output, values.rows(), n_rows);
    own.view(n_rows) = values.middleRows(output, own.count).transpose();
    Team team(execution, layout.n_terms(), 2.0 * layout.n_terms() * own.width * n_rows);
    team.for_each([&](Index number, Worker& worker) {
      const Term& term = layout.terms[number];
      const Index size = term.n_nodes() * per_node;
      Panel entries(output, values.rows(), size + (term.width + 1) * per_node);
      for (Index first = 0; first < n_rows; first += kRun) {
        const Run run(term, positions, first, n_rows);
        simd::with_constant<kMostVectors>(own.n_vectors(), [&](auto vectors) {
          (term.is_pair()
               ? spread_run<true, kIsGram, vectors()>
               : spread_run<false, kIsGram, vectors()>)(term, run, own.at(first), entries.at(0));
        });
        worker.checkpoint(2 * kRun * kMostWidth);
      }
      sums.block(output, term.offset * per_node, own.count, size) = entries.view(size).transpose();
    });
  }
  return sums;
}

template Matrix<double> evaluate(const Layout&, const Positions<float>&, Index, MatrixView<double>,
                                 const Execution&);
template Matrix<double> evaluate(const Layout&, const Positions<double>&, Index, MatrixView<double>,
                                 const Execution&);
template Matrix<double> sum_into_nodes<false>(const Layout&, const Positions<float>&,
                                              MatrixView<double>, const Execution&);
template Matrix<double> sum_into_nodes<true>(const Layout&, const Positions<float>&,
                                             MatrixView<double>, const Execution&);

}  // namespace shoal::additive::many_outputs
