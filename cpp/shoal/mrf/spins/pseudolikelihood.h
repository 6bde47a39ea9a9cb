// The sum over rows and units of -log P(unit | the rest of its row), and its gradient.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/mrf/spins/spins.h"
#include "shoal/parallel.h"

namespace shoal::mrf {

class Pseudolikelihood {
 public:
  struct Evaluation {
    double loss;
    Model gradient;  // each pair's derivative stands on both sides of the diagonal
  };

  // Keeps two bits for each entry. One that is not positive counts as -1.
  explicit Pseudolikelihood(MatrixView<int8_t> rows);

  // Each row's part is multiplied by its count. Throws std::invalid_argument if shapes disagree.
  Evaluation evaluate(const Model& model, VectorView<double> counts,
                      const Execution& execution) const;

 private:
  // Some rows' signs, and their transpose, as `add_sign_product` takes them.
  struct Block {
    Index n_rows;
    std::vector<uint32_t> by_row, by_unit;
  };

  Index n_rows_, n_units_;
  std::vector<Block> blocks_;
};

}  // namespace shoal::mrf
