// An unevenly sampled series, whose points may come from several bands or instruments.
#pragma once

#include <algorithm>
#include <cstdint>

#include "shoal/types.h"

namespace shoal::signals {

struct Series {
  Vector<double> times;
  Vector<double> values;     // with a spread of about 1
  Vector<double> variances;  // of the noise, up to a common factor; none is far below 1
  Vector<int64_t> ends;      // The points come group by group, and each group's end is here.

  // Throws std::invalid_argument if the sizes disagree.
  void check() const {
    require(times.size() > 0 && values.size() == times.size() && variances.size() == times.size(),
            "each time needs a value and a variance");
    require(ends.size() > 0 && ends[0] > 0 && ends[ends.size() - 1] == times.size() &&
                std::is_sorted(ends.begin(), ends.end()),
            "the groups' ends must ascend to the number of points");
  }
};

// How well one frequency explains a series.
struct Fit {
  double frequency;
  double log_evidence = 0;  // up to a constant of the series
  double amplitude = 0;     // half of the shared shape's range; only `describe` sets this
  // Whether high harmonics dominate it, as they would for unrelated tones or a drifting cycle.
  bool is_accidental = false;
};

}  // namespace shoal::signals
