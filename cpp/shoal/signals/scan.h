// The periodogram of a short series, sums of a periodogram's harmonics, and the highest peaks.
#pragma once

#include <vector>

#include "shoal/parallel.h"

namespace shoal::signals {

// |sum of values * exp(2 pi i f t)|^2 for f = 0, step, 2 step..., to float32's precision. It takes
// time in proportion to points times frequencies, and below a few hundred points beats an FFT.
Vector<float> direct_power(VectorView<double> times, VectorView<double> values, double step,
                           Index count, const Execution& execution);

// `sums[j]` is the sum of `power` at the first `count` / 2 harmonics of the frequency whose last
// such harmonic is entry j. The result is the same for `count` harmonics.
Vector<float> add_harmonics(VectorView<float> sums, VectorView<float> power, Index count);

// The frequencies of up to `count` local maxima between the two bounds, highest first. An entry of
// `power` is `step` from the next. A slope that still rises at a bound has a peak there.
std::vector<double> highest_peaks(VectorView<float> power, double step, double lowest,
                                  double highest, Index count);

}  // namespace shoal::signals
