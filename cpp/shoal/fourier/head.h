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

  // Adds the gradient gathered since the last call, in the parameters' order.
  void take_gradient(T* gradient);

  // Follows `forward`. Writes the gradient of mix . outputs with respect to `z`.
  void find_slopes(const Block<T>& mix, const Block<T>& sines, Block<T>& slopes) const;

  // Differentiates `find_slopes`. Replaces the slopes' gradient by that of `z`, adds to that of the
  // parameters, and returns that of `mix`, in the outputs' place.
  Block<T>& backward_slopes(const Block<T>& mix, const Block<T>& sines, Block<T>& d_slopes,
                            T* gradient);

 private:
  using Row = Eigen::Array<T, 1, kBlockRows>;

  Row pull(const Block<T>& mix, Index unit) const;

  Shape shape_;
  HeadParameters<const T> parameters_;
  Block<T> hidden_, outputs_;
  simd::Buffer<T> cosines_;
  // Each gradient is kept as one vector, whose lanes are added up in take_gradient.
  simd::Buffer<simd::Vec<T>> sums_;
};

}  // namespace shoal::fourier
