#include "shoal/signals/scan.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "shoal/product.h"
#include "shoal/simd.h"

namespace shoal::signals {

// With f = (row * kWidth + column) * step, a wave is the product of one for the row and one for the
// column. The sums are then a matrix product.
Vector<float> direct_power(VectorView<double> times, VectorView<double> values, double step,
                           Index count, const Execution& execution) {
  require(times.size() == values.size() && times.size() > 0, "each time needs a value");
  require(count > 0, "there must be a frequency");
  constexpr Index kWidth = 128, kRows = 24;
  const Index n = times.size();
  const auto wave = [&](Index point, double frequency) {
    const double turns = frequency * times[point];
    return std::polar(1.0, 2 * std::numbers::pi * (turns - std::floor(turns)));
  };

  // Two rows for each point. A row has the columns' real parts, and then their imaginary parts.
  simd::Buffer<float> across(2 * n * 2 * kWidth);
  std::vector<std::complex<double>> current(n), turn(n);
  for (Index j = 0; j < n; ++j) {
    std::complex<double> z = 1;
    const auto next = wave(j, step);
    float *real = &across[4 * j * kWidth], *imaginary = real + 2 * kWidth;
    for (Index c = 0; c < kWidth; ++c, z *= next) {
      real[c] = imaginary[kWidth + c] = static_cast<float>(z.real());
      real[kWidth + c] = static_cast<float>(z.imag());
      imaginary[c] = -real[kWidth + c];
    }
    current[j] = values[j];
    turn[j] = wave(j, kWidth * step);
  }

  Vector<float> power(count);
  simd::Buffer<float> down(kRows * 2 * n), sums(kRows * 2 * kWidth);
  for (Index first = 0; first < count; first += kRows * kWidth) {
    for (Index r = 0; r < kRows; ++r) {
      for (Index j = 0; j < n; ++j) {
        down[2 * (r * n + j)] = static_cast<float>(current[j].real());
        down[2 * (r * n + j) + 1] = static_cast<float>(current[j].imag());
        current[j] *= turn[j];
      }
    }
    multiply({down.data(), 2 * n, 1}, across.data(), kRows, 2 * n, 2 * kWidth, false, sums.data());
    for (Index r = 0, at = first; r < kRows && at < count; ++r, at += kWidth) {
      const float* real = &sums[2 * r * kWidth];
      for (Index c = 0; c < std::min(kWidth, count - at); ++c) {
        power[at + c] = real[c] * real[c] + real[kWidth + c] * real[kWidth + c];
      }
    }
    execution.poll_if_due();
  }
  return power;
}

Vector<float> add_harmonics(VectorView<float> sums, VectorView<float> power, Index count) {
  require(sums.size() == power.size(), "each frequency needs a sum");
  require(count > 1 && std::has_single_bit(size_t(count)), "the count must be a power of two");
  const int shift = std::countr_zero(size_t(count));
  Vector<float> found = sums;  // These are the even harmonics.
  for (Index k = 1; k < count; k += 2) {
    for (Index j = 0; j < found.size(); ++j) found[j] += power[(j * k + count / 2) >> shift];
  }
  return found;
}

std::vector<double> highest_peaks(VectorView<float> power, double step, double lowest,
                                  double highest, Index count) {
  require(step > 0 && lowest >= 0 && lowest <= highest && count > 0, "the band is empty");
  require(highest / step < static_cast<double>(power.size()), "the power must cover the band");
  const Index first = std::lround(lowest / step), last = static_cast<Index>(highest / step);
  std::vector<std::pair<float, Index>> found;
  float least = -1;  // No lower peak can be among the highest.
  const auto trim = [&] {
    if (std::ssize(found) <= count) return;
    std::nth_element(found.begin(), found.begin() + count, found.end(), std::greater());
    least = found[count].first;
    found.resize(count);
  };
  for (Index k = std::min(first, last); k <= last; ++k) {
    if (!(power[k] > least)) continue;
    if ((k > first && power[k] <= power[k - 1]) || (k < last && power[k] < power[k + 1])) continue;
    found.emplace_back(power[k], k);
    if (std::ssize(found) > 3 * count) trim();
  }
  trim();
  std::sort(found.begin(), found.end(), std::greater());

  std::vector<double> frequencies;
  for (const auto& [peak, k] : found) {
    double shift = 0;
    if (k > first && k < last) {  // The top of the parabola through three entries.
      const double fall_before = peak - power[k - 1], fall_after = peak - power[k + 1];
      shift = (fall_before - fall_after) / (fall_before + fall_after) / 2;
    }
    frequencies.push_back(std::clamp((static_cast<double>(k) + shift) * step, lowest, highest));
  }
  return frequencies;
}

}  // namespace shoal::signals
