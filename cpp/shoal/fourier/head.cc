#include "shoal/fourier/head.h"

#include "shoal/fourier/sincos.h"

namespace shoal::fourier {
namespace {

using simd::load;
using simd::store;
using simd::Vec;

// Whether all of a block's row is within the range of fast_sincos, once the phase is added.
template <class T>
SHOAL_INLINE bool is_small(const T* z, T phase) {
  Vec<T> squares{};
  SHOAL_UNROLL
  for (Index r = 0; r < kBlockRows; r += simd::kLanes<T>) squares += load(z + r) * load(z + r);
  constexpr T kHalf = SinCosConstants<T>::kLimit / 2;
  return !simd::bitmask(simd::as<int32_t>(squares > kHalf * kHalf)) && std::abs(phase) < kHalf;
}

template <class T, class Function>
SHOAL_INLINE void add_element(Function sincos, T phase, T amplitude, T* z, T* cosines, T* hidden) {
#pragma GCC unroll 4
  for (Index r = 0; r < kBlockRows; r += simd::kLanes<T>) {
    const auto [sin, cos] = sincos(load(z + r) + phase);
    store(z + r, sin);
    store(cosines + r, cos);
    store(hidden + r, load(hidden + r) + amplitude * cos);
  }
}

}  // namespace

template <class T>
Head<T>::Head(const Shape& shape, const T* parameters)
    : shape_(shape),
      parameters_(shape, parameters),
      hidden_(shape.n_units, kBlockRows),
      outputs_(shape.n_outputs, kBlockRows),
      cosines_(shape.n_cosines() * kBlockRows),
      sums_(shape.n_head_parameters()) {}

template <class T>
Block<T>& Head<T>::forward(T* z) {
  hidden_.setZero();
  T* cosines = cosines_.data();
  for (Index u = 0, e = 0; u < shape_.n_units; ++u) {
    T* hidden = hidden_.row(u).data();
    for (Index k = 0; k < shape_.n_elements; ++k, ++e, z += kBlockRows, cosines += kBlockRows) {
      const T phase = parameters_.phases[e], amplitude = parameters_.amplitudes[e];
      if (is_small(z, phase)) [[likely]] {
        add_element([](Vec<T> x) { return fast_sincos<T>(x); }, phase, amplitude, z, cosines,
                    hidden);
      } else {
        add_element(slow_sincos<T>, phase, amplitude, z, cosines, hidden);
      }
    }
  }
  for (Index c = 0; c < shape_.n_outputs; ++c) {
    Eigen::RowVector<T, kBlockRows> output;
    output.setConstant(parameters_.output_biases[c]);
    for (Index u = 0; u < shape_.n_units; ++u) {
      output += parameters_.output_weights(u, c) * hidden_.row(u);
    }
    outputs_.row(c) = output;
  }
  return outputs_;
}

template <class T>
void Head<T>::backward(T* z) {
  constexpr int kLanes = simd::kLanes<T>, kVectors = kBlockRows / kLanes;
  const Index n_elements = shape_.n_elements, n_outputs = shape_.n_outputs;
  Vec<T>* phase_sum = sums_.data();
  Vec<T>* amplitude_sum = phase_sum + shape_.n_cosines();
  Vec<T>* weight_sum = amplitude_sum + shape_.n_cosines();
  const T* cosines = cosines_.data();
  const T* amplitudes = parameters_.amplitudes.data();

  for (Index u = 0; u < shape_.n_units; ++u) {
    Vec<T> d_hidden[kVectors] = {};
    const T* hidden = hidden_.row(u).data();
    for (Index c = 0; c < n_outputs; ++c) {
      const T* d_output = outputs_.row(c).data();
      const T weight = parameters_.output_weights(u, c);
      Vec<T> sum{};
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        d_hidden[v] += weight * load(d_output + v * kLanes);
        sum += load(hidden + v * kLanes) * load(d_output + v * kLanes);
      }
      *weight_sum++ += sum;
    }
    for (Index k = 0; k < n_elements; ++k, z += kBlockRows, cosines += kBlockRows) {
      const T slope = -*amplitudes++;
      Vec<T> d_phase{}, d_amplitude{};
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> d_z = slope * d_hidden[v] * load(z + v * kLanes);
        store(z + v * kLanes, d_z);
        d_phase += d_z;
        d_amplitude += d_hidden[v] * load(cosines + v * kLanes);
      }
      *phase_sum++ += d_phase;
      *amplitude_sum++ += d_amplitude;
    }
  }
  for (Index c = 0; c < n_outputs; ++c) {
    for (int v = 0; v < kVectors; ++v) weight_sum[c] += load(&outputs_(c, v * kLanes));
  }
}

template <class T>
void Head<T>::take_gradient(T* gradient) {
  for (Vec<T>& sum : sums_) {
    Eigen::Array<T, 1, simd::kLanes<T>> lanes;
    store(lanes.data(), sum);
    *gradient++ += lanes.sum();
    sum = Vec<T>{};
  }
}

// Minus the gradient of mix . outputs with respect to one hidden unit.
template <class T>
typename Head<T>::Row Head<T>::pull(const Block<T>& mix, Index unit) const {
  Row sum = Row::Zero();
  for (Index c = 0; c < shape_.n_outputs; ++c) {
    sum -= parameters_.output_weights(unit, c) * mix.row(c).array();
  }
  return sum;
}

template <class T>
void Head<T>::find_slopes(const Block<T>& mix, const Block<T>& sines, Block<T>& slopes) const {
  for (Index u = 0, e = 0; u < shape_.n_units; ++u) {
    const Row along = pull(mix, u);
    for (Index k = 0; k < shape_.n_elements; ++k, ++e) {
      slopes.row(e) = parameters_.amplitudes[e] * along * sines.row(e).array();
    }
  }
}

template <class T>
Block<T>& Head<T>::backward_slopes(const Block<T>& mix, const Block<T>& sines, Block<T>& d_slopes,
                                   T* gradient) {
  HeadParameters<T> sums(shape_, gradient);
  outputs_.setZero();
  for (Index u = 0, e = 0; u < shape_.n_units; ++u) {
    const Row along = pull(mix, u);
    Row d_along = Row::Zero();
    for (Index k = 0; k < shape_.n_elements; ++k, ++e) {
      const T amplitude = parameters_.amplitudes[e];
      auto d = d_slopes.row(e).array();
      d_along += amplitude * d * sines.row(e).array();
      sums.amplitudes[e] += (d * along * sines.row(e).array()).sum();
      d *= amplitude * along * Row::Map(&cosines_[e * kBlockRows]);
      sums.phases[e] += d.sum();
    }
    for (Index c = 0; c < shape_.n_outputs; ++c) {
      sums.output_weights(u, c) -= (d_along * mix.row(c).array()).sum();
      outputs_.row(c).array() -= parameters_.output_weights(u, c) * d_along;
    }
  }
  return outputs_;
}

template class Head<float>;
template class Head<double>;

}  // namespace shoal::fourier
