/* The criterions that compare element with element. */
#include "thnn/criterion.h"

#include "kernels/activation.h"
#include "routines/loss.h"

typedef struct {
    const formula *const *value, *const *grad;
} loss;

#define LOSS(name) (&(const loss){name##_formula_builds, name##_grad_formula_builds})

/* Names a call's inputs, and lists them in `e`. */
static thnn_status read_operands(call *c, thnn_in input, thnn_in target, thnn_in weights,
                                 expression *e)
{
    READS(input, ELEMENTWISE);
    READS(target, ELEMENTWISE);
    READS(weights, ELEMENTWISE | OPTIONAL);
    TRY(check_count(c, target, count_of(input)));
    TRY(check_count(c, weights, count_of(input)));
    e->inputs[0] = input;
    e->inputs[1] = target;
    e->inputs[2] = weights;
    return THNN_OK;
}

static double divisor(thnn_in input, bool sizeAverage)
{
    return sizeAverage ? (double)max64(count_of(input), 1) : 1;
}

/* output = e, or its sum. */
static thnn_status write_losses(call *c, thnn_out output, bool sizeAverage, bool reduce,
                                const expression *e)
{
    const thnn_in input = e->inputs[0];
    if (reduce)
        WRITES(output, SHAPE(1), ANY_STRIDES);
    else
        WRITES(output, input, ELEMENTWISE);
    TRY(call_start(c));
    if (reduce)
        set_scalar(output, DISPATCH(map_sum, c->dtype)(e) / divisor(input, sizeAverage));
    else
        DISPATCH(map, c->dtype)(output, e);
    return call_finish(c, THNN_OK);
}

static thnn_status forward(call *c, thnn_in input, thnn_in target, thnn_out output,
                           bool sizeAverage, bool reduce, const loss *f)
{
    expression e = {.builds = f->value};
    TRY(read_operands(c, input, target, NULL, &e));
    return write_losses(c, output, sizeAverage, reduce, &e);
}

static thnn_status backward(call *c, thnn_in input, thnn_in target, thnn_in weights,
                            thnn_in gradOutput, thnn_out gradInput, bool sizeAverage, bool reduce,
                            const loss *f)
{
    expression e = {.builds = f->grad};
    TRY(read_operands(c, input, target, weights, &e));
    input = e.inputs[0];
    READS(gradOutput, ELEMENTWISE);
    if (reduce)
        CHECK_SHAPE(gradOutput, SHAPE(1));
    else
        TRY(check_count(c, gradOutput, count_of(input)));
    WRITES(gradInput, input, ELEMENTWISE);
    TRY(call_start(c));
    union {
        float f32;
        double f64;
    } share; /* of each element in the gradient of a reduced loss */
    thnn_tensor repeated = {
        .data = &share, .dtype = c->dtype, .rank = 1, .size = {count_of(input)}};
    if (reduce)
        set_scalar(&repeated, value_at(gradOutput, 0) / divisor(input, sizeAverage));
    e.inputs[weights ? 3 : 2] = reduce ? &repeated : gradOutput;
    DISPATCH(map, c->dtype)(gradInput, &e);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_AbsCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                           bool sizeAverage, bool reduce)
{
    CALL(c);
    return forward(c, input, target, output, sizeAverage, reduce, LOSS(absolute_error));
}

thnn_status thnn_AbsCriterion_updateGradInput(thnn_in input, thnn_in target, thnn_in gradOutput,
                                              thnn_out gradInput, bool sizeAverage, bool reduce)
{
    CALL(c);
    return backward(c, input, target, NULL, gradOutput, gradInput, sizeAverage, reduce,
                    LOSS(absolute_error));
}

thnn_status thnn_MSECriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                           bool sizeAverage, bool reduce)
{
    CALL(c);
    return forward(c, input, target, output, sizeAverage, reduce, LOSS(squared_error));
}

thnn_status thnn_MSECriterion_updateGradInput(thnn_in input, thnn_in target, thnn_in gradOutput,
                                              thnn_out gradInput, bool sizeAverage, bool reduce)
{
    CALL(c);
    return backward(c, input, target, NULL, gradOutput, gradInput, sizeAverage, reduce,
                    LOSS(squared_error));
}

