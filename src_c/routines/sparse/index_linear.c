#include "routines/sparse/entries.h"
#include "thnn/sparse.h"

static bool normalises(thnn_in weight, thnn_in bias)
{
    return weight && weight->rank == 2 && weight->size[1] == ROW_HEADER + bias->size[0];
}

static thnn_status check_bias(call *c, thnn_in bias)
{
    TRY(check_rank(c, bias, 1, 1));
    return check_filled(c, bias, 0);
}

static thnn_status check_weight(call *c, thnn_in weight, thnn_in bias)
{
    const int64_t out = bias->size[0];
    TRY(check_rank(c, weight, 2, 2));
    if (weight->size[1] == out || normalises(weight, bias))
        return THNN_OK;
    return FAIL(VALUE,
                "weight has shape %s, expected rows of %" PRId64 " like bias, or of %" PRId64
                " to normalise",
                SHAPE_TEXT(weight), out, ROW_HEADER + out);
}

static int64_t gradient_width(thnn_in weight, thnn_in bias)
{
    return (normalises(weight, bias) ? 2 : 1) * bias->size[0];
}

static thnn_tensor columns_of(thnn_in t, int64_t first, int64_t count)
{
    thnn_tensor part = *t;
    view_slice(&part, 1, first, count, 1);
    return part;
}

static int64_t integer_at(thnn_in vector, int64_t i)
{
    return ((const int64_t *)vector->data)[i * vector->stride[0]];
}

/* `cumSumSizes` may be NULL. */
static thnn_status read_entries(call *c, entry_list *entries, thnn_in keys, int64_t keysOffset,
                                thnn_in values, thnn_in sizes, thnn_in cumSumSizes, thnn_in weight)
{
    TRY(check_rank(c, keys, 1, 1));
    TRY(check_rank(c, sizes, 1, 1));
    CHECK_SHAPE(values, keys);
    CHECK_SHAPE(cumSumSizes, sizes);
    TRY(read_keys(c, entries, keys, keysOffset, weight));

    int64_t e = 0;
    for (int64_t sample = 0; sample < sizes->size[0]; sample++) {
        const int64_t size = integer_at(sizes, sample), left = entries->count - e;
        if (size < 0 || size > left)
            return FAIL(VALUE,
                        "sizes[%" PRId64 "] is %" PRId64 ", expected 0 to the %" PRId64
                        " keys that are left",
                        sample, size, left);
        for (const int64_t end = e + size; e < end; e++) {
            entries->at[e].row[SAMPLE] = sample;
            entries->at[e].value = float_at(values, e * values->stride[0]);
        }
        if (cumSumSizes && integer_at(cumSumSizes, sample) != e)
            return FAIL(VALUE,
                        "cumSumSizes[%" PRId64 "] is %" PRId64 ", expected %" PRId64
                        ", the sum of sizes so far",
                        sample, integer_at(cumSumSizes, sample), e);
    }
    if (e < entries->count)
        return FAIL(VALUE, "sizes add up to %" PRId64 ", expected %" PRId64 ", the number of keys",
                    e, entries->count);
    return THNN_OK;
}

