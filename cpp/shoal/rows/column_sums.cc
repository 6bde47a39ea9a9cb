#include "shoal/rows/column_sums.h"

#include <algorithm>

namespace shoal::rows {

Matrix<double> column_sums(MatrixView<float> x, const Execution& execution) {
  require(x.rows() > 0, "x must have a row");
  const Index n = x.cols();
  Matrix<double> sums = Matrix<double>::Zero(5, n);
  sums.row(0) = sums.row(1) = x.row(0).cast<double>();
  const Vector<double> origin = sums.row(0);
  Matrix<float> ends = x.row(0).replicate(2, 1);
  for (Index first = 0; first < x.rows(); first += 4) {
    // Four rows at a time, so that the totals are read and written a quarter as often.
    const float* rows[4];
    for (Index k = 0; k < 4; ++k) rows[k] = x.row(first + k < x.rows() ? first + k : 0).data();
    float *low = &ends(0, 0), *high = &ends(1, 0);
    double *count = &sums(2, 0), *sum = &sums(3, 0), *squares = &sums(4, 0);
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (Index j = 0; j < n; ++j) {
      const float a = rows[0][j], b = rows[1][j], c = rows[2][j], d = rows[3][j];
      low[j] = std::min(low[j], std::min(std::min(a, b), std::min(c, d)));
      high[j] = std::max(high[j], std::max(std::max(a, b), std::max(c, d)));
      count[j] += (a != 0) + (b != 0) + (c != 0) + (d != 0);
      const double p = a - origin[j], q = b - origin[j], r = c - origin[j], s = d - origin[j];
      sum[j] += p + q + r + s;
      squares[j] += p * p + q * q + r * r + s * s;
    }
    if (first % 1024 == 0) execution.poll_if_due();
  }
  sums.topRows(2) = ends.cast<double>();
  // The first row stood in for those past the end. It adds to the count alone.
  sums.row(2) -= (round_up(x.rows(), 4) - x.rows()) *
                 (origin.array() != 0).cast<double>().matrix().transpose();
  return sums;
}

}  // namespace shoal::rows
