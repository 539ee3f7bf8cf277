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

static inline vec clamped(vec x, real bound) { return hard_tanh(x, vsplat(-bound), vsplat(bound)); }
static inline vec finite_below(vec x) { return vmax(vsplat(-BY_DTYPE(FLT_MAX, DBL_MAX)), x); }

static inline vec error_function(vec x) { return verf(x); }
static inline vec error_function_grad(vec x, vec dy)
{
    return dy * (real)M_2_SQRTPI * vexp_bounded(-x * x);
}
FORMULA(error_function, 1, 0, COSTLY);
FORMULA(error_function_grad, 2, 0, COSTLY);

/* x * Phi(x) falls short of a ReLU by the same on both sides. */
static inline vec gelu(vec x)
{
    const vec t = vabs(x), gap = t * exp_near(log_normal_tails(t));
    return vfnma(vkeep(vlt(t, vsplat(NORMAL_END)), gap), vsplat(0.5), vmax(vzero(), x));
}
static inline vec gelu_grad(vec x, vec dy)
{
    const vec z = clamped(x, 40), density = (real)(M_2_SQRTPI / M_SQRT2) * vexp_bounded(-z * z / 2);
    return dy / 2 * vfma(z, density, 1 + verf(z * (real)M_SQRT1_2));
}
FORMULA(gelu, 1, 0, COSTLY);
FORMULA(gelu_grad, 2, 0, COSTLY);

/* These two are x * sigmoid(u). Their slope takes x * du/dx, which must stay finite. */
static inline vec self_gated(vec x, vec u)
{
    const vec within = vmin(vsplat(EXP_HIGHEST), vmax(vsplat(EXPM1_LOWEST), -u));
    return finite_below(x) / (1 + exp_near(within));
}
static inline vec self_gated_grad(vec u, vec stretch, vec dy)
{
    const vec s = vsigmoid(u);
    return dy * s * vfma(stretch, 1 - s, vsplat(1));
}

static inline vec silu(vec x) { return self_gated(x, x); }
static inline vec silu_grad(vec x, vec dy) { return self_gated_grad(x, clamped(x, 1000), dy); }
FORMULA(silu, 1, 0, COSTLY);
FORMULA(silu_grad, 2, 0, COSTLY);

static inline vec gelu_cubic(vec x, double weight)
{
    const double gain = M_2_SQRTPI * M_SQRT2;
    return x * vfma(x * x, vsplat((real)(weight * 0.044715 * gain)), vsplat((real)gain));
}
static inline vec tanh_gelu(vec x) { return self_gated(x, gelu_cubic(x, 1)); }
static inline vec tanh_gelu_grad(vec x, vec dy)
{
    return self_gated_grad(gelu_cubic(x, 1), gelu_cubic(clamped(x, 1000), 3), dy);
}
FORMULA(tanh_gelu, 1, 0, COSTLY);
FORMULA(tanh_gelu_grad, 2, 0, COSTLY);

static inline vec hard_sigmoid(vec x, vec alpha, vec beta)
{
    return hard_tanh(vfma(x, alpha, beta), vzero(), vsplat(1));
}
static inline vec hard_sigmoid_grad(vec y, vec dy, vec alpha)
{
    return hard_tanh_grad(y, dy * alpha, vzero(), vsplat(1));
}
FORMULA(hard_sigmoid, 1, 2, CHEAP);
FORMULA(hard_sigmoid_grad, 2, 1, CHEAP);

static inline vec hard_swish(vec x)
{
    return finite_below(x) * hard_tanh((x + 3) * (real)(1.0 / 6), vzero(), vsplat(1));
}
static inline vec hard_swish_grad(vec x, vec dy)
{
    const vec slope = vfma(x, vsplat((real)(1.0 / 3)), vsplat(0.5));
    return vselect(vle(x, vsplat(-3)), vzero(), vselect(vge(x, vsplat(3)), dy, dy * slope));
}
FORMULA(hard_swish, 1, 0, CHEAP);
FORMULA(hard_swish_grad, 2, 0, CHEAP);

static inline vec sine(vec x) { return vsin(x); }
static inline vec sine_grad(vec x, vec dy) { return dy * vcos(x); }
static inline vec cosine(vec x) { return vcos(x); }
static inline vec cosine_grad(vec x, vec dy) { return -dy * vsin(x); }
FORMULA(sine, 1, 0, COSTLY);
FORMULA(sine_grad, 2, 0, COSTLY);
FORMULA(cosine, 1, 0, COSTLY);
FORMULA(cosine_grad, 2, 0, COSTLY);

static inline vec inverse_root(vec x) { return 1 / vsqrt(x); }
static inline vec inverse_root_grad(vec y, vec dy) { return -dy / 2 * y * y * y; }
FORMULA(inverse_root, 1, 0, COSTLY);
FORMULA(inverse_root_grad, 2, 0, CHEAP);
