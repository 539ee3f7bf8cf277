/* Has errors jump out of the library for Torch7, and prints each with the bytes that it leaked. */
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>

#include "stand_in.h"

void THNN_FloatClassNLLCriterion_updateOutput(void *state, tensor *input, tensor *target,
                                              tensor *output, bool sizeAverage, tensor *weights,
                                              tensor *total_weight, long ignore_index);

enum { ROWS = 5000 };
static tensor *input, *target, *output, *total_weight;

static void attempt(void)
{
    jmp_buf place;
    on_error = &place;
    if (!setjmp(place))
        THNN_FloatClassNLLCriterion_updateOutput(NULL, input, target, output, true, NULL,
                                                 total_weight, -100);
}

static void fail_often(void)
{
    attempt();
    const size_t before = mallinfo2().uordblks;
    for (int turn = 0; turn < 20; turn++)
        attempt();
    printf("%zu %s\n", mallinfo2().uordblks - before, last_error);
}

int main(void)
{
    input = new_tensor(), target = new_tensor(), output = new_tensor(), total_weight = new_tensor();
    THFloatTensor_resizeNd(input, 2, (int64_t[]){ROWS, 3}, NULL);
    THLongTensor_resizeNd(target, 1, (int64_t[]){ROWS}, NULL);
    int64_t *classes = target->storage->data;
    for (int i = 0; i < ROWS; i++)
        classes[i] = i > 0;
    fail_often(); /* in thnn */
    classes[0] = 1;
    output->storage->is_fixed = true;
    fail_often(); /* in TH */
}
