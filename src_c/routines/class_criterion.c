/* The criterions whose targets are classes. */
#include "kernels/class_margin.h"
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

static double hinge_scale(const class_hinge *hinge, bool averaged)
{
    return averaged ? 1 / (double)max64(sample_count(hinge->batch.input), 1) : 1;
}

static thnn_status hinge_forward(call *c, const class_hinge *hinge, thnn_out output,
                                 bool sizeAverage, bool reduce)
{
    WRITES(output, SHAPE(reduce ? 1 : sample_count(hinge->batch.input)), DENSE);
    TRY(call_start(c));
    const double sum = DISPATCH(class_margin, c->dtype)(hinge, reduce ? NULL : output);
    if (reduce)
        set_scalar(output, sum * hinge_scale(hinge, sizeAverage));
    return call_finish(c, THNN_OK);
}

static thnn_status hinge_backward(call *c, const class_hinge *hinge, thnn_in gradOutput,
                                  thnn_out gradInput, bool sizeAverage, bool reduce)
{
    READS(gradOutput, DENSE);
    CHECK_SHAPE(gradOutput, SHAPE(reduce ? 1 : sample_count(hinge->batch.input)));
    WRITES(gradInput, hinge->batch.input, DENSE);
    TRY(call_start(c));
    const double scale = hinge_scale(hinge, sizeAverage && reduce);
    DISPATCH(class_margin_grad, c->dtype)(hinge, gradOutput, scale, gradInput);
    return call_finish(c, THNN_OK);
}

static thnn_status read_one_label(call *c, thnn_in input, thnn_in target, int64_t p,
                                  thnn_in weights, double margin, class_hinge *hinge)
{
    TRY(check_range(c, "p", p, 1, 2));
    *hinge = (class_hinge){.margin = margin, .squared = p == 2};
    return read_batch(c, input, 1, 2, DENSE, target, weights, NULL, &hinge->batch);
}

thnn_status thnn_MultiMarginCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                   bool sizeAverage, int64_t p, thnn_in weights,
                                                   double margin, bool reduce)
{
    CALL(c);
    class_hinge hinge;
    TRY(read_one_label(c, input, target, p, weights, margin, &hinge));
    return hinge_forward(c, &hinge, output, sizeAverage, reduce);
}

thnn_status thnn_MultiMarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                      thnn_in gradOutput, thnn_out gradInput,
                                                      bool sizeAverage, int64_t p, thnn_in weights,
                                                      double margin, bool reduce)
{
    CALL(c);
    class_hinge hinge;
    TRY(read_one_label(c, input, target, p, weights, margin, &hinge));
    return hinge_backward(c, &hinge, gradOutput, gradInput, sizeAverage, reduce);
}

static thnn_status read_label_lists(call *c, thnn_in input, thnn_in target, class_hinge *hinge)
{
    const int64_t end_of_list = -1;
    READS(input, DENSE);
    READS(target, INDICES);
    TRY(check_rank(c, input, 1, 2));
    TRY(check_filled(c, input, class_axis(input)));
    CHECK_SHAPE(target, input);
    *hinge = (class_hinge){.batch = {.input = input, .target = target}, .margin = 1};
    return check_classes(c, target, class_count(input), &end_of_list);
}

thnn_status thnn_MultiLabelMarginCriterion_updateOutput(thnn_in input, thnn_in target,
                                                        thnn_out output, thnn_out isTarget,
                                                        bool sizeAverage, bool reduce)
{
    CALL(c);
    class_hinge hinge;
    TRY(read_label_lists(c, input, target, &hinge));
    WRITES(isTarget, hinge.batch.input, DENSE);
    hinge.is_target = isTarget;
    return hinge_forward(c, &hinge, output, sizeAverage, reduce);
}

thnn_status thnn_MultiLabelMarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                           thnn_in gradOutput, thnn_out gradInput,
                                                           thnn_in isTarget, bool sizeAverage,
                                                           bool reduce)
{
    CALL(c);
    class_hinge hinge;
    TRY(read_label_lists(c, input, target, &hinge));
    READS(isTarget, DENSE);
    CHECK_SHAPE(isTarget, hinge.batch.input);
    TRY(check_probabilities(c, isTarget));
    hinge.is_target = isTarget;
    return hinge_backward(c, &hinge, gradOutput, gradInput, sizeAverage, reduce);
}
