// The loss of a network whose outputs are the fields of a Boltzmann machine over -1/+1 labels.
//
// The couplings are fixed. The loss has two parts, each an exact conditional probability: that of
// the row's set among some listed sets, if it is one of them, and that of each label given the
// rest.
#pragma once

#include <cmath>

#include "shoal/product.h"
#include "shoal/types.h"

namespace shoal::neural {

class LabelSets {
 public:
  // `sets` is sets by labels, and `offsets` has each one's log weight without the fields.
  // `local_weight` multiplies the second part. Throws std::invalid_argument if the shapes disagree.
  LabelSets(MatrixView<float> sets, VectorView<float> offsets, float local_weight)
      : n_sets_(sets.rows()),
        n_labels_(sets.cols()),
        local_weight_(local_weight),
        by_set_(Matrix<float>::Zero(round_up(n_sets_, kPad), round_up(n_labels_, kPad))),
        offsets_(Eigen::RowVectorXf::Constant(by_set_.rows(), -1e30f)) {
    require(n_sets_ > 0 && offsets.size() == n_sets_, "each listed set needs an offset");
    by_set_.topLeftCorner(n_sets_, n_labels_) = sets;
    by_label_ = by_set_.transpose();
    offsets_.head(n_sets_) = offsets;
  }

  Index n_labels() const { return n_labels_; }

  // A row's targets are its labels, the field that each gets from the others, and then 1 if its set
  // is listed, or else 0.
  Index n_targets() const { return 2 * n_labels_ + 1; }

  // Replaces the fields of some rows by the loss's slopes along them. The rows of `fields` are
  // padded to a multiple of 16, and targets_of(r) points at row r's targets.
  template <class TargetsOf>
  void differentiate(float* fields, Index n_rows, const TargetsOf& targets_of) const {
    const Index width = by_set_.cols();
    Matrix<float> chances = offsets_.replicate(n_rows, 1), means(n_rows, width);
    multiply<float>({fields, width, 1}, by_label_.data(), n_rows, n_labels_, chances.cols(), true,
                    chances.data());
    for (Index r = 0; r < n_rows; ++r) {
      auto row = chances.row(r).array();
      row = (row - row.maxCoeff()).max(-60.0f).exp();
      row /= row.sum();
    }
    multiply<float>({chances.data(), chances.cols(), 1}, by_set_.data(), n_rows, n_sets_, width,
                    false, means.data());
    Eigen::ArrayXf local(n_labels_);  // Being aligned, it is rounded alike for every row.
    for (Index r = 0; r < n_rows; ++r) {
      const float* targets = targets_of(r);
      const auto labels = Eigen::ArrayXf::Map(targets, n_labels_);
      auto own = Eigen::ArrayXf::Map(fields + r * width, n_labels_);
      local = own + Eigen::ArrayXf::Map(targets + n_labels_, n_labels_);
      local = local.tanh();
      own = local_weight_ * (local - labels) +
            targets[2 * n_labels_] * (Eigen::ArrayXf::Map(&means(r, 0), n_labels_) - labels);
    }
  }

 private:
  static constexpr Index kPad = 16;

  Index n_sets_, n_labels_;
  float local_weight_;
  Matrix<float> by_set_, by_label_;
  Eigen::RowVectorXf offsets_;
};

}  // namespace shoal::neural
