// Rows are taken in blocks, so that the compiler can use vectors across them.
#pragma once

#include "shoal/types.h"

namespace shoal::mrf::mixed {

inline constexpr Index kBlockRows = 32;
// One number for each row of a block.
using Line = Eigen::Array<double, 1, kBlockRows>;
using Lines = Eigen::Array<double, Eigen::Dynamic, kBlockRows, Eigen::RowMajor>;

}  // namespace shoal::mrf::mixed
