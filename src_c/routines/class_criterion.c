/* The criterions whose targets are classes. */
#include "kernels/likelihood.h"
#include "routines/loss.h"
#include "thnn/criterion.h"

/* Names scores with a class for each sample. `ignored` may be NULL. */
static thnn_status read_batch(call *c, thnn_in input, int lowest_rank, int highest_rank,
                              unsigned input_flags, thnn_in target, thnn_in weights,
                              const int64_t *ignored, labelled *batch)
{
    READS(input, input_flags);
    READS(target, INDICES);
    READS(weights, DENSE | OPTIONAL);
    TRY(check_rank(c, input, lowest_rank, highest_rank));
    TRY(check_filled(c, input, class_axis(input)));
    shape samples = *SHAPE(sample_count(input));
    for (int axis = 2; axis < input->rank; axis++)
        shape_append(&samples, input->size[axis]);
    CHECK_SHAPE(target, &samples);
    TRY(check_count(c, weights, class_count(input)));
    *batch = (labelled){input, target, weights, ignored ? *ignored : 0};
    return check_classes(c, target, class_count(input), ignored);
}

static thnn_status likelihood_forward(call *c, const labelled *batch, thnn_out output,
                                      thnn_out total_weight, bool sizeAverage, bool reduce)
{
    if (reduce)
        WRITES(output, SHAPE(1), ANY_STRIDES);
    else
        WRITES(output, batch->target, DENSE);
    WRITES(total_weight, SHAPE(1), ANY_STRIDES);
    TRY(call_start(c));
    const tally sum = DISPATCH(likelihood, c->dtype)(batch, reduce ? NULL : output);
    set_scalar(total_weight, sum.weight);
    if (reduce)
        set_scalar(output, sizeAverage && sum.weight != 0 ? sum.loss / sum.weight : sum.loss);
    return call_finish(c, THNN_OK);
}

static thnn_status likelihood_backward(call *c, const labelled *batch, thnn_in gradOutput,
                                       thnn_out gradInput, thnn_in total_weight, bool sizeAverage,
                                       bool reduce)
{
    READS(gradOutput, DENSE);
    if (reduce)
        CHECK_SHAPE(gradOutput, SHAPE(1));
    else
        CHECK_SHAPE(gradOutput, batch->target);
    double total = 1;
    if (reduce || batch->input->rank == 1) {
        READS(total_weight, ANY_STRIDES);
        CHECK_SHAPE(total_weight, SHAPE(1));
        total = value_at(total_weight, 0);
    }
    WRITES(gradInput, batch->input, DENSE);
    TRY(call_start(c));
    const double scale = total <= 0 ? 0 : reduce && sizeAverage ? 1 / total : 1;
    DISPATCH(likelihood_grad, c->dtype)(batch, gradOutput, scale, gradInput);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_ClassNLLCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                bool sizeAverage, thnn_in weights,
                                                thnn_out total_weight, int64_t ignore_index,
                                                bool reduce)
{
    CALL(c);
    labelled batch;
    TRY(read_batch(c, input, 1, 2, ANY_STRIDES, target, weights, &ignore_index, &batch));
    return likelihood_forward(c, &batch, output, total_weight, sizeAverage, reduce);
}

thnn_status thnn_ClassNLLCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                   thnn_in gradOutput, thnn_out gradInput,
                                                   bool sizeAverage, thnn_in weights,
                                                   thnn_in total_weight, int64_t ignore_index,
                                                   bool reduce)
{
    CALL(c);
    labelled batch;
    TRY(read_batch(c, input, 1, 2, ANY_STRIDES, target, weights, &ignore_index, &batch));
    return likelihood_backward(c, &batch, gradOutput, gradInput, total_weight, sizeAverage, reduce);
}

thnn_status thnn_SpatialClassNLLCriterion_updateOutput(thnn_in input, thnn_in target,
                                                       thnn_out output, bool sizeAverage,
                                                       thnn_in weights, thnn_out total_weight,
                                                       int64_t ignore_index, bool reduce)
{
    CALL(c);
    labelled batch;
    TRY(read_batch(c, input, 4, 4, ANY_STRIDES, target, weights, &ignore_index, &batch));
    return likelihood_forward(c, &batch, output, total_weight, sizeAverage, reduce);
}

thnn_status thnn_SpatialClassNLLCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                          thnn_in gradOutput, thnn_out gradInput,
                                                          bool sizeAverage, thnn_in weights,
                                                          thnn_in total_weight,
                                                          int64_t ignore_index, bool reduce)
{
    CALL(c);
    labelled batch;
    TRY(read_batch(c, input, 4, 4, ANY_STRIDES, target, weights, &ignore_index, &batch));
    return likelihood_backward(c, &batch, gradOutput, gradInput, total_weight, sizeAverage, reduce);
}
