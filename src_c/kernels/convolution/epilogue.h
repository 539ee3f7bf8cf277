/* Takes the results of a forward pass from their cells to the output. */
#pragma once

#include "kernels/convolution/cells.h"

typedef struct {
    band y, residual;
} output_band;

output_band KERNEL(open_output)(band_memory memory, const convolution *conv, const place *at);

/* Adds the bias, applies the epilogue if there is one, and stores. The convolution has one group,
 * and there are at most TILE_COLUMNS channels.
 */
void KERNEL(finish_output)(const output_band *o, const convolution *conv, range channels);
