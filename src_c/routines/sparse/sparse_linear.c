#include "routines/sparse/entries.h"
#include "thnn/sparse.h"

/* (entries, [row, column, value]), or (N, entries, [column, value]). */
typedef enum { COORDINATES, LEGACY } format;

enum { UNKNOWN_BATCH = -1 };

static thnn_status check_format(call *c, thnn_in input, format f)
{
    if (f == LEGACY ? input->rank == 3 && input->size[2] == 2
                    : input->rank == 2 && input->size[1] == 3)
        return THNN_OK;
    return FAIL(VALUE, "%s has shape %s, expected %s", name_of(input), SHAPE_TEXT(input),
                f == LEGACY ? "(N, entries, 2)" : "(entries, 3)");
}

static thnn_status check_parameters(call *c, thnn_in weight, thnn_in bias)
{
    TRY(check_rank(c, weight, 2, 2));
    return check_sizes(c, bias, 1, weight->size);
}

static inline thnn_status read_index(call *c, thnn_in input, int64_t offset, const char *what,
                                     int64_t limit, int64_t *index)
{
    const double number = float_at(input, offset);
    /* Converting is undefined out of range, so that is tested first, in a way that NaN fails. */
    *index = number >= 0 && number < (double)limit ? (int64_t)number : 0;
    if ((double)*index == number && *index < limit)
        return THNN_OK;
    return FAIL(INDEX, "%s holds %s %.17g, expected a whole number from 0 to below %" PRId64,
                name_of(input), what, number, limit);
}

/* Leaves out the entries of value 0. With UNKNOWN_BATCH, rows are not read. */
static thnn_status read_entries(call *c, entry_list *entries, thnn_in input, format f,
                                int64_t batch, thnn_in weight)
{
    thnn_tensor groups = *input;
    if (f == COORDINATES)
        view_insert_axis(&groups, 0, 1, 0);
    const int64_t field = groups.stride[2], column = f == COORDINATES ? field : 0;
    TRY(allocate_entries(c, entries, groups.size[0] * groups.size[1]));

    entry *next = entries->at;
    for (int64_t group = 0; entries->count && group < groups.size[0]; group++)
        for (int64_t i = 0; i < groups.size[1]; i++) {
            const int64_t at = group * groups.stride[0] + i * groups.stride[1];
            entry e = {{[SAMPLE] = group}, float_at(input, at + column + field)};
            if (e.value == 0)
                continue;
            TRY(read_index(c, input, at + column, "column", weight->size[1], &e.row[KEY]));
            if (f == COORDINATES && batch != UNKNOWN_BATCH)
                TRY(read_index(c, input, at, "row", batch, &e.row[SAMPLE]));
            *next++ = e;
        }
    entries->count = next - entries->at;
    return THNN_OK;
}

/* An entry for each column in use, which links it to the same column of another table. */
static thnn_status read_columns(call *c, entry_list *columns, thnn_in input, format f,
                                thnn_in weight)
{
    TRY(check_format(c, input, f));
    TRY(read_entries(c, columns, input, f, UNKNOWN_BATCH, weight));
    TRY(drop_repeated_keys(c, columns));
    for (entry *e = columns->at; e < columns->at + columns->count; e++)
        *e = (entry){{e->row[KEY], e->row[KEY]}, 1};
    return THNN_OK;
}

/* The engine picks rows, and this layer columns. */
static thnn_tensor table_of(thnn_in weight)
{
    thnn_tensor table = *weight;
    view_swap_axes(&table, 0, 1);
    return table;
}

static thnn_status forward(call *c, format f, thnn_in input, thnn_out output, thnn_in weight,
                           thnn_in bias)
{
    SCRATCH_SCOPE;
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(bias, ANY_STRIDES);
    TRY(check_format(c, input, f));
    TRY(check_parameters(c, weight, bias));
    const thnn_in sized = f == LEGACY ? input : output;
    const int64_t batch = sized && sized->rank > 0 ? sized->size[0] : 0;
    WRITES(output, SHAPE(batch, weight->size[0]), ANY_STRIDES);
    if (batch == 0 && count_of(input) > 0)
        return FAIL(VALUE,
                    "output has no rows, expected one for each sample: it gives the batch size");

    entry_list entries;
    TRY(read_entries(c, &entries, input, f, batch, weight));
    TRY(call_start(c));
    const thnn_tensor table = table_of(weight);
    sparse_product(output, &table, bias, entries);
    return call_finish(c, THNN_OK);
}

