// Eigen's blocked matrix product. It takes seconds to compile, so kernels share this one copy.
#pragma once

#include "shoal/types.h"

namespace shoal {

Matrix<double> large_product(MatrixView<double> a, MatrixView<double> b);

}  // namespace shoal
