// The steps of a cosine network's loss and gradient, and Adam's. network.py gives their order.
//
// `parameters` are laid out as in fourier/network.py. `x` is rows by inputs. What follows from it
// is stored by rows of `n_rows` numbers, so that neighbouring items read neighbouring addresses.
// A sum over the rows is cut into spans, whose parts are later added in a fixed order.
#define TURNS 0.31830988618f  // half turns in a radian. cospi needs no table, unlike cos.

// ---- The matrix product. A group makes a tile of 64 by 64 results, and an item 8 by 4 of them.
#define TILE 64
#define DEPTH 16
#define PITCH (TILE + 4)
#define LOADS (TILE * DEPTH / 128)

// An operand has `size` lines, and line i has entry k at i * outer + k * inner. Of a slab of DEPTH
// entries from TILE lines, these give an item's share, in the order that suits those strides.
FUNCTION uint line_of(uint load, uint inner) {
  const uint at = load * 128 + get_local_id(0);
  return inner == 1 ? at / DEPTH : at % TILE;
}

FUNCTION uint depth_of(uint load, uint inner) {
  const uint at = load * 128 + get_local_id(0);
  return inner == 1 ? at % DEPTH : at / TILE;
}

FUNCTION void fetch(float* share, __global const float* operand, uint outer, uint inner,
                    uint first_line, uint size, uint first, uint end) {
  UNROLL for (uint load = 0; load < LOADS; ++load) {
    const uint line = first_line + line_of(load, inner), k = first + depth_of(load, inner);
    share[load] = line < size && k < end ? operand[line * outer + k * inner] : 0.0f;
  }
}

