/* Each pass is written for one vector of units, and makes a single trip through memory. */
#include "kernels/recurrent.h"

#include "core/parallel.h"
#include "simd/vmath.h"

typedef struct {
    int64_t sample, unit, units, lanes;
} place;

INLINE real *address(gate_rows rows, int gate, place at)
{
    return (real *)rows.data + at.sample * rows.stride + gate * at.units + at.unit;
}

INLINE vec get(gate_rows rows, int gate, place at)
{
    return vload_upto(address(rows, gate, at), at.lanes);
}

INLINE void put(gate_rows rows, int gate, place at, vec value)
{
    vstore_upto(address(rows, gate, at), value, at.lanes);
}

INLINE vec biased(gate_rows rows, gate_rows bias, int gate, place at)
{
    return bias.data ? get(rows, gate, at) + get(bias, gate, at) : get(rows, gate, at);
}

INLINE vec gate_sum(const cell_step *s, int gate, place at)
{
    return biased(s->input, s->input_bias, gate, at) + biased(s->hidden, s->hidden_bias, gate, at);
}

/* Slopes, in terms of the function's value. */
INLINE vec sigmoid_slope(vec y) { return y * (1 - y); }
INLINE vec tanh_slope(vec y) { return vfnma(y, y, vsplat(1)); }

/* The GRU's gates, and then what else its storage holds. */
enum { RESET, UPDATE, NEW, KEPT_STATE, KEPT_HIDDEN };

INLINE void gru_forward(const cell_step *s, place at)
{
    const vec r = vsigmoid(gate_sum(s, RESET, at)), z = vsigmoid(gate_sum(s, UPDATE, at));
    const vec hidden = biased(s->hidden, s->hidden_bias, NEW, at), state = get(s->state, 0, at);
    const vec n = vtanh(vfma(r, hidden, biased(s->input, s->input_bias, NEW, at)));
    put(s->new_state, 0, at, vfma(z, state - n, n));
    put(s->storage, RESET, at, r);
    put(s->storage, UPDATE, at, z);
    put(s->storage, NEW, at, n);
    put(s->storage, KEPT_STATE, at, state);
    put(s->storage, KEPT_HIDDEN, at, hidden);
}

INLINE void gru_backward(const cell_step *s, place at)
{
    const vec r = get(s->storage, RESET, at), z = get(s->storage, UPDATE, at);
    const vec n = get(s->storage, NEW, at), dy = get(s->grad_new_state, 0, at);
    const vec dn = dy * (1 - z) * tanh_slope(n);
    const vec dz = dy * (get(s->storage, KEPT_STATE, at) - n) * sigmoid_slope(z);
    const vec dr = dn * get(s->storage, KEPT_HIDDEN, at) * sigmoid_slope(r);
    put(s->grad_input, RESET, at, dr);
    put(s->grad_input, UPDATE, at, dz);
    put(s->grad_input, NEW, at, dn);
    put(s->grad_hidden, RESET, at, dr);
    put(s->grad_hidden, UPDATE, at, dz);
    put(s->grad_hidden, NEW, at, dn * r);
    put(s->grad_state, 0, at, dy * z);
}

/* The LSTM's gates. */
enum { IN, FORGET, CANDIDATE, OUT };

INLINE void lstm_forward(const cell_step *s, place at)
{
    const vec i = vsigmoid(gate_sum(s, IN, at)), f = vsigmoid(gate_sum(s, FORGET, at));
    const vec g = vtanh(gate_sum(s, CANDIDATE, at)), o = vsigmoid(gate_sum(s, OUT, at));
    const vec cell = vfma(f, get(s->state, 0, at), i * g);
    put(s->storage, IN, at, i);
    put(s->storage, FORGET, at, f);
    put(s->storage, CANDIDATE, at, g);
    put(s->storage, OUT, at, o);
    put(s->new_state, 0, at, cell);
    put(s->output, 0, at, o * vtanh(cell));
}

INLINE void lstm_backward(const cell_step *s, place at)
{
    const vec i = get(s->storage, IN, at), f = get(s->storage, FORGET, at);
    const vec g = get(s->storage, CANDIDATE, at), o = get(s->storage, OUT, at);
    const vec squashed = vtanh(get(s->new_state, 0, at)), dy = get(s->grad_output, 0, at);
    const vec dcell = vfma(dy * o, tanh_slope(squashed), get(s->grad_new_state, 0, at));
    put(s->grad_input, IN, at, dcell * g * sigmoid_slope(i));
    put(s->grad_input, FORGET, at, dcell * get(s->state, 0, at) * sigmoid_slope(f));
    put(s->grad_input, CANDIDATE, at, dcell * i * tanh_slope(g));
    put(s->grad_input, OUT, at, dy * squashed * sigmoid_slope(o));
    put(s->grad_state, 0, at, dcell * f);
}

/* An item is one vector of one sample, so that a single wide sample is shared out too. */
INLINE void sweep(void pass(const cell_step *, place), const cell_step *shared, int64_t begin,
                  int64_t end)
{
    const cell_step step = *shared; /* a copy that no store can alias */
    const int64_t units = step.units, vectors = ceil_div(units, LANES);
    for (int64_t sample = begin / vectors; sample * vectors < end; sample++) {
        const int64_t stop = min64((end - sample * vectors) * LANES, units);
        int64_t unit = max64(begin - sample * vectors, 0) * LANES;
        for (; unit + LANES <= stop; unit += LANES)
            pass(&step, (place){sample, unit, units, LANES});
        if (unit < stop)
            pass(&step, (place){sample, unit, units, stop - unit});
    }
}

#define CELL_ENGINE(pass, cycles_per_vector) \
    static void pass##_task(const void *step, int64_t begin, int64_t end, UNUSED void *scratch) \
    { \
        sweep(pass, step, begin, end); \
    } \
    void KERNEL(pass)(const cell_step *step) \
    { \
        const int64_t vectors = step->samples * ceil_div(step->units, LANES); \
        parallel_for(vectors, cycles_per_vector, pass##_task, step); \
    }

CELL_ENGINE(gru_forward, 60)
CELL_ENGINE(gru_backward, 20)
CELL_ENGINE(lstm_forward, 90)
CELL_ENGINE(lstm_backward, 35)