thnn_status thnn_IndexLinear_updateOutput(thnn_in keys, int64_t keysOffset, thnn_in values,
                                          thnn_in sizes, thnn_in cumSumSizes, thnn_out output,
                                          thnn_inout weight, thnn_in bias,
                                          thnn_out normalizedValues, int64_t train)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(keys, INDICES);
    READS(values, ANY_STRIDES);
    READS(sizes, INDICES);
    READS(cumSumSizes, INDICES);
    READS(bias, ANY_STRIDES);
    TRY(check_bias(c, bias));
    const bool normalising = normalises(weight, bias);
    if (normalising && train)
        UPDATES(weight, ANY_STRIDES);
    else
        READS(weight, ANY_STRIDES);
    TRY(check_weight(c, weight, bias));

    entry_list entries;
    TRY(read_entries(c, &entries, keys, keysOffset, values, sizes, cumSumSizes, weight));
    WRITES(output, SHAPE(sizes->size[0], bias->size[0]), ANY_STRIDES);
    if (normalising)
        WRITES(normalizedValues, values, DENSE);
    TRY(call_start(c));
    if (normalising)
        DISPATCH(normalise_values, c->dtype)(weight, entries, normalizedValues, train != 0);
    const thnn_tensor table = columns_of(weight, normalising ? ROW_HEADER : 0, bias->size[0]);
    sparse_product(output, &table, bias, entries);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_IndexLinear_accGradParameters(thnn_in keys, int64_t keysOffset, thnn_in values,
                                               thnn_in sizes, thnn_unused cumSumSizes,
                                               thnn_in gradOutput, thnn_out gradWeight,
                                               thnn_inout gradBias, thnn_in weight, thnn_in bias,
                                               thnn_unused valuesBuffer, double weightDecay,
                                               double scale)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(keys, INDICES);
    READS(values, ANY_STRIDES);
    READS(sizes, INDICES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(bias, ANY_STRIDES);
    UPDATES(gradBias, ANY_STRIDES);
    TRY(check_bias(c, bias));
    TRY(check_weight(c, weight, bias));
    CHECK_SHAPE(gradBias, bias);

    entry_list entries;
    TRY(read_entries(c, &entries, keys, keysOffset, values, sizes, NULL, weight));
    CHECK_SHAPE(gradOutput, SHAPE(sizes->size[0], bias->size[0]));
    WRITES(gradWeight, SHAPE(entries.count, gradient_width(weight, bias)), DENSE);
    TRY(call_start(c));
    DISPATCH(expand_rows, c->dtype)(gradWeight, gradOutput, entries, scale);
    add_batch_sum(gradBias, gradOutput, scale);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_IndexLinear_updateParameters(thnn_in gradWeight, thnn_in gradBias,
                                              thnn_inout weight, thnn_inout bias,
                                              thnn_in runningKeys, thnn_unused cumSumSizes,
                                              int64_t keysOffset, double weightDecay,
                                              double learningRate)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(gradWeight, ANY_STRIDES);
    READS(gradBias, ANY_STRIDES);
    UPDATES(weight, ANY_STRIDES);
    UPDATES(bias, ANY_STRIDES);
    READS(runningKeys, INDICES);
    TRY(check_bias(c, bias));
    TRY(check_weight(c, weight, bias));
    TRY(check_rank(c, runningKeys, 1, 1));
    CHECK_SHAPE(gradWeight, SHAPE(runningKeys->size[0], gradient_width(weight, bias)));
    CHECK_SHAPE(gradBias, bias);

    entry_list entries;
    TRY(read_keys(c, &entries, runningKeys, keysOffset, weight));
    TRY(call_start(c));
    if (normalises(weight, bias)) {
        const int64_t out = bias->size[0];
        const thnn_tensor for_shift = columns_of(gradWeight, 0, out);
        const thnn_tensor for_weights = columns_of(gradWeight, out, out);
        DISPATCH(scatter_normalised, c->dtype)(weight, &for_shift, &for_weights, entries,
                                               -learningRate, weightDecay);
    } else {
        DISPATCH(scatter_rows, c->dtype)(weight, gradWeight, entries, -learningRate, weightDecay);
    }
    add_multiple(bias, gradBias, -learningRate);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_IndexLinear_accUpdateGradParameters(thnn_in keys, int64_t keysOffset,
                                                     thnn_in values, thnn_in sizes,
                                                     thnn_unused cumSumSizes, thnn_in gradOutput,
                                                     thnn_inout weight, thnn_inout bias,
                                                     double weightDecay, double scale)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(keys, INDICES);
    READS(values, ANY_STRIDES);
    READS(sizes, INDICES);
    READS(gradOutput, ANY_STRIDES);
    UPDATES(weight, ANY_STRIDES);
    UPDATES(bias, ANY_STRIDES);
    TRY(check_bias(c, bias));
    TRY(check_weight(c, weight, bias));

    entry_list entries;
    TRY(read_entries(c, &entries, keys, keysOffset, values, sizes, NULL, weight));
    CHECK_SHAPE(gradOutput, SHAPE(sizes->size[0], bias->size[0]));
    TRY(call_start(c));
    if (normalises(weight, bias)) {
        const thnn_tensor rates = columns_of(weight, ROW_RATE, 1);
        DISPATCH(scatter_normalised, c->dtype)(weight, gradOutput, gradOutput, entries, -scale,
                                               weightDecay);
        if (bias->size[0] == 1)
            DISPATCH(clear_rows, c->dtype)(&rates, entries);
    } else {
        DISPATCH(scatter_rows, c->dtype)(weight, gradOutput, entries, -scale, weightDecay);
    }
    add_batch_sum(bias, gradOutput, -scale);
    return call_finish(c, THNN_OK);
}
