/* x is the input, y its target and dy the gradient of the loss. Every comparison in a forward
 * formula is written so that a NaN, which fails it, reaches the result. */
#include "kernels/criterion.h"

#include "kernels/formula.h"

#define LOSS(name, cost, grad_cost) \
    FORMULA(name, 2, 0, cost); \
    FORMULA(name##_grad, 3, 0, grad_cost)

static inline vec absolute_error(vec x, vec y) { return vabs(x - y); }
static inline vec absolute_error_grad(vec x, vec y, vec dy)
{
    return vselect(vge(x - y, vzero()), dy, -dy);
}
LOSS(absolute_error, CHEAP, CHEAP);

static inline vec squared_error(vec x, vec y) { return (x - y) * (x - y); }
static inline vec squared_error_grad(vec x, vec y, vec dy) { return 2 * dy * (x - y); }
LOSS(squared_error, CHEAP, CHEAP);

static inline vec smooth_error(vec x, vec y)
{
    const vec d = vabs(x - y);
    return vselect(vlt(d, vsplat(1)), d * d / 2, d - (real)0.5);
}
static inline vec smooth_error_grad(vec x, vec y, vec dy)
{
    return dy * vmin(vsplat(1), vmax(vsplat(-1), x - y));
}
LOSS(smooth_error, CHEAP, CHEAP);

static inline vec divergence(vec x, vec y)
{
    return vselect(vle(y, vzero()), vzero(), y * (vlog(y) - x));
}
static inline vec divergence_grad(UNUSED vec x, vec y, vec dy)
{
    return vselect(vle(y, vzero()), vzero(), -y * dy);
}
LOSS(divergence, COSTLY, CHEAP);

static inline vec soft_hinge(vec x, vec y) { return vsoftplus(-x * y); }
static inline vec soft_hinge_grad(vec x, vec y, vec dy) { return -y * dy / (1 + vexp(x * y)); }
LOSS(soft_hinge, COSTLY, COSTLY);

#define ENTROPY_EPS ((real)1e-12)

/* log(p + eps) + small, for p from 0 to 1, where the logarithm has no special cases. */
INLINE vec log_probability(vec p, vec small)
{
    vec n;
    const vec f = log_fraction(p + ENTROPY_EPS, &n);
    return log_from_parts(n, f, small);
}

static inline vec entropy(vec x, vec y)
{
    /* A small x is rounded away in 1 - x, though it is then the whole loss. */
    const vec rest = 1 - x, rounding = (1 - rest) - x;
    return vfnma(y, log_probability(x, vzero()), (y - 1) * log_probability(rest, rounding));
}
static inline vec entropy_grad(vec x, vec y, vec dy)
{
    return dy * (x - y) / ((1 - x + ENTROPY_EPS) * (x + ENTROPY_EPS));
}
LOSS(entropy, 2 * COSTLY, COSTLY / 2);

static inline vec weighted_entropy(vec x, vec y, vec w) { return w * entropy(x, y); }
static inline vec weighted_entropy_grad(vec x, vec y, vec w, vec dy)
{
    return entropy_grad(x, y, w * dy);
}
FORMULA(weighted_entropy, 3, 0, 2 * COSTLY);
FORMULA(weighted_entropy_grad, 4, 0, COSTLY / 2);

static inline vec improbable(vec x)
{
    return vselect(vge(x, vzero()) & vle(x, vsplat(1)), vzero(), vsplat(1));
}
FORMULA(improbable, 1, 0, CHEAP);

static inline vec hinge(vec x, vec y, vec margin) { return vmax(vzero(), margin - x * y); }
static inline vec hinge_grad(vec x, vec y, vec margin, vec dy)
{
    return vkeep(vlt(x * y, margin), -y * dy);
}
FORMULA(hinge, 2, 1, CHEAP);
FORMULA(hinge_grad, 2, 2, CHEAP);

static inline vec signum(vec x) { return vkeep(vgt(vabs(x), vzero()), vcopysign(vsplat(1), x)); }
FORMULA(signum, 1, 0, CHEAP);
