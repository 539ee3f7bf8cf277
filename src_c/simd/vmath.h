/* exp, log and their kin, within 3 ULP on every ISA, subnormals included.
 *
 * The polynomials are minimax fits of the relative error, highest power first. */
#pragma once

#include "simd/simd.h"

/* LN2_HIGH has so few bits that its product with any exponent is exact, without FMA too. */
#define LN2_HIGH BY_DTYPE(0x1.62e4p-1f, 0x1.62e42feep-1)
#define LN2_LOW BY_DTYPE(0x1.7f7d1cp-20f, 0x1.a39ef35793c76p-33)
#define MANTISSA_BITS BY_DTYPE(23, 52)
/* Adding this rounds to a whole number, and leaves it in the low bits. */
#define ROUNDER BY_DTYPE(0x1.8p23f, 0x1.8p52)
/* Beyond these, exp is 0 or infinite. */
#define EXP_LOWEST BY_DTYPE(-104.0f, -746.0)
#define EXP_HIGHEST BY_DTYPE(89.0f, 710.0)

typedef BY_DTYPE(uint32_t, uint64_t) vbits __attribute__((vector_size(VECTOR_BYTES)));

INLINE vec polynomial(vec x, const real *coefficients, int count)
{
    vec sum = vsplat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++)
        sum = vfma(sum, x, vsplat(coefficients[i]));
    return sum;
}

/* Splits exp(x) into 2^n * exp(r), and returns r. */
INLINE vec exp_remainder(vec x, vec *n)
{
    *n = vfma(x, vsplat((real)M_LOG2E), vsplat(ROUNDER)) - ROUNDER;
    return vfnma(*n, vsplat(LN2_LOW), vfnma(*n, vsplat(LN2_HIGH), x));
}

/* Splits exp(x) into 2^n * (1 + q), and returns q with a small relative error. */
INLINE vec exp_fraction(vec x, vec *n)
{
#if THNN_BITS == 32
    static const real tail[] = {0.00138824956f, 0.00836658113f, 0.041667202f, 0.166665432f,
                                0.499999981f};
#else
    static const real tail[] = {2.5053921995001773e-08, 2.7626165845218054e-07,
                                2.7557407418139834e-06, 2.4801504965858697e-05,
                                0.00019841269718823284, 0.0013888888931808223,
                                0.008333333333389748,   0.041666666666576056,
                                0.16666666666666588,    0.5000000000000006};
#endif
    const vec r = exp_remainder(x, n);
    return vfma(r * r, polynomial(r, tail, LENGTH(tail)), r);
}

/* Splits exp(x) into 2^n * m, and returns m. */
INLINE vec exp_mantissa(vec x, vec *n)
{
#if THNN_BITS == 32
    /* exp needs only an absolute error, which one term fewer gives. */
    static const real terms[] = {0.0082902294f, 0.0418983901f, 0.166676401f,
                                 0.499991461f,  0.999999705f,  1};
    return polynomial(exp_remainder(x, n), terms, LENGTH(terms));
#else
    return exp_fraction(x, n) + 1;
#endif
}

/* exp for x <= EXP_HIGHEST, which spares a clamp where the argument is known to be negative. */
INLINE vec vexp_bounded(vec x)
{
    vec n;
    const vec mantissa = exp_mantissa(vmax(vsplat(EXP_LOWEST), x), &n);
    return vscale(mantissa, n);
}

INLINE vec vexp(vec x) { return vexp_bounded(vmin(vsplat(EXP_HIGHEST), x)); }

/* 2^n for a whole n in the range of normal numbers. */
INLINE vec power_of_two(vec n)
{
    return (vec)((vbits)(n + (ROUNDER + BY_DTYPE(127, 1023))) << MANTISSA_BITS);
}

/* exp where the result is a normal number, but infinite from a little early up to EXP_HIGHEST. */
INLINE vec exp_near(vec x)
{
    vec n;
    const vec mantissa = exp_mantissa(x, &n);
    return mantissa * power_of_two(n);
}

/* Below this, exp(x) is lost beside 1. */
#define EXPM1_LOWEST BY_DTYPE(-20.0f, -40.0)

