// A register-tiled matrix product for operands that are small enough to stay in cache.
#pragma once

#include "shoal/types.h"

namespace shoal {

// Entry (i, k) is data[i * row_step + k * column_step], so a transpose costs nothing.
template <class T>
struct Strided {
  const T* data;
  Index row_step, column_step;
};

// c (height by width) = or += a (height by depth) times b (depth by width). The rows of b and c are
// `width` apart, which is a whole number of vectors.
template <class T>
void multiply(Strided<T> a, const T* b, Index height, Index depth, Index width, bool add, T* c);

}  // namespace shoal
