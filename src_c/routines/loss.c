#include "routines/loss.h"

#include "kernels/labels.h"

thnn_status check_probabilities(call *c, thnn_in t)
{
    if (DISPATCH(map_sum, c->dtype)(EXPRESSION(improbable, {t})) == 0)
        return THNN_OK;
    TRY(call_pack(c, t));
    int64_t at = 0;
    for (const int64_t last = count_of(t) - 1;
         at < last && value_at(t, at) >= 0 && value_at(t, at) <= 1;)
        at++;
    return FAIL(VALUE, "%s holds %.*g at flat position %" PRId64 ", expected 0 to 1", name_of(t),
                c->dtype == THNN_FLOAT32 ? 9 : 17, value_at(t, at), at);
}

thnn_status check_classes(call *c, thnn_in target, int64_t classes, const int64_t *exempt)
{
    TRY(call_pack(c, target));
    const int64_t *labels = target->data, count = count_of(target), spared = exempt ? *exempt : 0;
    if (DISPATCH(count_strays, c->dtype)(labels, count, classes, spared) == 0)
        return THNN_OK;
    int64_t at = 0;
    while (at < count - 1 && !is_stray(labels[at], classes, spared))
        at++;
    return FAIL(INDEX,
                "%s holds %" PRId64 " at flat position %" PRId64
                ", expected a class from 0 to %" PRId64,
                name_of(target), labels[at], at, classes - 1);
}