// For each span of k, sum_k a[i, k] b[j, k] is written, or added, to that span's part of `sums`.
KERNEL(128)
product(WRITTEN(float) sums, READ(float) a, READ(float) b, uint sums_start, uint part_size,
        uint a_outer, uint a_inner, uint a_size, uint b_outer, uint b_inner, uint b_size,
        uint length, uint span, uint adds) {
  SHARED float a_slab[DEPTH * PITCH] __attribute__((aligned(16)));
  SHARED float b_slab[DEPTH * PITCH] __attribute__((aligned(16)));
  const uint n_across = (b_size + TILE - 1) / TILE, n_down = (a_size + TILE - 1) / TILE;
  const uint left = get_group_id(0) % n_across * TILE;
  const uint top = get_group_id(0) / n_across % n_down * TILE;
  const uint part = get_group_id(0) / n_across / n_down;
  const uint end = min(length, (part + 1) * span);
  const uint row = get_local_id(0) / 16 * 8, column = get_local_id(0) % 16 * 4;

  float own[8][4] = {{0}}, a_share[LOADS], b_share[LOADS];
  fetch(a_share, a, a_outer, a_inner, top, a_size, part * span, end);
  fetch(b_share, b, b_outer, b_inner, left, b_size, part * span, end);
  for (uint first = part * span; first < end; first += DEPTH) {
    UNROLL for (uint load = 0; load < LOADS; ++load) {
      a_slab[depth_of(load, a_inner) * PITCH + line_of(load, a_inner)] = a_share[load];
      b_slab[depth_of(load, b_inner) * PITCH + line_of(load, b_inner)] = b_share[load];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // The next slab arrives while this one is multiplied.
    fetch(a_share, a, a_outer, a_inner, top, a_size, first + DEPTH, end);
    fetch(b_share, b, b_outer, b_inner, left, b_size, first + DEPTH, end);
    UNROLL for (uint k = 0; k < DEPTH; ++k) {
      UNROLL for (uint i = 0; i < 8; ++i) {
        UNROLL for (uint j = 0; j < 4; ++j) {
          own[i][j] += a_slab[k * PITCH + row + i] * b_slab[k * PITCH + column + j];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);  // The slabs are free again.
  }
  UNROLL for (uint i = 0; i < 8; ++i) {
    UNROLL for (uint j = 0; j < 4; ++j) {
      if (top + row + i >= a_size || left + column + j >= b_size) continue;
      const uint at = sums_start + part * part_size + (top + row + i) * b_size + left + column + j;
      sums[at] = own[i][j] + (adds ? sums[at] : 0.0f);
    }
  }
}

// The sum of the values of a group's 64 items, which all must call this.
FUNCTION float group_sum(float value, __local float* values) {
  const uint item = get_local_id(0);
  values[item] = value;
  for (uint width = 32; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < width) values[item] += values[item + width];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return values[0];
}

// ---- A batch's rows: those at `order[first]` and after. Each gets normal noise, and if
// `is_jittered`, a multiple of the difference of two other rows.
KERNEL(256)
gather(WRITTEN(float) x, READ(float) rows, READ(uint) order, READ(uint) others,
       READ(float) multiples, uint n_inputs, uint first, uint n_rows, uint is_jittered, float noise,
       uint key) {
  const uint at = get_global_id(0), input = at % n_inputs;
  if (at >= n_rows * n_inputs) return;
  const uint row = order[first + at / n_inputs];
  float value = rows[row * n_inputs + input];
  if (is_jittered) {
    const uint from = others[2 * row + 1] * n_inputs, to = others[2 * row] * n_inputs;
    value += multiples[row] * (rows[to + input] - rows[from + input]);
  }
  if (noise != 0) {  // Box and Muller's method
    const float radius = sqrt(-2 * log(uniform(philox(key, row, 2 * input))));
    value += noise * radius * cospi(2 * uniform(philox(key, row, 2 * input + 1)));
  }
  x[at] = value;
}

// ---- From the products `z` to the units, the outputs and the losses, and back to the units'
// gradients. A group takes 16 rows, with 16 items for each. `units` gets a last row of ones.
// The kinds are those of `Head` in network.py.
#define SQUARED 0
#define SQUARED_ON_CLASSES 1
#define CROSS_ENTROPY 2
#define LEAD_OF_WRONG_CLASSES 3

// Replaces a row's outputs, which lie `stride` apart, by the gradient. Returns the loss.
FUNCTION float differentiate(WRITTEN(float) outputs, uint stride, uint n_outputs, uint kind,
                             __global const float* targets, uint row, float weight) {
  const uint label = kind == SQUARED ? 0 : (uint)targets[row];
  const uint left_out = kind == LEAD_OF_WRONG_CLASSES ? label : n_outputs;
  float loss = 0, peak = -3e38f, total = 0;
  if (kind >= CROSS_ENTROPY) {
    for (uint c = 0; c < n_outputs; ++c) {
      if (c != left_out) peak = fmax(peak, outputs[c * stride]);
    }
    for (uint c = 0; c < n_outputs; ++c) {
      if (c != left_out) total += exp(outputs[c * stride] - peak);
    }
    loss = peak - outputs[label * stride] + log(total);
  }
  for (uint c = 0; c < n_outputs; ++c) {
    float error = outputs[c * stride];
    if (kind >= CROSS_ENTROPY) error = c == left_out ? 0.0f : exp(error - peak) / total;
    error -= kind == SQUARED ? targets[row * n_outputs + c] : (float)(c == label);
    if (kind < CROSS_ENTROPY) loss += error * error / 2;
    outputs[c * stride] = weight * error;
  }
  return weight * loss;
}

KERNEL(256)
head(WRITTEN(float) units, WRITTEN(float) outputs, WRITTEN(float) d_units, WRITTEN(float) losses,
     READ(float) z, READ(float) parameters, READ(uint) order, READ(float) targets,
     READ(float) weights, uint n_inputs, uint n_units, uint n_elements, uint n_outputs, uint first,
     uint n_rows, uint kind) {
  const uint row = get_group_id(0) * 16 + get_local_id(0) % 16, lane = get_local_id(0) / 16;
  const uint n_cosines = n_units * n_elements;
  READ(float) phases = parameters + n_cosines * n_inputs;
  READ(float) amplitudes = phases + n_cosines;
  READ(float) layer = amplitudes + n_cosines;  // units by outputs, and then the biases
  const bool is_row = row < n_rows;

  for (uint unit = lane; is_row && unit <= n_units; unit += 16) {
    float sum = unit == n_units;
    for (uint e = unit * n_elements; e < min((unit + 1) * n_elements, n_cosines); ++e) {
      sum += amplitudes[e] * cospi(TURNS * (z[e * n_rows + row] + phases[e]));
    }
    units[unit * n_rows + row] = sum;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (uint c = lane; is_row && c < n_outputs; c += 16) {
    float sum = 0;
    for (uint unit = 0; unit <= n_units; ++unit) {
      sum += units[unit * n_rows + row] * layer[unit * n_outputs + c];
    }
    outputs[c * n_rows + row] = sum;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (is_row && lane == 0) {
    const uint own = order[first + row];
    const float weight = kind == LEAD_OF_WRONG_CLASSES ? 1.0f : weights[own];
    losses[first + row] =
        differentiate(outputs + row, n_rows, n_outputs, kind, targets, own, weight);
  }
  barrier(CLK_GLOBAL_MEM_FENCE);  // The outputs are now their gradients.
  for (uint unit = lane; is_row && unit < n_units; unit += 16) {
    float sum = 0;
    for (uint c = 0; c < n_outputs; ++c) {
      sum += outputs[c * n_rows + row] * layer[unit * n_outputs + c];
    }
    d_units[unit * n_rows + row] = sum;
  }
}

// Replaces `z` by its gradient. A group takes one cosine and one span. If `part_size` is not 0, it
// writes or adds that span's part of the gradients of the cosine's phase and amplitude.
KERNEL(64)
slopes(WRITTEN(float) z, WRITTEN(float) parts, READ(float) d_units, READ(float) parameters,
       uint n_inputs, uint n_cosines, uint n_elements, uint n_rows, uint span, uint part_size,
       uint adds) {
  SHARED float of_phase[64], of_amplitude[64];
  const uint e = get_group_id(0) % n_cosines, part = get_group_id(0) / n_cosines;
  const uint phase = n_cosines * n_inputs + e, amplitude = phase + n_cosines;
  const uint end = min(n_rows, (part + 1) * span);
  float d_phase = 0, d_amplitude = 0;
  for (uint row = part * span + get_local_id(0); row < end; row += 64) {
    const float angle = TURNS * (z[e * n_rows + row] + parameters[phase]);
    const float pull = d_units[e / n_elements * n_rows + row];
    const float slope = -pull * parameters[amplitude] * sinpi(angle);
    z[e * n_rows + row] = slope;
    d_phase += slope;
    d_amplitude += pull * cospi(angle);
  }
  d_phase = group_sum(d_phase, of_phase);
  d_amplitude = group_sum(d_amplitude, of_amplitude);
  if (part_size && get_local_id(0) == 0) {
    WRITTEN(float) own = parts + part * part_size;
    own[phase] = d_phase + (adds ? own[phase] : 0.0f);
    own[amplitude] = d_amplitude + (adds ? own[amplitude] : 0.0f);
  }
}

FUNCTION float sum_of_parts(__global const float* parts, uint n_parts, uint part_size, uint at) {
  float sum = 0;
  for (uint part = 0; part < n_parts; ++part) sum += parts[part * part_size + at];
  return sum;
}

// Moves each row by `margin` along its direction, which comes in parts. A group takes one row.
KERNEL(64)
move(WRITTEN(float) x, READ(float) parts, uint n_parts, uint part_size, uint n_inputs,
     float margin) {
  SHARED float squares[64];
  const uint first = get_group_id(0) * n_inputs + get_local_id(0);
  const uint end = (get_group_id(0) + 1) * n_inputs;
  float square = 0;
  for (uint at = first; at < end; at += 64) {
    const float entry = sum_of_parts(parts, n_parts, part_size, at);
    square += entry * entry;
  }
  const float factor = margin * rsqrt(group_sum(square, squares) + 1e-8f);
  for (uint at = first; at < end; at += 64) {
    x[at] += factor * sum_of_parts(parts, n_parts, part_size, at);
  }
}

KERNEL(256) add_parts(WRITTEN(float) sums, READ(float) parts, uint n_parts, uint size) {
  const uint at = get_global_id(0);
  if (at < size) sums[at] = sum_of_parts(parts, n_parts, size, at);
}

// One step, with the five rows of `state` that cpp/shoal/fourier/adam.h describes.
KERNEL(256)
adam(WRITTEN(float) state, READ(float) parts, uint n_parts, uint size, float n_rows,
     float batch_size, float rate, float momentum, float decay) {
  const uint at = get_global_id(0);
  if (at >= size) return;
  const float pull = n_rows * state[4 * size + at] * state[at];
  const float gradient = (sum_of_parts(parts, n_parts, size, at) + pull) / batch_size;
  const float mean = momentum * state[size + at] + (1 - momentum) * gradient;
  const float square = decay * state[2 * size + at] + (1 - decay) * gradient * gradient;
  const float scale = state[3 * size + at] * state[3 * size + at];
  state[at] -= rate * scale * mean * rsqrt(scale * square + 1e-16f);
  state[size + at] = mean;
  state[2 * size + at] = square;
}
