// An ejection chain: one move, then those that mend the rows it breaks, and then those that gain
// from the room it makes. Taken together they can close a site and move its customers, or send a
// flow round a cycle, where each step alone would be far uphill.
#pragma once

#include <vector>

#include "shoal/annealing/constrained/state.h"

namespace shoal::annealing::constrained {

class Ejection {
 public:
  Ejection(const Problem& problem, State& state, Xoshiro<uint32_t>& random)
      : problem_(problem), state_(state), random_(random), is_used_(problem.n_variables()) {}

  // Applies the chain that begins with this move. Returns the rise in the objective and penalties.
  double follow(const Move& first, const Weights& weights);
  void undo();
  // About how many sparse entries the last chain has read.
  Index work() const { return work_; }

 private:
  struct Choice {
    Move move;
    double rise;
  };

  void mend(int32_t row, Choice& best);
  void use_room(int32_t variable);
  // Each keeps the better of `best` and what it tries.
  void try_change(int32_t variable, double change, Choice& best);
  void try_move(const Move& move, Choice& best);
  void take(const Choice& choice);
  // Calls `visit` with some of the numbers in this range, from a random one on.
  template <class Visit>
  void for_some(Index begin, Index end, Index most, Visit visit);

  const Problem& problem_;
  State& state_;
  Xoshiro<uint32_t>& random_;
  Weights weights_{};
  std::vector<Move> moves_;
  std::vector<bool> is_used_;  // No variable changes twice in a chain.
  double rise_ = 0;
  Index work_ = 0;
};

}  // namespace shoal::annealing::constrained
