/* A convolution with separate weights for each output pixel: a matrix product for each of them. */
#include "thnn/convolution.h"

#include "core/scratch.h"
#include "kernels/gemm/gemm.h"
#include "kernels/map.h"
#include "routines/convolution/columns.h"

/* Samples unfolded at a time. The work space is then about as large as the weights. */
enum { SAMPLES = 32 };

typedef struct {
    conv_geometry geometry;
    int64_t pixels, outputs, depth;
    shape output, bias;
} local_layer;

static thnn_status plan_local(call *c, local_layer *l, const conv_spec *spec, thnn_in input,
                              thnn_in weight)
{
    conv_geometry *g = &l->geometry;
    TRY(plan_geometry(c, g, spec, input, NULL));
    const conv_axis *height = &g->axis[AXIS_H], *width = &g->axis[AXIS_W];
    if (weight->rank != 6)
        TRY(check_rank(c, weight, 3, 3));
    TRY(check_filled(c, weight, 0));
    l->pixels = capped_product(height->out, width->out);
    l->outputs = weight->size[weight->rank == 6 ? 2 : 1];
    l->depth = capped_product(g->channels, height->kernel * width->kernel);
    if (weight->rank == 6)
        CHECK_SHAPE(weight, SHAPE(height->out, width->out, l->outputs, g->channels, height->kernel,
                                  width->kernel));
    else
        CHECK_SHAPE(weight, SHAPE(l->pixels, l->outputs, l->depth));
    l->output = output_shape(g, l->outputs);
    l->bias = *SHAPE(l->outputs, height->out, width->out);
    return THNN_OK;
}

/* Work space as a matrix for each pixel, with a row for each sample, seen as (N, width, pixels). */
static thnn_tensor by_sample(const local_layer *l, thnn_dtype dtype, void *data, int64_t samples,
                             int64_t width)
{
    thnn_tensor view = thnn_dense(data, dtype, 3, (int64_t[]){l->pixels, samples, width});
    view_swap_axes(&view, 0, 1);
    view_swap_axes(&view, 1, 2);
    return view;
}

static matrices by_pixel(thnn_in t)
{
    return (matrices){t->data, t->stride[2], t->stride[0], t->stride[1]};
}

/* `weight` is dense. `bias` is for PASS_OUTPUT only. */
static thnn_status run_local(call *c, conv_pass pass, const local_layer *l, thnn_in input,
                             thnn_in output, thnn_in weight, thnn_in bias, double scale)
{
    const conv_geometry *g = &l->geometry;
    const int64_t rows = min64(g->batch, SAMPLES) * l->pixels * element_bytes(c->dtype);
    SCRATCH_SCOPE;
    char *window_memory, *result_memory;
    TAKE_SCRATCH(window_memory, rows * l->depth);
    TAKE_SCRATCH(result_memory, rows * l->outputs);
    const matrices w = {weight->data, l->outputs * l->depth, l->depth, 1};

    for (int64_t first = 0; first < g->batch; first += SAMPLES) {
        const int64_t n = min64(g->batch - first, SAMPLES);
        thnn_tensor x = with_batch_axis(g, input), y = with_batch_axis(g, output);
        view_slice(&x, 0, first, n, 1);
        view_slice(&y, 0, first, n, 1);
        const thnn_tensor windows = by_sample(l, c->dtype, window_memory, n, l->depth);
        const thnn_tensor results = by_sample(l, c->dtype, result_memory, n, l->outputs);
        const thnn_tensor columns = split_columns(g, windows);
        if (pass != PASS_GRAD_INPUT)
            unfold_image(g, &x, &columns);
        if (pass != PASS_OUTPUT)
            DISPATCH(map, c->dtype)(&results, EXPRESSION(identity, {&y}));

        const matrices cut = by_pixel(&windows), made = by_pixel(&results);
        const gemm_problem products[] = {
            [PASS_OUTPUT] = {l->pixels, n, l->outputs, l->depth, cut, transposed(w), made,
                             .alpha = 1},
            [PASS_GRAD_INPUT] = {l->pixels, n, l->depth, l->outputs, made, w, cut, .alpha = 1},
            [PASS_GRAD_WEIGHT] = {l->pixels, l->outputs, l->depth, n, transposed(made), cut, w,
                                  .alpha = scale, .beta = 1},
        };
        TRY(DISPATCH(gemm, c->dtype)(&products[pass]));

        if (pass == PASS_OUTPUT) {
            thnn_tensor biases = *bias;
            view_insert_axis(&biases, 0, n, 0);
            DISPATCH(map, c->dtype)(&y, EXPRESSION(addition, {&results, &biases}));
        } else if (pass == PASS_GRAD_INPUT) {
            DISPATCH(map, c->dtype)(&x, EXPRESSION(constant, .settings = {0}));
            add_columns_to_image(g, &x, &columns);
        }
    }
    return THNN_OK;
}

