// Trains several networks side by side, and predicts with them. Each thread takes whole networks,
// or whole rows, so no result depends on the thread count.
//
// Shapes that disagree, and row numbers or classes that are out of range, throw
// std::invalid_argument.
#pragma once

#include <variant>

#include "shoal/losses.h"
#include "shoal/neural/label_sets.h"
#include "shoal/neural/network.h"
#include "shoal/parallel.h"

namespace shoal::neural {

// `weights` has a row for each network. The result is rows by the networks' outputs, side by side.
Matrix<float> predict(const Shape& shape, MatrixView<float> weights, MatrixView<float> positions,
                      const Execution& execution);

struct Examples {
  MatrixView<float> positions;  // rows by slots
  // Numbers or classes, where two classes have one output, their log odds. Label sets have several
  // targets for each row, end to end.
  VectorView<float> targets;
  VectorView<float> weights;  // of the rows' losses
  VectorView<float> offsets;  // added to each row's first output; not for label sets
  std::variant<const Loss*, const LabelSets*> loss;
};

// What stays the same throughout training.
//
// A network's parameters are laid out as its weights are, except that its curves are given by their
// amplitudes: curves = base + waves * amplitudes.
struct Recipe {
  Matrix<float> waves;   // nodes by waves
  Matrix<float> base;    // nodes by curve_width
  Vector<float> speeds;  // for each parameter, a factor on the rate
  Vector<float> decays;  // for each parameter, its share that a step with a rate of 1 takes away
  Index batch_size;
  float momentum, square_decay, average_decay, dropout;
  float smoothing;  // the part of each class label that is shared evenly among all the classes
};

// A run of steps of Loshchilov and Hutter's AdamW.
struct Steps {
  MatrixView<int64_t> rows;    // for each network, its batches end to end
  VectorView<float> rates;     // for each step, with Adam's corrections for starting from zero
  VectorView<uint32_t> seeds;  // for each network, of its dropout
};

// Each network has this many consecutive rows in the state.
enum StateRow { kParameters, kMeans, kSquares, kAverage, kStateRows };

void train(const Shape& shape, const Recipe& recipe, const Examples& examples, const Steps& steps,
           Eigen::Ref<Matrix<float>> state, const Execution& execution);

}  // namespace shoal::neural
