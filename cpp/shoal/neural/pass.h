// A network's outputs and their gradient, for one tile of rows. Activations stay in the cache.
#pragma once

#include <span>

#include "shoal/neural/network.h"
#include "shoal/simd.h"

namespace shoal::neural {

inline constexpr Index kTileRows = 64;

// Cosine j of layer k and of the tile's row r is dropped if mix(seed + (k * kTileRows + r) * width
// + j) is under share * 2^32. The others are scaled up to keep the mean.
struct Dropout {
  float share = 0;
  uint32_t seed = 0;
};

// Wellons's 32-bit hash, for one number or for a vector of them.
template <class Word>
SHOAL_INLINE Word mix(Word x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

class Pass {
 public:
  // The shape must outlive this.
  explicit Pass(const Shape& shape);

  // The weights must stay as they are until the next call. Only `backward` needs `for_gradient`.
  void use(const float* weights, bool for_gradient);

  // For up to kTileRows of the rows of `positions`, which has a column for each slot. A position
  // outside its slot counts as the nearest end.
  void forward(MatrixView<float> positions, std::span<const int64_t> rows, Dropout dropout);

  // A row's outputs. The caller replaces them by the loss's slopes before it calls `backward`.
  float* outputs(Index row) { return &values_.back()[row * shape_.layers.back().width]; }

  // Adds to a gradient that is laid out as the weights are.
  void backward(float* gradient);

 private:
  void place(const float* positions, int32_t* starts, float* fractions) const;
  void look_up(MatrixView<float> positions, std::span<const int64_t> rows);
  void activate(Index layer, Dropout dropout);
  void spread(float* gradient);

  const Shape& shape_;
  const float* weights_ = nullptr;
  bool for_gradient_ = false;
  Index n_rows_ = 0;
  // Each slot's numbers, side by side so that a row's slots can go across the lanes.
  std::vector<int32_t> offsets_, strides_, last_cells_;
  // For each row and slot: where its lower node is among the weights, and how far past that it is.
  std::vector<int32_t> starts_;
  std::vector<float> fractions_;
  simd::Buffer<float> looked_up_;
  // Entry k is layer k's inputs, which `backward` replaces by the loss's slopes along them. The
  // last is the outputs.
  std::vector<simd::Buffer<float>> values_;
  std::vector<simd::Buffer<float>> slopes_;      // of each layer's cosines
  std::vector<simd::Buffer<float>> transposed_;  // each layer's matrix
};

}  // namespace shoal::neural
