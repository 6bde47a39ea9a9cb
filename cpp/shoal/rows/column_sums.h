// Column statistics of a float32 matrix in one pass. In double, its sums cannot overflow.
#pragma once

#include "shoal/parallel.h"

namespace shoal::rows {

// Five rows: each column's least and greatest value, its count of non-zeros, and the sums of its
// differences from the first row, and of their squares. Throws std::invalid_argument with no rows.
Matrix<double> column_sums(MatrixView<float> x, const Execution& execution);

}  // namespace shoal::rows
