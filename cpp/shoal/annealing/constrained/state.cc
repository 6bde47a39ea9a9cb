#include "shoal/annealing/constrained/state.h"

#include <utility>

namespace shoal::annealing::constrained {

void State::set(VectorView<double> values) {
  const Index n = problem_.n_variables();
  require(values.size() == n, "a state needs a value for each variable");
  for (Index v = 0; v < n; ++v) {
    require(values[v] >= problem_.lower[v] && values[v] <= problem_.upper[v],
            "a state must be within the bounds");
  }
  values_ = values;
  on_.resize(problem_.n_slots);
  for (const Problem::Group& group : problem_.by_group) {
    int32_t n_on = 0;
    for (int32_t v = group.first; v < group.first + group.size; ++v) {
      if (values[v] != 0 && n_on++ < group.n_slots) on_[group.first_slot + n_on - 1] = v;
    }
    require(n_on == group.n_slots, "a state must keep the groups");
  }
  touched_.resize(problem_.n_rows() + 1);
  has_changed_.assign(n, false);
  changed_.clear();
  refresh();
}

void State::refresh() {
  const Vector<double> values = std::exchange(values_, Vector<double>::Zero(values_.size()));
  fields_ = problem_.objective.linear;
  slopes_ = rows_.by_variable.values;
  blockers_.setZero(values.size());
  by_row_.assign(problem_.n_rows(), {0, 0, 0, -1, false});
  broken_.clear();
  objective_ = soft_cost_ = 0;
  n_conflicts_ = 0;
  for (int32_t v = 0; v < values.size(); ++v) {
    if (values[v] != 0) change(v, values[v]);
  }
  n_touched_ = 0;
  for (int32_t row = 0; row < problem_.n_rows(); ++row) settle(row);
}

Index State::work_to_refresh() const {
  return problem_.n_variables() + slopes_.size() + rows_.products.values.size() +
         problem_.objective.couplings.values.size() + problem_.conflicts.values.size();
}

double State::violation_at(Index row, double activity) const {
  const double excess = std::max(rows_.lows[row] - activity, activity - rows_.highs[row]);
  return excess > rows_.tolerances[row] ? excess : 0;
}

double State::soft_cost_of(Index row, double violation) const {
  return rows_.costs[row] * violation * (rows_.powers[row] == 2 ? violation : 1);
}

double State::penalty(const Weights& weights) const {
  double sum = weights.each[0] * n_conflicts_;
  for (const int32_t row : broken_) {
    sum += weights.each[1 + row] * rows_.costs[row] * by_row_[row].violation;
  }
  return weights.shared * sum + soft_cost_;
}

void State::touch(int32_t row, double change) {
  Row& own = by_row_[row];
  touched_[n_touched_] = row;
  n_touched_ += !std::exchange(own.is_touched, true);
  own.pending += change;
}

Effect State::effect_of(const Move& move, const Weights& weights) {
  Effect effect;
  const Sparse &columns = rows_.by_variable, &products = rows_.products;
  for (int k = 0; k < move.size; ++k) {
    const int32_t v = move.variables[k];
    const double step = move.changes[k];
    if (problem_.conflicts.values.size()) {
      double n_more = blockers_[v];
      for (int l = 0; l < k; ++l) {
        // A variable that goes on or off is in conflict with one that is on only if it is blocked.
        const int32_t w = move.variables[l];
        if ((move.changes[l] > 0 || blockers_[v]) && (step > 0 || blockers_[w])) {
          n_more += move.changes[l] * problem_.conflicts.at(v, w);
        }
      }
      effect.n_broken += Index(step * n_more);
    }
    for (Index p = columns.begin(v), end = columns.end(v); p < end; ++p) {
      touch(columns.columns[p], step * slopes_[p]);
    }
    for (int l = 0; l <= k && products.values.size(); ++l) {
      const int32_t w = move.variables[l];
      for (Index p = products.find(v, w); p < products.end(v) && products.columns[p] == w; ++p) {
        touch(rows_.product_rows[p], step * move.changes[l] * products.values[p]);
      }
    }
  }
  effect.penalty = weights.each[0] * effect.n_broken;
  for (Index k = 0; k < n_touched_; ++k) {
    const int32_t row = touched_[k];
    Row& own = by_row_[row];
    const double violation = violation_at(row, own.activity + std::exchange(own.pending, 0));
    own.is_touched = false;
    if (rows_.powers[row]) {
      effect.soft_cost += soft_cost_of(row, violation) - soft_cost_of(row, own.violation);
    } else {
      effect.penalty += weights.each[1 + row] * rows_.costs[row] * (violation - own.violation);
      effect.n_broken += (violation > 0) - (own.violation > 0);
    }
  }
  n_touched_ = 0;
  effect.penalty *= weights.shared;
  return effect;
}

void State::apply(const Move& move) {
  for (int k = 0; k < move.size; ++k) {
    const int32_t v = move.variables[k];
    change(v, move.changes[k]);
    if (move.slots[k / 2] >= 0 && move.changes[k] > 0) on_[move.slots[k / 2]] = v;
    if (!has_changed_[v]) changed_.push_back(v);
    has_changed_[v] = true;
  }
  for (Index k = 0; k < n_touched_; ++k) settle(touched_[k]);
  n_touched_ = 0;
}

// It leaves the rows that it touches to be settled.
void State::change(int32_t v, double step) {
  const double square = problem_.objective.squares[v];
  values_[v] += step;
  objective_ += step * (fields_[v] + step * square);
  fields_[v] += 2 * step * square;
  const Sparse &couplings = problem_.objective.couplings, &conflicts = problem_.conflicts;
  for (Index p = couplings.begin(v), end = couplings.end(v); p < end; ++p) {
    fields_[couplings.columns[p]] += step * couplings.values[p];
  }
  n_conflicts_ += Index(step) * blockers_[v];
  for (Index p = conflicts.begin(v), end = conflicts.end(v); p < end; ++p) {
    blockers_[conflicts.columns[p]] += int32_t(step);
  }
  const Sparse &columns = rows_.by_variable, &products = rows_.products;
  for (Index p = columns.begin(v), end = columns.end(v); p < end; ++p) {
    touch(columns.columns[p], step * slopes_[p]);
  }
  for (Index p = products.begin(v), end = products.end(v); p < end; ++p) {
    const bool is_square = products.columns[p] == v;
    if (is_square) touch(rows_.product_rows[p], step * step * products.values[p]);
    slopes_[rows_.product_entries[p]] += (is_square ? 2 : 1) * step * products.values[p];
  }
}

void State::settle(int32_t row) {
  Row& own = by_row_[row];
  own.activity += std::exchange(own.pending, 0);
  own.is_touched = false;
  const double before = std::exchange(own.violation, violation_at(row, own.activity));
  if (rows_.powers[row]) {
    soft_cost_ += soft_cost_of(row, own.violation) - soft_cost_of(row, before);
  } else if (own.violation > 0 && own.place < 0) {
    own.place = int32_t(broken_.size());
    broken_.push_back(row);
  } else if (own.violation == 0 && own.place >= 0) {
    broken_[own.place] = broken_.back();
    by_row_[broken_.back()].place = own.place;
    broken_.pop_back();
    own.place = -1;
  }
}

void State::copy_changes(Vector<double>& copy) {
  for (const int32_t v : changed_) copy[v] = values_[v];
  forget_changes();
}

void State::forget_changes() {
  for (const int32_t v : changed_) has_changed_[v] = false;
  changed_.clear();
}

}  // namespace shoal::annealing::constrained
