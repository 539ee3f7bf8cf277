#include <math.h>

#include "routines/sparse/entries.h"
#include "thnn/sparse.h"

static void drop_key(entry_list *entries, int64_t key)
{
    int64_t kept = 0;
    for (int64_t e = 0; e < entries->count; e++)
        if (entries->at[e].row[KEY] != key)
            entries->at[kept++] = entries->at[e];
    entries->count = kept;
}

thnn_status thnn_LookupTable_accGradParameters(thnn_in input, thnn_in gradOutput,
                                               thnn_inout gradWeight, thnn_unused count,
                                               thnn_unused sorted, thnn_unused indices,
                                               bool scaleGradByFreq, int64_t paddingValue,
                                               double scale)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(input, INDICES);
    READS(gradOutput, ANY_STRIDES);
    UPDATES(gradWeight, ANY_STRIDES);
    TRY(check_rank(c, input, 1, 2));
    TRY(check_rank(c, gradOutput, 2, 3));
    TRY(check_rank(c, gradWeight, 2, 2));
    /* Torch7's module flattens one of the two and not the other, so only the counts must agree. */
    const int64_t flat[] = {count_of(input), gradWeight->size[1]};
    const int last = gradOutput->rank - 1;
    if (count_axes(gradOutput, 0, last) != flat[0] || gradOutput->size[last] != flat[1])
        return FAIL(VALUE, "gradOutput has shape %s, expected %" PRId64 " rows of %" PRId64,
                    SHAPE_TEXT(gradOutput), flat[0], flat[1]);
    if (gradOutput->rank > 2)
        call_needs_dense(gradOutput);

    entry_list entries;
    TRY(read_keys(c, &entries, input, 0, gradWeight));
    if (paddingValue >= 0)
        drop_key(&entries, paddingValue);
    if (scaleGradByFreq)
        TRY(divide_by_frequency(c, entries));
    TRY(call_start(c));
    const thnn_tensor batch =
        gradOutput->rank > 2 ? thnn_dense(gradOutput->data, c->dtype, 2, flat) : *gradOutput;
    DISPATCH(scatter_rows, c->dtype)(gradWeight, &batch, entries, scale, 0);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_LookupTable_renorm(thnn_in idx, thnn_inout weight, double maxNorm, double normType)
{
    CALL(c);
    SCRATCH_SCOPE;
    READS(idx, INDICES);
    UPDATES(weight, ANY_STRIDES);
    TRY(check_rank(c, idx, 1, 1));
    TRY(check_rank(c, weight, 2, 2));
    if (!(normType > 0 && isfinite(normType)))
        return FAIL(VALUE, "normType is %g, expected a finite number above 0", normType);

    entry_list entries;
    TRY(read_keys(c, &entries, idx, 0, weight));
    TRY(drop_repeated_keys(c, &entries));
    TRY(call_start(c));
    DISPATCH(limit_norms, c->dtype)(weight, entries, maxNorm, normType);
    return call_finish(c, THNN_OK);
}