/* expm1 for x from EXPM1_LOWEST to -EXPM1_LOWEST. It gives +0 for -0. */
INLINE vec expm1_near(vec x)
{
    vec n;
    const vec q = exp_fraction(x, &n), scale = power_of_two(n);
    return vfma(scale, q, scale - 1);
}

INLINE vec vexpm1(vec x)
{
    vec n;
    const vec q = exp_fraction(vmin(vsplat(EXP_HIGHEST), vmax(vsplat(EXPM1_LOWEST), x)), &n);
    /* 2^n itself may overflow where the result does not, so apply most of it last. */
    const vec first = vmin(vsplat(MANTISSA_BITS + 8), n), scale = power_of_two(first);
    return vcopysign(vscale(vfma(scale, q, scale - 1), n - first), x);
}

INLINE vec vtanh(vec x)
{
    const vec t = expm1_near(vmin(vsplat(-EXPM1_LOWEST), 2 * vabs(x)));
    return vcopysign(t / (t + 2), x);
}

INLINE vec vsigmoid(vec x) { return 1 / (1 + vexp(-x)); }

/* log(2^n * (1 + f)) + small, for 1 + f between sqrt(1/2) and sqrt(2). With s = f / (2 + f),
 * log(1 + f) = 2 atanh(s) = f - s * (f - s^2 * tail(s^2)). */
INLINE vec log_from_parts(vec n, vec f, vec small)
{
#if THNN_BITS == 32
    static const real tail[] = {0.298730946f, 0.399774946f, 0.666667767f};
#else
    static const real tail[] = {0.14797515802510924, 0.15313902368984358, 0.18183569777529274,
                                0.22222198475173563, 0.28571428743271776, 0.39999999999411046,
                                0.6666666666666735};
#endif
    const vec s = f / (f + 2), z = s * s;
    const vec excess = vfnma(z, polynomial(z, tail, LENGTH(tail)), f);
    const vec low = vfnma(s, excess, vfma(n, vsplat(LN2_LOW), small));
    return vfma(n, vsplat(LN2_HIGH), f + low);
}

/* Splits a positive normal x into 2^n * (1 + f), and returns f. */
INLINE vec log_fraction(vec x, vec *n)
{
    const vbits one = (vbits)vsplat(1), lowest = (vbits)vsplat((real)M_SQRT1_2);
    const vbits biased = ((vbits)x + (one - lowest)) >> MANTISSA_BITS;
    *n = (vec)(biased | (vbits)vsplat(ROUNDER)) - (ROUNDER + BY_DTYPE(127, 1023));
    return (vec)((vbits)x + one - (biased << MANTISSA_BITS)) - 1;
}

/* Replaces `result` where x is not a positive finite number. */
INLINE vec log_special_cases(vec x, vec result)
{
    result = vselect(vlt(x, vsplat(INFINITY)), result, x);
    result = vselect(vlt(x, vzero()), vsplat(NAN), result);
    return vselect(veq(x, vzero()), vsplat(-INFINITY), result);
}

INLINE vec vlog(vec x)
{
    const mask subnormal = vlt(x, vsplat(BY_DTYPE(FLT_MIN, DBL_MIN)));
    vec n;
    const vec f = log_fraction(vselect(subnormal, x * (real)0x1p60, x), &n);
    return log_special_cases(x, log_from_parts(n - vkeep(subnormal, vsplat(60)), f, vzero()));
}

INLINE vec vlog1p(vec x)
{
    const vec sum = x + 1, rounding = (x - (sum - 1)) / sum;
    vec n;
    const vec f = log_fraction(sum, &n);
    return vselect(veq(sum, vsplat(1)), x, log_special_cases(sum, log_from_parts(n, f, rounding)));
}

/* log(1 + exp(x)). The logarithm's argument lies in [1, 2], where reducing it takes one choice. */
INLINE vec vsoftplus(vec x)
{
    const vec t = vexp_bounded(-vabs(x));
    const mask upper = vgt(t, vsplat((real)(M_SQRT2 - 1)));
    const vec f = vselect(upper, vfma(t, vsplat(0.5), vsplat(-0.5)), t);
    return vmax(vzero(), x) + log_from_parts(vkeep(upper, vsplat(1)), f, vzero());
}

