#include "shoal/fourier/targets.h"

namespace shoal::fourier {
namespace {

// In double, because a deviance is a small difference of large terms.
template <class T>
double differentiate_pointwise(const Targets<T>& targets, Index first, Index count,
                               Block<T>& outputs) {
  double total = 0;
  for (Index r = 0; r < count; ++r) {
    const double weight = targets.weights.size() ? targets.weights[first + r] : 1;
    for (Index c = 0; c < outputs.rows(); ++c) {
      LossTerm term{0, 0};  // A row without weight must not add 0 times infinity.
      if (weight != 0) term = targets.loss.at(c, outputs(c, r), targets.values(first + r, c));
      total += weight * term.value;
      outputs(c, r) = static_cast<T>(weight * term.slope);
    }
  }
  outputs.rightCols(kBlockRows - count).setZero();
  return total;
}

}  // namespace

template <class T>
void Targets<T>::check(Index n_rows, Index n_outputs) const {
  require(loss.scales.size() == 0 || loss.scales.size() == n_outputs,
          "the loss must have one scale for each output");
  if (values.rows() == 0) {
    require(loss.kind != Loss::Kind::kPointwise, "this loss takes values, and not labels");
    require(labels.size() == n_rows, "labels must have one entry for each row");
    require((labels.array() >= 0 && labels.array() < n_outputs).all(),
            "labels must lie in [0, n_outputs)");
  } else {
    require(loss.kind != Loss::Kind::kCrossEntropy && labels.size() == 0,
            "values cannot go with labels or with the cross-entropy");
    require(values.rows() == n_rows && values.cols() == n_outputs,
            "values must be rows by outputs");
  }
  require(weights.size() == 0 || weights.size() == n_rows,
          "weights must have one entry for each row");
}

template <class T>
double Targets<T>::differentiate(Index first, Index count, Block<T>& outputs) const {
  if (loss.kind == Loss::Kind::kPointwise) {
    return differentiate_pointwise(*this, first, count, outputs);
  }
  using Row = Eigen::Array<T, 1, kBlockRows>;
  auto o = outputs.array();
  Row losses = Row::Zero(), row_weights = Row::Zero();
  if (weights.size()) {
    row_weights.head(count) = weights.segment(first, count);
  } else {
    row_weights.head(count).setOnes();
  }

  if (loss.kind == Loss::Kind::kCrossEntropy) {
    Row peak = o.row(0), total = Row::Zero();
    for (Index c = 1; c < o.rows(); ++c) peak = peak.max(o.row(c));
    for (Index r = 0; r < count; ++r) losses[r] = peak[r] - o(labels[first + r], r);
    for (Index c = 0; c < o.rows(); ++c) total += o.row(c) = (o.row(c) - peak).exp();
    losses += total.log();
    o.rowwise() *= total.inverse().eval();
  }
  if (values.rows()) {
    outputs.leftCols(count) -= values.middleRows(first, count).transpose();
  } else {
    for (Index r = 0; r < count; ++r) o(labels[first + r], r) -= 1;
  }
  if (loss.kind == Loss::Kind::kSquared) {
    for (Index c = 0; c < o.rows(); ++c) losses += T(0.5) * o.row(c).square();
  }

  outputs.rightCols(kBlockRows - count).setZero();
  o.rowwise() *= row_weights;
  return (losses * row_weights).head(count).template cast<double>().sum();
}

template struct Targets<float>;
template struct Targets<double>;

}  // namespace shoal::fourier
