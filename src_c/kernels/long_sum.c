#include "kernels/long_sum.h"

static void carry(const long_sum *sum, bool first, bool last)
{
    real *carried = sum->carried;
    for (int64_t row = 0; row < sum->rows; row++)
        for (int64_t done = 0; done < sum->columns; done += LANES, carried += LANES) {
            real *at = sum->data + row * sum->pitch + done;
            vec total = first ? vzero() : vload(carried);
            vec partial = vload_upto(at, sum->columns - done);
            carry_over(&total, &partial);
            vstore(carried, total);
            vstore_upto(at, last ? total : partial, sum->columns - done);
        }
}

void KERNEL(expect_term)(long_sum *sum)
{
    if (sum->terms > 0 && sum->terms % SUMS_PER_CARRY == 0)
        carry(sum, sum->terms == SUMS_PER_CARRY, false);
    sum->terms++;
}

void KERNEL(settle_sum)(long_sum *sum)
{
    if (sum->terms > SUMS_PER_CARRY)
        carry(sum, false, true);
    sum->terms = 0;
}
