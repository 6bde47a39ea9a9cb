// What the networks of discrete columns share.
#pragma once

#include "shoal/types.h"

namespace shoal::mrf {

// The threshold of a level that a column never takes, or does not have.
inline constexpr double kNever = -1e6;
inline constexpr int kMostLevels = 21;

}  // namespace shoal::mrf
