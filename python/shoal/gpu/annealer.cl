// Metropolis sweeps of a sparse model. A unit's word holds its state in 32 chains, and `states` is
// words by units. The units come colour by colour, and no edge joins two of one colour.
#define ITEMS 256  // the most that every maker allows

// Updates the colours from `first_colour` to before `end_colour`, once for each of `n_sweeps`
// betas. `n_shares` groups share a word's units. Groups cannot wait for one another, so if there
// are several, a launch may hold only one colour of one sweep. At an infinite beta, a flip must
// gain, and sets `has_flipped`.
KERNEL(ITEMS)
sweep(WRITTEN(uint) states, WRITTEN(uint) has_flipped, READ(uint) colour_starts,
      READ(uint) edge_starts, READ(uint) neighbours, READ(float) couplings, READ(float) biases,
      READ(float) betas, uint n_units, uint n_shares, uint first_colour, uint end_colour,
      uint first_sweep, uint n_sweeps, uint key, uint n_earlier_sweeps) {
  const uint word = get_group_id(0) / n_shares;
  const uint place = get_group_id(0) % n_shares * ITEMS + get_local_id(0);
  WRITTEN(uint) own = states + word * n_units;
  uint gains = 0;
  for (uint number = first_sweep; number < first_sweep + n_sweeps; ++number) {
    const float beta = betas[number];
    const bool is_greedy = isinf(beta);
    for (uint colour = first_colour; colour < end_colour; ++colour) {
      const uint end = colour_starts[colour + 1];
      for (uint unit = colour_starts[colour] + place; unit < end; unit += n_shares * ITEMS) {
        float fields[32];  // the fall in energy from turning the unit on
        UNROLL for (uint chain = 0; chain < 32; ++chain) fields[chain] = biases[unit];
        for (uint edge = edge_starts[unit]; edge < edge_starts[unit + 1]; ++edge) {
          const uint are_on = own[neighbours[edge]];
          const float coupling = couplings[edge];
          UNROLL for (uint chain = 0; chain < 32; ++chain) {
            if (are_on & 1u << chain) fields[chain] += coupling;
          }
        }
        const uint state = own[unit];
        uint random = philox(key, word * n_units + unit, n_earlier_sweeps + number), flips = 0;
        UNROLL for (uint chain = 0; chain < 32; ++chain) {
          const float cost = state & 1u << chain ? fields[chain] : -fields[chain];
          random = random * 747796405u + 2891336453u;  // a congruential step from chain to chain
          if (cost < 0 || (!is_greedy && uniform(random) < native_exp(-beta * cost))) {
            flips |= 1u << chain;
          }
        }
        own[unit] = state ^ flips;
        if (is_greedy) gains |= flips;
      }
      barrier(CLK_GLOBAL_MEM_FENCE);
    }
  }
  if (gains) atomic_or(has_flipped, 1u);
}
