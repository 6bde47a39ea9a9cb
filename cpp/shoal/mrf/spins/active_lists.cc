#include "shoal/mrf/spins/active_lists.h"

#include <algorithm>
#include <numeric>

namespace shoal::mrf {

ActiveLists::ActiveLists(MatrixView<int8_t> rows)
    : n_units_(rows.cols()), starts_{0}, order_(rows.rows()) {
  std::vector<Index> lengths(rows.rows());
  for (Index r = 0; r < rows.rows(); ++r) {
    const int8_t* row = rows.row(r).data();
    lengths[r] = std::count_if(row, row + n_units_, [](int8_t value) { return value > 0; });
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](Index r) { return lengths[r]; });
  units_.resize(std::accumulate(lengths.begin(), lengths.end(), Index{1}));
  for (const Index r : order_) {
    const int8_t* row = rows.row(r).data();
    Index end = starts_.back();
    for (int32_t i = 0; i < n_units_; ++i) {
      units_[end] = i;
      end += row[i] > 0;
    }
    starts_.push_back(end);
  }
}

Vector<double> ActiveLists::gather(MatrixView<double> table) const {
  require(table.rows() == n_units_ && table.cols() == n_units_, "a table is units by units");
  Vector<double> sums(std::ssize(order_));
  for (size_t place = 0; place < order_.size(); ++place) {
    double sum = 0;
    for (Index a = starts_[place]; a < starts_[place + 1]; ++a) {
      const double* row = table.row(units_[a]).data();
      double own = 0;
      for (Index b = starts_[place]; b <= a; ++b) own += row[units_[b]];
      sum += own;
    }
    sums[order_[place]] = sum;
  }
  return sums;
}

Matrix<double> ActiveLists::scatter(VectorView<double> weights) const {
  require(weights.size() == std::ssize(order_), "each row needs one weight");
  Matrix<double> table = Matrix<double>::Zero(n_units_, n_units_);
  for (size_t place = 0; place < order_.size(); ++place) {
    const double weight = weights[order_[place]];
    for (Index a = starts_[place]; a < starts_[place + 1]; ++a) {
      double* row = table.row(units_[a]).data();
      for (Index b = starts_[place]; b <= a; ++b) row[units_[b]] += weight;
    }
  }
  return table;
}

}  // namespace shoal::mrf