#define LOCAL_SPEC \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), \
              .in = {[AXIS_H] = NAMED(inputHeight), NAMED(inputWidth)}, \
              .out = {[AXIS_H] = NAMED(outputHeight), NAMED(outputWidth)})

thnn_status thnn_SpatialConvolutionLocal_updateOutput(thnn_in input, thnn_out output,
                                                      thnn_in weight, thnn_in bias,
                                                      thnn_unused finput, thnn_unused fgradInput,
                                                      int64_t kW, int64_t kH, int64_t dW,
                                                      int64_t dH, int64_t padW, int64_t padH,
                                                      int64_t inputWidth, int64_t inputHeight,
                                                      int64_t outputWidth, int64_t outputHeight)
{
    CALL(c);
    local_layer l;
    READS(input, ANY_STRIDES);
    READS(weight, DENSE);
    READS(bias, ANY_STRIDES);
    const conv_spec *spec = LOCAL_SPEC;
    TRY(plan_local(c, &l, spec, input, weight));
    CHECK_SHAPE(bias, &l.bias);
    WRITES(output, &l.output, ANY_STRIDES);
    TRY(call_start(c));
    return call_finish(c, run_local(c, PASS_OUTPUT, &l, input, output, weight, bias, 1));
}

thnn_status thnn_SpatialConvolutionLocal_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                         thnn_out gradInput, thnn_in weight,
                                                         thnn_unused finput, thnn_unused fgradInput,
                                                         int64_t kW, int64_t kH, int64_t dW,
                                                         int64_t dH, int64_t padW, int64_t padH,
                                                         int64_t inputWidth, int64_t inputHeight,
                                                         int64_t outputWidth, int64_t outputHeight)
{
    CALL(c);
    local_layer l;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, DENSE);
    const conv_spec *spec = LOCAL_SPEC;
    TRY(plan_local(c, &l, spec, input, weight));
    CHECK_SHAPE(gradOutput, &l.output);
    WRITES(gradInput, input, ANY_STRIDES);
    TRY(call_start(c));
    return call_finish(c,
                       run_local(c, PASS_GRAD_INPUT, &l, gradInput, gradOutput, weight, NULL, 1));
}

thnn_status thnn_SpatialConvolutionLocal_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, int64_t inputWidth, int64_t inputHeight, int64_t outputWidth,
    int64_t outputHeight, double scale)
{
    CALL(c);
    local_layer l;
    READS(input, ANY_STRIDES);
    READS(gradOutput, DENSE);
    UPDATES(gradWeight, DENSE);
    UPDATES(gradBias, ANY_STRIDES);
    const conv_spec *spec = LOCAL_SPEC;
    TRY(plan_local(c, &l, spec, input, gradWeight));
    CHECK_SHAPE(gradOutput, &l.output);
    CHECK_SHAPE(gradBias, &l.bias);
    TRY(call_start(c));
    const thnn_status status =
        run_local(c, PASS_GRAD_WEIGHT, &l, input, gradOutput, gradWeight, NULL, scale);
    const thnn_tensor rows = thnn_dense(gradOutput->data, c->dtype, 2,
                                        (int64_t[]){l.geometry.batch, count_of(gradBias)});
    if (status == THNN_OK)
        DISPATCH(map_sum_channels, c->dtype)(gradBias, EXPRESSION(identity, {&rows}), 1, scale);
    return call_finish(c, status);
}
