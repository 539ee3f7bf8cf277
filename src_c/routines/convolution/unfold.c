/* Im2Col, Col2Im and the two unfolding helpers. */
#include "thnn/unfold.h"

#include "kernels/map.h"
#include "routines/convolution/columns.h"

static shape columns_shape(const conv_geometry *g)
{
    const conv_axis *height = &g->axis[AXIS_H], *width = &g->axis[AXIS_W];
    shape columns = {g->batched, {g->batch}};
    shape_append(&columns,
                 capped_product(g->channels, capped_product(height->kernel, width->kernel)));
    shape_append(&columns, capped_product(height->out, width->out));
    return columns;
}

static thnn_status finish_unfolding(call *c, const conv_geometry *g, thnn_in image,
                                    thnn_inout columns)
{
    TRY(call_start(c));
    const thnn_tensor from = with_batch_axis(g, image);
    const thnn_tensor to = split_columns(g, with_batch_axis(g, columns));
    unfold_image(g, &from, &to);
    return call_finish(c, THNN_OK);
}

static thnn_status finish_folding(call *c, const conv_geometry *g, thnn_inout image,
                                  thnn_in columns, bool from_zero)
{
    const shape expected = columns_shape(g);
    CHECK_SHAPE(columns, &expected);
    TRY(call_start(c));
    if (from_zero)
        DISPATCH(map, c->dtype)(image, EXPRESSION(constant, .settings = {0}));
    const thnn_tensor to = with_batch_axis(g, image);
    const thnn_tensor from = split_columns(g, with_batch_axis(g, columns));
    add_columns_to_image(g, &to, &from);
    return call_finish(c, THNN_OK);
}

static thnn_status unfold(call *c, const conv_spec *spec, const char *image_name, thnn_in image,
                          const char *columns_name, thnn_out columns)
{
    conv_geometry g;
    TRY(call_reads(c, image_name, &image, ANY_STRIDES));
    TRY(plan_geometry(c, &g, spec, image, NULL));
    const shape out = columns_shape(&g);
    TRY(call_writes(c, columns_name, &columns, out.rank, out.size, ANY_STRIDES));
    return finish_unfolding(c, &g, image, columns);
}

static thnn_status fold(call *c, const conv_spec *spec, const char *columns_name, thnn_in columns,
                        const char *image_name, thnn_out image, setting height, setting width)
{
    TRY(call_reads(c, columns_name, &columns, ANY_STRIDES));
    TRY(check_rank(c, columns, 2, 3));
    TRY(check_filled(c, columns, columns->rank - 2));
    const setting positive[] = {spec->kernel[AXIS_H], spec->kernel[AXIS_W], height, width};
    for (int i = 0; i < LENGTH(positive); i++)
        TRY(check_range(c, positive[i].name, positive[i].value, 1, THNN_MAX_SETTING));
    const int64_t taps = positive[0].value * positive[1].value;
    const int64_t rows = columns->size[columns->rank - 2];
    if (rows % taps)
        return FAIL(VALUE, "%s has shape %s, expected a multiple of kH * kW = %" PRId64 " rows",
                    columns_name, SHAPE_TEXT(columns), taps);

    shape out = shape_of(columns);
    out.size[out.rank - 2] = rows / taps;
    out.size[out.rank - 1] = height.value;
    shape_append(&out, width.value);
    TRY(call_writes(c, image_name, &image, out.rank, out.size, ANY_STRIDES));
    conv_geometry g;
    TRY(plan_geometry(c, &g, spec, image, NULL));
    return finish_folding(c, &g, image, columns, true);
}

#define COLUMN_SPEC \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(s), .pad = HW(pad), .dilation = HW(d))

thnn_status thnn_Im2Col_updateOutput(thnn_in input, thnn_out output, int64_t kH, int64_t kW,
                                     int64_t dH, int64_t dW, int64_t padH, int64_t padW, int64_t sH,
                                     int64_t sW)
{
    CALL(c);
    return unfold(c, COLUMN_SPEC, "input", input, "output", output);
}

thnn_status thnn_Im2Col_updateGradInput(thnn_in gradOutput, thnn_out gradInput, int64_t inputHeight,
                                        int64_t inputWidth, int64_t kH, int64_t kW, int64_t dH,
                                        int64_t dW, int64_t padH, int64_t padW, int64_t sH,
                                        int64_t sW)
{
    CALL(c);
    return fold(c, COLUMN_SPEC, "gradOutput", gradOutput, "gradInput", gradInput,
                (setting)NAMED(inputHeight), (setting)NAMED(inputWidth));
}

thnn_status thnn_Col2Im_updateOutput(thnn_in input, thnn_out output, int64_t outputHeight,
                                     int64_t outputWidth, int64_t kH, int64_t kW, int64_t dH,
                                     int64_t dW, int64_t padH, int64_t padW, int64_t sH, int64_t sW)
{
    CALL(c);
    return fold(c, COLUMN_SPEC, "input", input, "output", output, (setting)NAMED(outputHeight),
                (setting)NAMED(outputWidth));
}

thnn_status thnn_Col2Im_updateGradInput(thnn_in gradOutput, thnn_out gradInput, int64_t kH,
                                        int64_t kW, int64_t dH, int64_t dW, int64_t padH,
                                        int64_t padW, int64_t sH, int64_t sW)
{
    CALL(c);
    return unfold(c, COLUMN_SPEC, "gradOutput", gradOutput, "gradInput", gradInput);
}

#define UNFOLDED_SPEC(outputWidth) \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .inputs = NAMED(nInputPlane), \
              .in = {[AXIS_H] = NAMED(inputHeight), NAMED(inputWidth)}, \
              .out = {[AXIS_H] = NAMED(outputHeight), NAMED(outputWidth)})

thnn_status thnn_unfolded_copy(thnn_out finput, thnn_in input, int64_t kW, int64_t kH, int64_t dW,
                               int64_t dH, int64_t padW, int64_t padH, int64_t nInputPlane,
                               int64_t inputWidth, int64_t inputHeight, int64_t outputWidth,
                               int64_t outputHeight)
{
    CALL(c);
    return unfold(c, UNFOLDED_SPEC(outputWidth), "input", input, "finput", finput);
}

thnn_status thnn_unfolded_acc(thnn_in finput, thnn_inout input, int64_t kW, int64_t kH, int64_t dW,
                              int64_t dH, int64_t padW, int64_t padH, int64_t nInputPlane,
                              int64_t inputWidth, int64_t inputHeight, int64_t osizeW,
                              int64_t outputHeight)
{
    CALL(c);
    const conv_spec *spec = UNFOLDED_SPEC(osizeW);
    conv_geometry g;
    READS(finput, ANY_STRIDES);
    UPDATES(input, ANY_STRIDES);
    TRY(plan_geometry(c, &g, spec, input, NULL));
    return finish_folding(c, &g, input, finput, false);
}
