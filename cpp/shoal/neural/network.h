// The layout of one of the ensemble's small networks of cosines, in float32.
//
// Each of its slots reads one position, as in additive/layout.h, and interpolates kSlotWidth inputs
// from a table. The slots of numbers come first, and all have the same count of nodes. Each input
// is multiplied by a gain. Layers of cosines follow, and then linear outputs.
//
// A network's weights are one vector, with these parts in turn:
//   curves  nodes by curve_width: the numbers' slots, side by side
//   levels  for each category's slot, its nodes by kSlotWidth; then padding
//   gains   input_width
//   layers  for each, a matrix of its inputs by its outputs, and then a row of biases
// Every width is padded to a multiple of kPadding, whatever the instruction set.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::neural {

inline constexpr Index kSlotWidth = 4, kPadding = 16;

struct Slot {
  Index offset, stride, n_nodes;  // Node k starts at offset + k * stride.
};

struct Layer {
  Index offset, height, width;

  Index biases() const { return offset + height * width; }
};

struct Shape {
  // `n_levels` has the count of nodes in each category's slot, and `widths` each layer's cosines.
  Shape(Index n_curves, Index curve_nodes, VectorView<int64_t> n_levels, VectorView<int64_t> widths,
        Index output_count)
      : n_nodes(curve_nodes),
        curve_width(round_up(n_curves * kSlotWidth, kPadding)),
        n_outputs(output_count) {
    require(n_curves >= 0 && n_curves + n_levels.size() > 0, "a network needs a slot");
    require(n_nodes >= 2 && (n_levels.array() >= 2).all(), "a slot needs two nodes");
    require(n_outputs > 0, "a network needs an output");
    for (Index k = 0; k < n_curves; ++k) slots.push_back({k * kSlotWidth, curve_width, n_nodes});
    size = n_nodes * curve_width;
    for (const Index count : n_levels) {
      slots.push_back({size, kSlotWidth, count});
      size += count * kSlotWidth;
    }
    gains = round_up(size, kPadding);
    Index height = input_width = round_up(n_slots() * kSlotWidth, kPadding);
    size = gains + input_width;
    for (Index k = 0; k <= widths.size(); ++k) {
      const Index width = k < widths.size() ? widths[k] : round_up(n_outputs, kPadding);
      require(width > 0 && width % kPadding == 0, "a layer's width must be a multiple of 16");
      layers.push_back({size, height, width});
      size += (height + 1) * width;
      height = width;
    }
  }

  Index n_slots() const { return static_cast<Index>(slots.size()); }
  Index n_layers() const { return static_cast<Index>(layers.size()); }

  // About how many cycles one row takes, going forward.
  double cycles() const { return static_cast<double>(size - gains) / 8; }

  Index n_nodes, curve_width, n_outputs;
  Index gains, input_width, size;  // `gains` is where they start.
  std::vector<Slot> slots;
  std::vector<Layer> layers;  // The last gives the outputs.
};

}  // namespace shoal::neural