thnn_status thnn_SmoothL1Criterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                bool sizeAverage, bool reduce)
{
    CALL(c);
    return forward(c, input, target, output, sizeAverage, reduce, LOSS(smooth_error));
}

thnn_status thnn_SmoothL1Criterion_updateGradInput(thnn_in input, thnn_in target,
                                                   thnn_in gradOutput, thnn_out gradInput,
                                                   bool sizeAverage, bool reduce)
{
    CALL(c);
    return backward(c, input, target, NULL, gradOutput, gradInput, sizeAverage, reduce,
                    LOSS(smooth_error));
}

thnn_status thnn_DistKLDivCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                 bool sizeAverage, bool reduce)
{
    CALL(c);
    return forward(c, input, target, output, sizeAverage, reduce, LOSS(divergence));
}

thnn_status thnn_DistKLDivCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                    thnn_in gradOutput, thnn_out gradInput,
                                                    bool sizeAverage, bool reduce)
{
    CALL(c);
    return backward(c, input, target, NULL, gradOutput, gradInput, sizeAverage, reduce,
                    LOSS(divergence));
}

thnn_status thnn_SoftMarginCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                  bool sizeAverage, bool reduce)
{
    CALL(c);
    return forward(c, input, target, output, sizeAverage, reduce, LOSS(soft_hinge));
}

thnn_status thnn_SoftMarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                     thnn_in gradOutput, thnn_out gradInput,
                                                     bool sizeAverage, bool reduce)
{
    CALL(c);
    return backward(c, input, target, NULL, gradOutput, gradInput, sizeAverage, reduce,
                    LOSS(soft_hinge));
}

thnn_status thnn_BCECriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                           bool sizeAverage, thnn_in weights, bool reduce)
{
    CALL(c);
    expression e = {.builds = (weights ? LOSS(weighted_entropy) : LOSS(entropy))->value};
    TRY(read_operands(c, input, target, weights, &e));
    TRY(check_probabilities(c, e.inputs[0]));
    return write_losses(c, output, sizeAverage, reduce, &e);
}

thnn_status thnn_BCECriterion_updateGradInput(thnn_in input, thnn_in target, thnn_in gradOutput,
                                              thnn_out gradInput, bool sizeAverage, thnn_in weights,
                                              bool reduce)
{
    CALL(c);
    return backward(c, input, target, weights, gradOutput, gradInput, sizeAverage, reduce,
                    weights ? LOSS(weighted_entropy) : LOSS(entropy));
}

thnn_status thnn_MarginCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                              bool sizeAverage, double margin)
{
    CALL(c);
    expression *e = EXPRESSION(hinge, .settings = {margin});
    TRY(read_operands(c, input, target, NULL, e));
    return write_losses(c, output, sizeAverage, true, e);
}

thnn_status thnn_MarginCriterion_updateGradInput(thnn_in input, thnn_in target, thnn_out gradInput,
                                                 bool sizeAverage, double margin)
{
    CALL(c);
    expression *e = EXPRESSION(hinge_grad, .settings = {margin});
    TRY(read_operands(c, input, target, NULL, e));
    WRITES(gradInput, e->inputs[0], ELEMENTWISE);
    TRY(call_start(c));
    e->settings[1] = 1 / divisor(gradInput, sizeAverage);
    DISPATCH(map, c->dtype)(gradInput, e);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_L1Cost_updateOutput(thnn_in input, thnn_out output)
{
    CALL(c);
    READS(input, ANY_STRIDES);
    return write_losses(c, output, false, true, EXPRESSION(absolute, {input}));
}

thnn_status thnn_L1Cost_updateGradInput(thnn_in input, thnn_unused gradOutput, thnn_out gradInput)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    WRITES(gradInput, input, ELEMENTWISE);
    TRY(call_start(c));
    DISPATCH(map, c->dtype)(gradInput, EXPRESSION(signum, {input}));
    return call_finish(c, THNN_OK);
}
