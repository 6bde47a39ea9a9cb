// Everything in the network after the product of the frequencies with the inputs, for one block.
#pragma once

#include "shoal/fourier/network.h"
#include "shoal/simd.h"

namespace shoal::fourier {

// One thread's scratch memory. `z` is cosines by kBlockRows, without the phases.
template <class T>
class Head {
 public:
  // `parameters` points at those that follow the frequencies, and must outlive this object.
  Head(const Shape& shape, const T* parameters);

  // Returns the outputs, and leaves the sines in `z`.
  Block<T>& forward(T* z);

  // Follows `forward`, once the outputs have been replaced by the loss's gradient. Replaces the
  // sines by the gradient with respect to `z`, and adds to the gradient of the head's parameters.
  void backward(T* z);

  // Writes the gradient gathered since the last call, in the parameters' order.
  void take_gradient(T* gradient);

 private:
  Shape shape_;
  HeadParameters<const T> parameters_;
  Block<T> hidden_, outputs_;
  simd::Buffer<T> cosines_;
  // Each gradient is kept as one vector, whose lanes are added up in take_gradient.
  simd::Buffer<simd::Vec<T>> sums_;
};

}  // namespace shoal::fourier
