#include "core/check.h"
#include "kernels/grid_sample.h"
#include "thnn/resampling.h"

enum { PADDING_ZEROS, PADDING_BORDER };

static thnn_status check_sampling(call *c, int rank, thnn_in input, thnn_in grid,
                                  int64_t padding_mode, shape *output_sizes)
{
    TRY(check_rank(c, input, rank + 2, rank + 2));
    TRY(check_filled(c, input, 1));
    if (count_axes(input, 2, input->rank) > MAX_SAMPLED_PLANE)
        return FAIL(VALUE, "input has shape %s, expected at most 2**30 elements in a channel",
                    SHAPE_TEXT(input));
    TRY(check_rank(c, grid, rank + 2, rank + 2));
    shape grid_sizes = shape_of(grid);
    grid_sizes.size[0] = input->size[0];
    grid_sizes.size[rank + 1] = rank;
    CHECK_SHAPE(grid, &grid_sizes);
    *output_sizes = *SHAPE(input->size[0], input->size[1]);
    for (int axis = 1; axis <= rank; axis++)
        shape_append(output_sizes, grid->size[axis]);
    return check_range(c, "padding_mode", padding_mode, PADDING_ZEROS, PADDING_BORDER);
}

static grid_sampling sampling_of(int rank, thnn_in input, thnn_in grid, int64_t padding_mode)
{
    return (grid_sampling){
        .rank = rank,
        .border = padding_mode == PADDING_BORDER,
        .batch = input->size[0],
        .channels = input->size[1],
        .points = count_axes(grid, 1, rank + 1),
        .size = {input->size[rank + 1], input->size[rank], rank == 3 ? input->size[2] : 1},
        .input = input->data,
        .grid = grid->data,
    };
}

static thnn_status forward(call *c, int rank, thnn_in input, thnn_in grid, thnn_out output,
                           int64_t padding_mode)
{
    READS(input, DENSE);
    READS(grid, DENSE);
    shape sizes;
    TRY(check_sampling(c, rank, input, grid, padding_mode, &sizes));
    WRITES(output, &sizes, DENSE);
    TRY(call_start(c));
    const grid_sampling sampling = sampling_of(rank, input, grid, padding_mode);
    DISPATCH(grid_sample, c->dtype)(&sampling, output->data);
    return call_finish(c, THNN_OK);
}

static thnn_status backward(call *c, int rank, thnn_in input, thnn_out gradInput, thnn_in grid,
                            thnn_out gradGrid, thnn_in gradOutput, int64_t padding_mode)
{
    READS(input, DENSE);
    READS(grid, DENSE);
    READS(gradOutput, DENSE);
    shape sizes;
    TRY(check_sampling(c, rank, input, grid, padding_mode, &sizes));
    CHECK_SHAPE(gradOutput, &sizes);
    WRITES(gradInput, input, DENSE);
    WRITES(gradGrid, grid, DENSE);
    TRY(call_start(c));
    const grid_sampling sampling = sampling_of(rank, input, grid, padding_mode);
    DISPATCH(grid_sample_backward, c->dtype)(&sampling, gradOutput->data, gradInput->data,
                                             gradGrid->data);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_SpatialGridSamplerBilinear_updateOutput(thnn_in input, thnn_in grid,
                                                         thnn_out output, int64_t padding_mode)
{
    CALL(c);
    return forward(c, 2, input, grid, output, padding_mode);
}

thnn_status thnn_SpatialGridSamplerBilinear_updateGradInput(thnn_in input, thnn_out gradInput,
                                                            thnn_in grid, thnn_out gradGrid,
                                                            thnn_in gradOutput,
                                                            int64_t padding_mode)
{
    CALL(c);
    return backward(c, 2, input, gradInput, grid, gradGrid, gradOutput, padding_mode);
}

thnn_status thnn_VolumetricGridSamplerBilinear_updateOutput(thnn_in input, thnn_in grid,
                                                            thnn_out output, int64_t padding_mode)
{
    CALL(c);
    return forward(c, 3, input, grid, output, padding_mode);
}

thnn_status thnn_VolumetricGridSamplerBilinear_updateGradInput(thnn_in input, thnn_out gradInput,
                                                               thnn_in grid, thnn_out gradGrid,
                                                               thnn_in gradOutput,
                                                               int64_t padding_mode)
{
    CALL(c);
    return backward(c, 3, input, gradInput, grid, gradGrid, gradOutput, padding_mode);
}
