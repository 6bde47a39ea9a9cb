// The quadratic model of the penalised pseudo-likelihood, and its minimum.
#pragma once

#include <vector>

#include "shoal/mrf/mixed/conditionals.h"

namespace shoal::mrf::mixed {

// l2 / 2 times each coupling's square, and for each pair of nodes, l1 times the norm of their
// block of couplings, times the root of its size (the group lasso). A continuous node's couplings
// cannot run away, and get next to none of l2.
struct Penalty {
  double l2 = 0, l1 = 0;
  Matrix<bool> support;  // the pairs of nodes whose couplings may move; empty for all
};

// The nodes' Hessians, with the thresholds eliminated from each.
class Curvature {
 public:
  Curvature() = default;
  // Takes an `Expansion`'s curvature. Levels that the model does not take are left out.
  Curvature(const Layout& layout, const Model& model, Vector<double> hessians);

  bool suits(const Model& model) const;

 private:
  friend class Quadratic;

  struct Node {
    Index start, size, n_thresholds;
    std::vector<Index> moving;  // thresholds
  };
  const double* row(Index node, Index own) const {
    return &hessians_[nodes_[node].start + own * nodes_[node].size];
  }

  std::vector<Node> nodes_;
  Vector<double> hessians_;
  Matrix<bool> is_taken_;
};

class Quadratic {
 public:
  // It keeps references to all but the model. A column with one level keeps its couplings.
  Quadratic(const Layout& layout, const Model& model, const Penalty& penalty,
            const Curvature& curvature, const Execution& execution);

  double penalty_at(const Model& model) const;

  // From conjugate gradients, or under an L1 penalty from block coordinate descent, to about `tol`.
  Model step(const Model& at, Model gradient, double tol) const;

  // For each pair of nodes, roughly what its edge takes, or would take, off the loss: half of its
  // Wald or score statistic.
  Matrix<double> edge_gains(const Model& at, const Model& gradient) const;

 private:
  // One coupling, of statistic a of node i with statistic b of column j.
  struct Entry {
    Index i, j, a, b;
    double l2;
  };
  struct Block {
    Index first, size;  // among the entries
    double l1;
  };

  const double* pull(Index node, Index own, Index other) const;
  double curvature(const Entry& first, const Entry& second) const;
  Matrix<double> curvature(const Block& block) const;
  void move(const Entry& entry, double change, Matrix<double>& gradient) const;
  Vector<double> descend(const Vector<double>& start, Matrix<double> gradient, double tol) const;
  Vector<double> conjugate_gradients(const Vector<double>& start,
                                     const Matrix<double>& gradient) const;

  const Layout& layout_;
  const Penalty& penalty_;
  const Curvature& curvature_;
  const Execution& execution_;
  Index q_;  // statistics
  std::vector<Entry> entries_;
  std::vector<Block> blocks_;
};

}  // namespace shoal::mrf::mixed