/* So many deviations out, the tails of the normal distribution are lost beside 1. */
#define NORMAL_END BY_DTYPE(5.75f, 8.6)

/* log(erfc(t / sqrt(2))), the share of both tails, for t from 0 to NORMAL_END. The fit is weighted
 * by its effect on erf, so that the far tails are right only beside 1. */
INLINE vec log_normal_tails(vec t)
{
#if THNN_BITS == 32
    static const real terms[] = {-2.54379052e-06f, 3.36706526e-05f, -0.000156444607f,
                                 -3.6415947e-05f,  0.00483048283f,  -0.0363504116f,
                                 -0.318308243f,    -0.797884589f};
#else
    static const real terms[] = {
        8.562640880278615e-18,   -3.5961568249186773e-16, 5.400810827144769e-15,
        -5.9063793828668646e-15, -1.080832482525668e-12,  2.0761850278786972e-11,
        -2.2266874762883927e-10, 1.62807032926967e-09,    -8.506252588193088e-09,
        3.08333234541881e-08,    -6.25068642081883e-08,   -5.268863709664967e-08,
        9.069575421664211e-07,   -2.833819902745153e-06,  -1.626584826219413e-06,
        5.2163984394986676e-05,  -0.0002120268812398898,  3.6980953391929316e-05,
        0.004782111727352867,    -0.03633560235599048,    -0.31830988618382694,
        -0.7978845608028652};
#endif
    return t * polynomial(t, terms, LENGTH(terms));
}

INLINE vec verf(vec x)
{
    const vec t = vmin(vsplat(NORMAL_END), vabs(x) * (real)M_SQRT2);
    return vcopysign(expm1_near(log_normal_tails(t)), x);
}

/* Beyond this, the multiples of pi that `wave` takes off would not be exact. */
#define WAVE_END BY_DTYPE(8192.0f, 0x1p22)

__attribute__((noinline, unused)) static vec mend_far_lanes(vec y, vec x, bool cosine)
{
    for (int lane = 0; lane < LANES; lane++)
        if (fabs(x[lane]) > WAVE_END)
            y[lane] = (real)(cosine ? cos : sin)(x[lane]);
    return y;
}

/* Both are a sine within pi / 2 of one of their zeros, with the sign of its number. */
INLINE vec wave(vec x, bool cosine)
{
#if THNN_BITS == 32
    static const real pi[] = {0x1.92p+1f, 0x1.fb4p-11f, 0x1.444p-23f, 0x1.68c234p-38f};
    static const real tail[] = {2.60539088e-06f, -0.000198094353f, 0.00833306409f, -0.166666595f};
#else
    static const real pi[] = {0x1.921fb548p+1, -0x1.de973dc8p-30, -0x1.9d9cceb8p-61,
                              -0x1.1fc8f8cbb5bf7p-92};
    static const real tail[] = {2.7209433584049345e-15, -7.642969905796509e-13,
                                1.605893889304976e-10,  -2.5052106856974545e-08,
                                2.755731921096831e-06,  -0.00019841269841208256,
                                0.008333333333333191,   -0.16666666666666666};
#endif
    const real lead = cosine ? 0.5f : 0;
    vec r = vabs(x);
    const vec rounded = vfma(r, vsplat((real)M_1_PI), vsplat(lead)) + ROUNDER;
    const vec halves = (rounded - ROUNDER) - lead;
    UNROLL
    for (int i = 0; i < LENGTH(pi); i++)
        r = vfnma(halves, vsplat(pi[i]), r);
    const vec size = vfma(r * r * r, polynomial(r * r, tail, LENGTH(tail)), r);
    const vbits odd = (vbits)rounded << (THNN_BITS - 1);
    const vec y = (vec)((vbits)size ^ (cosine ? odd : odd ^ (vbits)sign_bits(x)));
    return mask_any(vgt(vabs(x), vsplat(WAVE_END))) ? mend_far_lanes(y, x, cosine) : y;
}

INLINE vec vsin(vec x) { return wave(x, false); }
INLINE vec vcos(vec x) { return wave(x, true); }
