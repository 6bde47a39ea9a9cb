// Values of a problem's variables, with the sums that make a move's effect a few look-ups.
#pragma once

#include <vector>

#include "shoal/annealing/constrained/chain.h"
#include "shoal/annealing/constrained/problem.h"

namespace shoal::annealing::constrained {

// It changes some different variables. With a slot, the first goes off and the second takes its
// place, and with two slots, so do the third and the fourth.
struct Move {
  Move undone() const {
    Move back = *this;
    for (int k = 0; k < size; ++k) back.changes[k] = -changes[k];
    return back;
  }

  int size;
  int32_t variables[4];
  double changes[4];
  int32_t slots[2];
};

// A hard row's violation costs `shared` times its weight, times its own cost.
struct Weights {
  const double* each;  // that of all conflicts, and then each row's
  double shared;
};

struct Effect {
  double penalty = 0, soft_cost = 0;
  Index n_broken = 0;
};

class State {
 public:
  explicit State(const Problem& problem) : problem_(problem), rows_(problem.rows) {}

  // Throws std::invalid_argument if they are out of bounds, or break a group.
  void set(VectorView<double> values);
  // Computes all the sums again.
  void refresh();
  Index work_to_refresh() const;

  double value(Index variable) const { return values_[variable]; }
  // As much of this change as the variable's bounds allow.
  double bounded(int32_t v, double change) const {
    return std::clamp(values_[v] + change, problem_.lower[v], problem_.upper[v]) - values_[v];
  }
  int32_t on_in(Index slot) const { return on_[slot]; }
  // The objective includes the soft rows' costs.
  Score score() const { return {std::ssize(broken_) + n_conflicts_, objective_ + soft_cost_}; }
  Index n_conflicts() const { return n_conflicts_; }
  const std::vector<int32_t>& broken_rows() const { return broken_; }  // the hard ones
  // The least change in a row's sum that would bring it within its bounds.
  double lack_of(Index row) const {
    const double activity = by_row_[row].activity;
    return std::clamp(activity, rows_.lows[row], rows_.highs[row]) - activity;
  }
  // With the soft rows' costs.
  double penalty(const Weights& weights) const;

  SHOAL_INLINE double change_in_objective(const Move& move) const {
    const auto [u, v, w, x] = move.variables;
    if (move.size == 4) {  // Two of a group or of a label are seldom coupled, and never if one-hot.
      const double sum = fields_[v] - fields_[u] + fields_[x] - fields_[w];
      if (problem_.objective.couplings.values.size() == 0) return sum;
      const double both = sum + problem_.coupling(u, w) + problem_.coupling(v, x);
      if (!problem_.by_group[problem_.group_of[u]].shifts) return both;
      return both - problem_.coupling(u, v) - problem_.coupling(w, x) - problem_.coupling(u, x) -
             problem_.coupling(v, w);
    }
    const auto own = [&](int32_t variable, double change) {
      return change * (fields_[variable] + change * problem_.objective.squares[variable]);
    };
    if (move.size == 1) return own(u, move.changes[0]);
    if (move.slots[0] >= 0 && problem_.by_group[problem_.group_of[u]].n_slots == 1) {
      return fields_[v] - fields_[u];
    }
    return own(u, move.changes[0]) + own(v, move.changes[1]) +
           move.changes[0] * move.changes[1] * problem_.coupling(u, v);
  }

  // What the move's new conflicts will cost at least, beyond all the penalties that it may end.
  SHOAL_INLINE double least_penalty(const Move& move, const Weights& weights) const {
    if (move.size > 2) return 0;
    const int last = move.size - 1;
    const int n_new = (move.changes[last] > 0) * (blockers_[move.variables[last]] - last);
    return weights.shared * weights.each[0] * std::max(n_new, 0);
  }

  // On the conflicts and the rows.
  Effect effect_of(const Move& move, const Weights& weights);
  void apply(const Move& move);

  // Brings a copy of the values up to date. It must be as of the last call of either.
  void copy_changes(Vector<double>& copy);
  void forget_changes();

 private:
  struct Row {
    double activity, violation, pending;
    int32_t place;  // among the broken ones, or -1
    bool is_touched;
  };

  double violation_at(Index row, double activity) const;
  double soft_cost_of(Index row, double violation) const;
  void change(int32_t variable, double change);
  void settle(int32_t row);
  SHOAL_INLINE void touch(int32_t row, double change);

  const Problem& problem_;
  const Rows& rows_;
  Vector<double> values_;
  Vector<int32_t> on_;
  Vector<double> fields_;     // the objective's gradient
  Vector<double> slopes_;     // the rows' gradients, by the entries of `by_variable`
  Vector<int32_t> blockers_;  // how many of each variable's conflicts are on
  std::vector<Row> by_row_;
  std::vector<int32_t> broken_, touched_, changed_;
  Index n_touched_ = 0;
  std::vector<bool> has_changed_;
  double objective_ = 0, soft_cost_ = 0;
  Index n_conflicts_ = 0;
};

}  // namespace shoal::annealing::constrained
