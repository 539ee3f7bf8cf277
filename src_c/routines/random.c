#include "kernels/random.h"

#include "core/check.h"
#include "core/twister.h"

static thnn_status start_drawing(call *c, const thnn_generator *generator, thnn_inout *output,
                                 unsigned flags)
{
    if (!generator)
        return FAIL(TYPE, "generator is missing");
    TRY(call_updates(c, "output", output, DENSE | flags));
    return call_start(c);
}

thnn_status thnn_uniform(thnn_generator *generator, thnn_inout output, double a, double b)
{
    CALL(c);
    TRY(start_drawing(c, generator, &output, 0));
    DISPATCH(fill_uniform, c->dtype)(generator, output, a, b);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_normal(thnn_generator *generator, thnn_inout output, double mean, double std)
{
    CALL(c);
    if (!(std >= 0))
        return FAIL(VALUE, "std is %g, expected 0 or more", std);
    TRY(start_drawing(c, generator, &output, 0));
    DISPATCH(fill_normal, c->dtype)(generator, output, mean, std);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_bernoulli(thnn_generator *generator, thnn_inout output, double p)
{
    CALL(c);
    if (!(p >= 0 && p <= 1))
        return FAIL(VALUE, "p is %g, expected 0 to 1", p);
    TRY(start_drawing(c, generator, &output, 0));
    DISPATCH(fill_bernoulli, c->dtype)(generator, output, p);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_randperm(thnn_generator *generator, thnn_inout output)
{
    CALL(c);
    TRY(start_drawing(c, generator, &output, INDICES));
    int64_t *order = output->data;
    const int64_t n = count_of(output);
    for (int64_t i = 0; i < n; i++)
        order[i] = i;
    for (int64_t i = 0; i < n - 1; i++) {
        const int64_t other = i + twister_next(generator) % (n - i), kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
    return call_finish(c, THNN_OK);
}
