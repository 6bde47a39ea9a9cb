// The product of a matrix of signs and a matrix of numbers, without multiplying.
//
// Four rows of numbers have sixteen signed sums. With those in a table, four signs cost one
// addition, where a matrix product makes four multiply-adds.
#pragma once

#include <cstdint>

#include "shoal/types.h"

namespace shoal::mrf {

inline constexpr Index kSignsPerWord = 32;

// out += signs * numbers, where `signs` is n_rows by n_inner. Its entry (r, k) is +1 if bit k % 32
// of signs[k / 32 * n_rows + r] is set, and else -1. Rows of `numbers` and `out` are `stride`
// apart, and `width`, a whole number of vectors, is used. `numbers` is padded with zeros to a
// multiple of four rows.
void add_sign_product(const uint32_t* signs, Index n_rows, Index n_inner, const double* numbers,
                      Index width, Index stride, double* out);

}  // namespace shoal::mrf