static thnn_status accumulate(call *c, format f, thnn_in input, thnn_in gradOutput,
                              thnn_inout gradWeight, thnn_inout gradBias, thnn_in weight,
                              double weightDecay, double scale)
{
    SCRATCH_SCOPE;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    UPDATES(gradWeight, ANY_STRIDES);
    UPDATES(gradBias, ANY_STRIDES);
    TRY(check_format(c, input, f));
    TRY(check_parameters(c, weight, gradBias));
    TRY(check_rank(c, gradOutput, 2, 2));
    const int64_t batch = (f == LEGACY ? input : gradOutput)->size[0];
    CHECK_SHAPE(gradOutput, SHAPE(batch, weight->size[0]));
    CHECK_SHAPE(gradWeight, weight);

    entry_list entries;
    TRY(read_entries(c, &entries, input, f, batch, weight));
    TRY(call_start(c));
    const thnn_tensor table = table_of(gradWeight);
    DISPATCH(scatter_rows, c->dtype)(&table, gradOutput, entries, scale, 0);
    add_batch_sum(gradBias, gradOutput, scale);
    if (weightDecay != 0 && batch > 0)
        add_multiple(gradWeight, weight, weightDecay);
    return call_finish(c, THNN_OK);
}

static thnn_status descend(call *c, format f, thnn_inout weight, thnn_inout bias,
                           thnn_in gradWeight, thnn_in gradBias, thnn_in lastInput,
                           double learningRate)
{
    SCRATCH_SCOPE;
    UPDATES(weight, ANY_STRIDES);
    UPDATES(bias, ANY_STRIDES);
    READS(gradWeight, ANY_STRIDES);
    READS(gradBias, ANY_STRIDES);
    READS(lastInput, ANY_STRIDES);
    TRY(check_parameters(c, weight, bias));
    CHECK_SHAPE(gradWeight, weight);
    CHECK_SHAPE(gradBias, bias);

    entry_list columns;
    TRY(read_columns(c, &columns, lastInput, f, weight));
    TRY(call_start(c));
    const thnn_tensor table = table_of(weight), gradients = table_of(gradWeight);
    DISPATCH(scatter_rows, c->dtype)(&table, &gradients, columns, -learningRate, 0);
    add_multiple(bias, gradBias, -learningRate);
    return call_finish(c, THNN_OK);
}

static thnn_status clear(call *c, format f, thnn_inout gradWeight, thnn_inout gradBias,
                         thnn_in lastInput)
{
    SCRATCH_SCOPE;
    UPDATES(gradWeight, ANY_STRIDES);
    UPDATES(gradBias, ANY_STRIDES);
    READS(lastInput, ANY_STRIDES);
    TRY(check_parameters(c, gradWeight, gradBias));

    entry_list columns;
    TRY(read_columns(c, &columns, lastInput, f, gradWeight));
    TRY(call_start(c));
    const thnn_tensor table = table_of(gradWeight);
    DISPATCH(clear_rows, c->dtype)(&table, columns);
    DISPATCH(map, c->dtype)(gradBias, EXPRESSION(constant, .settings = {0}));
    return call_finish(c, THNN_OK);
}

thnn_status thnn_SparseLinear_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                           thnn_in bias)
{
    CALL(c);
    return forward(c, COORDINATES, input, output, weight, bias);
}

thnn_status thnn_SparseLinear_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                thnn_inout gradWeight, thnn_inout gradBias,
                                                thnn_in weight, thnn_unused bias,
                                                double weightDecay, double scale)
{
    CALL(c);
    return accumulate(c, COORDINATES, input, gradOutput, gradWeight, gradBias, weight, weightDecay,
                      scale);
}

thnn_status thnn_SparseLinear_updateParameters(thnn_inout weight, thnn_inout bias,
                                               thnn_in gradWeight, thnn_in gradBias,
                                               thnn_in lastInput, double learningRate)
{
    CALL(c);
    return descend(c, COORDINATES, weight, bias, gradWeight, gradBias, lastInput, learningRate);
}

thnn_status thnn_SparseLinear_zeroGradParameters(thnn_inout gradWeight, thnn_inout gradBias,
                                                 thnn_in lastInput)
{
    CALL(c);
    return clear(c, COORDINATES, gradWeight, gradBias, lastInput);
}

thnn_status thnn_SparseLinear_legacyUpdateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                 thnn_in bias)
{
    CALL(c);
    return forward(c, LEGACY, input, output, weight, bias);
}

thnn_status thnn_SparseLinear_legacyAccGradParameters(thnn_in input, thnn_in gradOutput,
                                                      thnn_inout gradWeight, thnn_inout gradBias,
                                                      thnn_in weight, thnn_unused bias,
                                                      double weightDecay, double scale)
{
    CALL(c);
    return accumulate(c, LEGACY, input, gradOutput, gradWeight, gradBias, weight, weightDecay,
                      scale);
}

thnn_status thnn_SparseLinear_legacyUpdateParameters(thnn_inout weight, thnn_inout bias,
                                                     thnn_in gradWeight, thnn_in gradBias,
                                                     thnn_in lastInput, double learningRate)
{
    CALL(c);
    return descend(c, LEGACY, weight, bias, gradWeight, gradBias, lastInput, learningRate);
}

thnn_status thnn_SparseLinear_legacyZeroGradParameters(thnn_inout gradWeight, thnn_inout gradBias,
                                                       thnn_in lastInput)
{
    CALL(c);
    return clear(c, LEGACY, gradWeight, gradBias, lastInput);
}
