#include "shoal/large_product.h"

namespace shoal {

Matrix<double> large_product(MatrixView<double> a, MatrixView<double> b) { return a * b; }

}  // namespace shoal
