/* x is the input, y the output and dy its gradient. Every comparison in a forward formula is
 * written so that a NaN, which fails it, reaches the result. */
#include "kernels/activation.h"

#include "kernels/formula.h"

static inline vec absolute(vec x) { return vabs(x); }
static inline vec absolute_grad(vec x, vec dy) { return vselect(vge(x, vzero()), dy, -dy); }
FORMULA(absolute, 1, 0, CHEAP);
FORMULA(absolute_grad, 2, 0, CHEAP);

static inline vec square(vec x) { return x * x; }
static inline vec square_grad(vec x, vec dy) { return 2 * dy * x; }
FORMULA(square, 1, 0, CHEAP);
FORMULA(square_grad, 2, 0, CHEAP);

static inline vec square_root(vec x, vec eps) { return vsqrt(x + eps); }
static inline vec iterated_root(vec x, vec eps) { return vsqrt_iterated(x + eps); }
static inline vec square_root_grad(vec y, vec dy) { return vkeep(vne(y, vzero()), dy / (y + y)); }
SHARED_FORMULA(square_root, iterated_root, 1, 1, COSTLY);
FORMULA(square_root_grad, 2, 0, COSTLY);

static inline vec sigmoid(vec x) { return vsigmoid(x); }
static inline vec sigmoid_grad(vec y, vec dy) { return dy * (1 - y) * y; }
FORMULA(sigmoid, 1, 0, COSTLY);
FORMULA(sigmoid_grad, 2, 0, CHEAP);

static inline vec log_sigmoid(vec x) { return -vsoftplus(-x); }
static inline vec log_sigmoid_grad(vec x, vec dy) { return dy / (1 + vexp(x)); }
FORMULA(log_sigmoid, 1, 0, COSTLY);
FORMULA(log_sigmoid_grad, 2, 0, COSTLY);

static inline vec hyperbolic_tangent(vec x) { return vtanh(x); }
static inline vec hyperbolic_tangent_grad(vec y, vec dy) { return dy * vfnma(y, y, vsplat(1)); }
FORMULA(hyperbolic_tangent, 1, 0, COSTLY);
FORMULA(hyperbolic_tangent_grad, 2, 0, CHEAP);

static inline vec hard_tanh(vec x, vec low, vec high) { return vmin(high, vmax(low, x)); }
static inline vec hard_tanh_grad(vec x, vec dy, vec low, vec high)
{
    return vselect(vle(x, low) | vge(x, high), vzero(), dy);
}
FORMULA(hard_tanh, 1, 2, CHEAP);
FORMULA(hard_tanh_grad, 2, 2, CHEAP);

static inline vec soft_plus(vec x, vec beta, vec limit, vec inverse_beta)
{
    return vselect(vgt(beta * x, limit), x, vsoftplus(beta * x) * inverse_beta);
}
static inline vec soft_plus_grad(vec x, vec dy, vec beta, vec limit)
{
    return vselect(vgt(beta * x, limit), dy, dy / (1 + vexp(-(beta * x))));
}
FORMULA(soft_plus, 1, 3, COSTLY);
FORMULA(soft_plus_grad, 2, 2, COSTLY);

static inline vec threshold(vec x, vec level, vec value)
{
    return vselect(vle(x, level), value, x);
}
static inline vec threshold_grad(vec x, vec dy, vec level)
{
    return vselect(vle(x, level), vzero(), dy);
}
FORMULA(threshold, 1, 2, CHEAP);
FORMULA(threshold_grad, 2, 1, CHEAP);

/* `depth` is alpha * scale. */
static inline vec elu(vec x, vec depth, vec scale)
{
    const vec below = expm1_near(vmin(vzero(), vmax(vsplat(EXPM1_LOWEST), x)));
    return vselect(vle(x, vzero()), below * depth, x * scale);
}
static inline vec elu_grad(vec y, vec dy, vec depth, vec scale)
{
    return dy * vselect(vle(y, vzero()), y + depth, scale);
}
FORMULA(elu, 1, 2, COSTLY);
FORMULA(elu_grad, 2, 2, CHEAP);

/* The slope is a setting in the leaky form, and a tensor in the parametric one. */
static inline vec leaky_relu_grad(vec x, vec dy, vec slope)
{
    return vselect(vgt(x, vzero()), dy, dy * slope);
}
static inline vec leaky_relu(vec x, vec slope) { return leaky_relu_grad(x, x, slope); }
FORMULA(leaky_relu, 1, 1, CHEAP);
FORMULA(leaky_relu_grad, 2, 1, CHEAP);

static inline vec parametric_relu(vec x, vec slope) { return leaky_relu(x, slope); }
static inline vec parametric_relu_grad(vec x, vec dy, vec slope)
{
    return leaky_relu_grad(x, dy, slope);
}
static inline vec parametric_relu_slope_grad(vec x, vec dy)
{
    return vselect(vgt(x, vzero()), vzero(), x * dy);
}
FORMULA(parametric_relu, 2, 0, CHEAP);
FORMULA(parametric_relu_grad, 3, 0, CHEAP);
FORMULA(parametric_relu_slope_grad, 2, 0, CHEAP);

static inline vec soft_shrink(vec x, vec lambda)
{
    return vselect(vle(vabs(x), lambda), vzero(), x + vselect(vgt(x, lambda), -lambda, lambda));
}
static inline vec hard_shrink(vec x, vec lambda)
{
    return vselect(vle(vabs(x), lambda), vzero(), x);
}
static inline vec soft_shrink_grad(vec x, vec dy, vec lambda)
{
    return vkeep(vgt(vabs(x), lambda), dy);
}
FORMULA(soft_shrink, 1, 1, CHEAP);
FORMULA(hard_shrink, 1, 1, CHEAP);
FORMULA(soft_shrink_grad, 2, 1, CHEAP);
SAME_FORMULA(hard_shrink_grad, soft_shrink_grad, 2, CHEAP);

/* The gradient is that of the gate. That of x is gated(dy, gate). */
static inline vec gated(vec x, vec gate) { return x * sigmoid(gate); }
static inline vec gated_grad(vec x, vec gate, vec dy)
{
    return x * sigmoid_grad(sigmoid(gate), dy);
}
FORMULA(gated, 2, 0, COSTLY);
FORMULA(gated_grad, 3, 0, COSTLY);
