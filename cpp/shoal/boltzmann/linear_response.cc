#include "shoal/boltzmann/linear_response.h"

#include <Eigen/Cholesky>
#include <algorithm>

namespace shoal::boltzmann {
namespace {

// Large matrices are factored and inverted in panels, so that the work can be interrupted.
constexpr Index kPanel = 64;
// The scaled matrix has a diagonal near 1. Below this pivot its inverse is mostly the error of m.
constexpr double kSmallestPivot = 1e-8;
constexpr double kProbabilitySlack = 1e-9;

// Overwrites the lower triangle with its Cholesky factor. Returns false if there is none.
bool factor(Eigen::MatrixXd& a, Worker& worker) {
  for (Index k = 0; k < a.rows(); k += kPanel) {
    const Index width = std::min(kPanel, a.rows() - k), rest = a.rows() - k - width;
    Eigen::Ref<Eigen::MatrixXd> corner = a.block(k, k, width, width);
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> llt(corner);
    if (llt.info() != Eigen::Success) return false;
    if (!(corner.diagonal().array().square() > kSmallestPivot).all()) return false;
    if (rest == 0) break;
    auto panel = a.block(k + width, k, rest, width);
    llt.matrixU().solveInPlace<Eigen::OnTheRight>(panel);
    a.bottomRightCorner(rest, rest).selfadjointView<Eigen::Lower>().rankUpdate(panel, -1);
    worker.checkpoint(1.0 * rest * rest * width);
  }
  return true;
}

}  // namespace

Status add_response(const Matrix<double>& couplings, VectorView<double> m, bool tap,
                    Eigen::Ref<Matrix<double>> pairs, Worker& worker) {
  const Index n = m.size();
  const Eigen::VectorXd v = m.array() * (1 - m.array());
  const Eigen::VectorXd d = v.cwiseSqrt();

  // With D = diag(d), C = D A^-1 D. Unlike C^-1, A stays finite when a unit saturates.
  Eigen::MatrixXd a = -(d.asDiagonal() * couplings.transpose() * d.asDiagonal());
  a.diagonal().setOnes();
  if (tap) {
    const Eigen::VectorXd skew = d.array() * (1 - 2 * m.array());
    a -= 0.5 * skew.asDiagonal() * couplings.transpose().cwiseAbs2() * skew.asDiagonal();
    for (Index i = 0; i < n; ++i) a(i, i) += v[i] * couplings.row(i).cwiseAbs2().dot(v);
  }
  if (!factor(a, worker)) return Status::kSingular;

  bool possible = true;
  for (Index k = 0; k < n; k += kPanel) {
    // Rows from k down, in these columns of the inverse, depend on the trailing factor alone.
    const Index width = std::min(kPanel, n - k), rest = n - k;
    Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(rest, width);
    const auto trailing = a.bottomRightCorner(rest, rest);
    trailing.triangularView<Eigen::Lower>().solveInPlace(inverse);
    trailing.transpose().triangularView<Eigen::Upper>().solveInPlace(inverse);
    for (Index i = k; i < n; ++i) {
      for (Index j = k; j < std::min(i, k + width); ++j) {
        const double both = pairs(i, j) += d[i] * inverse(i - k, j - k) * d[j];
        possible &= both >= std::max(0.0, m[i] + m[j] - 1) - kProbabilitySlack &&
                    both <= std::min(m[i], m[j]) + kProbabilitySlack;
      }
    }
    worker.checkpoint(1.0 * rest * rest * width);
  }
  return possible ? Status::kConverged : Status::kImpossible;
}

}  // namespace shoal::boltzmann
