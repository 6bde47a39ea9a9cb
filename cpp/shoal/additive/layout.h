// Where the terms of an additive model keep their values.
//
// A term is a table over one axis or two, and an axis is a list of nodes. A row's position on an
// axis is a node's number, plus the fraction of the way to the next node. The term's value for the
// row is interpolated linearly along each axis.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::additive {

struct Term {
  Index first_axis, second_axis;  // The second is -1 if there is only one.
  Index height, width;            // the axes' numbers of nodes; a missing axis has one
  Index offset;                   // of its nodes among all the terms', stored row by row

  bool is_pair() const { return second_axis >= 0; }
  Index n_nodes() const { return height * width; }
};

// A node's entries in a term's Gram matrix: with itself, and with its neighbours that come later.
enum Neighbour { kSelf, kRight, kBelowLeft, kBelow, kBelowRight, kNeighbours };

struct Layout {
  // Each row of `shapes` has a term's first axis, second axis, height and width.
  explicit Layout(MatrixView<int64_t> shapes) {
    require(shapes.cols() == 4, "a term's shape has four numbers");
    for (Index number = 0; number < shapes.rows(); ++number) {
      const auto row = shapes.row(number);
      const Term term{row[0], row[1], row[2], row[3], n_nodes};
      require(term.first_axis >= 0 && term.height > 0 && term.width > 0, "a term needs nodes");
      require(term.is_pair() || term.width == 1, "a term with one axis has a width of 1");
      terms.push_back(term);
      n_nodes += term.n_nodes();
    }
  }

  Index n_terms() const { return static_cast<Index>(terms.size()); }

  std::vector<Term> terms;
  Index n_nodes = 0;
};

}  // namespace shoal::additive
