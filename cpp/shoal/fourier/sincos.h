// Sine and cosine together, a vector at a time.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "shoal/simd.h"

namespace shoal::fourier {

template <class T>
struct SinCosConstants;

// Pi is split so that its parts' products with a whole number up to kLimit / pi lose nothing. The
// polynomials, highest power first, are fits on [-pi/2, pi/2] and a little beyond.
template <>
struct SinCosConstants<float> {
  static constexpr float kLimit = 0x1p13f;
  static constexpr float kRounder = 0x1.8p23f;
  static constexpr std::array kPi{0x1.92p+1f, 0x1.fb4p-11f, 0x1.4442d2p-23f};
  static constexpr std::array kSin{2.59853674e-06f, -1.98059299e-04f, 8.33300783e-03f,
                                   -1.66666567e-01f};
  static constexpr std::array kCos{2.31787718e-05f, -1.38552770e-03f, 4.16639094e-02f,
                                   -4.99999296e-01f};
};

template <>
struct SinCosConstants<double> {
  static constexpr double kLimit = 0x1p21;
  static constexpr double kRounder = 0x1.8p52;
  static constexpr std::array kPi{0x1.921fb544p+1, 0x1.0b4611a6p-33, 0x1.3198a2e037073p-68};
  static constexpr std::array kSin{2.730653899262356e-15, -7.643906551559786e-13,
                                   1.605897530586446e-10, -2.5052107585891395e-08,
                                   2.755731921891776e-06, -1.984126984125406e-04,
                                   8.333333333333314e-03, -1.6666666666666666e-01};
  static constexpr std::array kCos{
      4.626177776592342e-14, -1.1464569126206608e-11, 2.087662706605056e-09, -2.755731770839356e-07,
      2.480158729198116e-05, -1.3888888888858978e-03, 4.166666666666631e-02, -0.5};
};

template <class T>
struct SinCos {
  simd::Vec<T> sin, cos;
};

// Within about two roundings of the true values, for |z| <= SinCosConstants<T>::kLimit.
template <class T>
SHOAL_INLINE SinCos<T> fast_sincos(simd::Vec<T> z) {
  using Constants = SinCosConstants<T>;
  using simd::as;
  using Bits = simd::Bits<T>;
  // z = k pi + r. Adding kRounder rounds k into the lowest bits, and k's parity is both signs.
  const auto shifted = z * std::numbers::inv_pi_v<T> + Constants::kRounder;
  const auto k = shifted - Constants::kRounder;
  const auto sign = as<Bits>(shifted) << (8 * sizeof(T) - 1);
  SHOAL_UNROLL
  for (const T part : Constants::kPi) z -= k * part;

  const auto square = z * z;
  auto sin = simd::broadcast(Constants::kSin[0]), cos = simd::broadcast(Constants::kCos[0]);
  SHOAL_UNROLL
  for (size_t i = 1; i < Constants::kSin.size(); ++i) {
    sin = sin * square + Constants::kSin[i];
    cos = cos * square + Constants::kCos[i];
  }
  return {as<T>(as<Bits>(sin * (square * z) + z) ^ sign), as<T>(as<Bits>(cos * square + 1) ^ sign)};
}

// For any z.
template <class T>
SinCos<T> slow_sincos(simd::Vec<T> z) {
  SinCos<T> result{};
  for (int i = 0; i < simd::kLanes<T>; ++i) {
    result.sin[i] = std::sin(z[i]);
    result.cos[i] = std::cos(z[i]);
  }
  return result;
}

}  // namespace shoal::fourier
