/* The table of kernels: how each one's operands are made, and its call. */
#include <stdlib.h>

#include "bench.h"

#define SHAPE(...) ((const int64_t[4]){__VA_ARGS__})

static double elements(const thnn_tensor *tensor)
{
    double count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->size[axis];
    return count;
}

/* A tensor of values between 0 and 1, or of zero indices. It counts towards the job's bytes. */
static thnn_tensor operand(job *work, thnn_dtype dtype, const int64_t shape[4])
{
    int rank = 0;
    while (rank < 4 && shape[rank])
        rank++;
    thnn_tensor tensor = thnn_dense(NULL, dtype, rank, shape);
    const size_t count = elements(&tensor), bytes = count * (dtype == THNN_FLOAT32 ? 4 : 8);
    tensor.data = work->blocks[work->block_count++] = allocate(bytes);
    for (size_t i = 0; i < count; i++) {
        if (dtype == THNN_FLOAT32)
            ((float *)tensor.data)[i] = drand48();
        else
            ((int64_t *)tensor.data)[i] = 0;
    }
    work->bytes += bytes;
    return tensor;
}

static thnn_tensor floats(job *work, const int64_t shape[4])
{
    return operand(work, THNN_FLOAT32, shape);
}

/* Activations, softmax and losses */

static void unary(job *j)
{
    j->x = floats(j, j->kernel->shape);
    j->y = floats(j, j->kernel->shape);
}

static void binary(job *j)
{
    unary(j);
    j->other = floats(j, j->kernel->shape);
}

static void loss(job *j)
{
    j->x = floats(j, j->kernel->shape);
    j->other = floats(j, j->kernel->shape);
    j->y = floats(j, SHAPE(1));
}

static thnn_status relu(job *j) { return thnn_Threshold_updateOutput(&j->x, &j->y, 0, 0, false); }
static thnn_status sigmoid(job *j) { return thnn_Sigmoid_updateOutput(&j->x, &j->y); }
static thnn_status tanh_forward(job *j) { return thnn_Tanh_updateOutput(&j->x, &j->y); }
static thnn_status softmax(job *j) { return thnn_SoftMax_updateOutput(&j->x, &j->y, 1); }

static thnn_status tanh_backward(job *j)
{
    return thnn_Tanh_updateGradInput(&j->other, &j->x, &j->y);
}

static thnn_status mse(job *j)
{
    return thnn_MSECriterion_updateOutput(&j->x, &j->other, &j->y, true, true);
}

static thnn_status bce(job *j)
{
    return thnn_BCECriterion_updateOutput(&j->x, &j->other, &j->y, true, NULL, true);
}

/* Products */

static void product(job *j)
{
    const int64_t rows = j->kernel->shape[0], depth = j->kernel->shape[1];
    j->x = floats(j, SHAPE(rows, depth));
    j->weight = floats(j, SHAPE(depth, j->kernel->planes));
    j->y = floats(j, SHAPE(rows, j->kernel->planes));
    j->flops = 2 * elements(&j->y) * depth;
}

static void layer(job *j)
{
    product(j);
    j->weight = thnn_dense(j->weight.data, THNN_FLOAT32, 2, SHAPE(j->y.size[1], j->x.size[1]));
    j->bias = floats(j, SHAPE(j->kernel->planes));
}

static thnn_status gemm(job *j) { return thnn_gemm(&j->x, &j->weight, &j->y, 1, 0); }

static thnn_status linear(job *j)
{
    return thnn_Linear_updateOutput(&j->x, &j->y, &j->weight, &j->bias, NULL);
}

/* Convolutions */

static void windows(job *j)
{
    const kernel *k = j->kernel;
    const int64_t lost = k->window - 2 * k->padding;
    j->x = floats(j, k->shape);
    j->y = floats(j, SHAPE(k->shape[0], k->planes, (k->shape[2] - lost) / k->stride + 1,
                           (k->shape[3] - lost) / k->stride + 1));
}

static void filters(job *j, int64_t groups)
{
    const kernel *k = j->kernel;
    windows(j);
    j->weight = floats(j, SHAPE(k->planes, k->shape[1] / groups, k->window, k->window));
    j->bias = floats(j, SHAPE(k->planes));
    j->flops = 2 * elements(&j->y) * elements(&j->weight) / k->planes;
}

static void dense(job *j) { filters(j, 1); }
static void depthwise(job *j) { filters(j, j->kernel->shape[1]); }

#define EACH_AXIS(value) ((thnn_per_axis){1, {value}})
#define GEOMETRY(j) \
    EACH_AXIS((j)->kernel->stride), EACH_AXIS((j)->kernel->padding), EACH_AXIS(1), \
        (j)->x.size[1] / (j)->weight.size[1]

static thnn_status convolve(job *j)
{
    return thnn_Convolution_updateOutput(&j->x, &j->y, &j->weight, &j->bias, GEOMETRY(j));
}

/* The input gives only its shape, so it can receive its own gradient. */
static thnn_status data_gradient(job *j)
{
    return thnn_Convolution_updateGradInput(&j->x, &j->y, &j->x, &j->weight, GEOMETRY(j));
}

static thnn_status weight_gradient(job *j)
{
    return thnn_Convolution_accGradParameters(&j->x, &j->y, &j->weight, &j->bias, GEOMETRY(j), 1);
}

/* Planes */

static void indexed_windows(job *j)
{
    windows(j);
    j->other = operand(j, THNN_INT64, j->y.size);
}

static void statistics(job *j)
{
    unary(j);
    thnn_tensor *const vectors[] = {&j->weight, &j->bias, &j->mean, &j->spread};
    for (size_t i = 0; i < COUNT(vectors); i++)
        *vectors[i] = floats(j, SHAPE(j->kernel->shape[1]));
}

#define WINDOW(k) (k)->window, (k)->window, (k)->stride, (k)->stride, (k)->padding, (k)->padding

static thnn_status max_pool(job *j)
{
    return thnn_SpatialMaxPooling_updateOutput(&j->x, &j->y, &j->other, WINDOW(j->kernel), false);
}

static thnn_status average_pool(job *j)
{
    return thnn_SpatialAveragePooling_updateOutput(&j->x, &j->y, WINDOW(j->kernel), false, true);
}

static thnn_status normalize(job *j)
{
    return thnn_BatchNormalization_updateOutput(&j->x, &j->y, &j->weight, &j->bias, NULL, NULL,
                                                &j->mean, &j->spread, true, 0.1, 1e-5);
}

/* An output that is `stride` times as large, with `padding` around it. */
static void enlarged(job *j)
{
    const kernel *k = j->kernel;
    const int64_t *in = k->shape;
    j->x = floats(j, in);
    j->y = floats(j, SHAPE(in[0], in[1], in[2] * k->stride + 2 * k->padding,
                           in[3] * k->stride + 2 * k->padding));
}

static thnn_status nearest(job *j)
{
    return thnn_SpatialUpSamplingNearest_updateOutput(&j->x, &j->y, j->kernel->stride);
}

static thnn_status bilinear(job *j)
{
    return thnn_SpatialUpSamplingBilinear_updateOutput(&j->x, &j->y, j->y.size[2], j->y.size[3]);
}

static thnn_status reflect(job *j)
{
    const int64_t pad = j->kernel->padding;
    return thnn_SpatialReflectionPadding_updateOutput(&j->x, &j->y, pad, pad, pad, pad);
}

/* After the input's shape come the output planes, the window, its stride and its padding. */
const kernel kernels[] = {
    {"GEMM", product, gemm, {2048, 2048}, .planes = 2048},
    {"GEMM", product, gemm, {512, 512}, .planes = 512},
    {"GEMM", product, gemm, {64, 64}, .planes = 64},
    {"GEMM", product, gemm, {101, 1001}, .planes = 257},
    {"Linear", layer, linear, {1, 4096}, .planes = 1000},
    {"Linear", layer, linear, {256, 784}, .planes = 512},
    {"Convolution 3x3", dense, convolve, {8, 128, 28, 28}, 128, 3, 1, 1},
    {"Convolution 3x3 data", dense, data_gradient, {8, 128, 28, 28}, 128, 3, 1, 1},
    {"Convolution 3x3 weight", dense, weight_gradient, {8, 128, 28, 28}, 128, 3, 1, 1},
    {"Convolution 3x3", dense, convolve, {1, 512, 7, 7}, 512, 3, 1, 1},
    {"Convolution 1x1", dense, convolve, {4, 256, 56, 56}, 64, 1, 1, 0},
    {"Convolution 5x5", dense, convolve, {4, 48, 35, 35}, 64, 5, 1, 2},
    {"Convolution 7x7/2", dense, convolve, {2, 3, 224, 224}, 64, 7, 2, 3},
    {"Convolution 3x3/2 data", dense, data_gradient, {4, 128, 28, 28}, 256, 3, 2, 1},
    {"Depthwise 3x3", depthwise, convolve, {4, 128, 56, 56}, 128, 3, 1, 1},
    {"ReLU", unary, relu, .shape = {32}},
    {"ReLU", unary, relu, .shape = {256, 14, 14}},
    {"ReLU", unary, relu, .shape = {2, 64, 224, 224}},
    {"Sigmoid", unary, sigmoid, .shape = {256, 14, 14}},
    {"Tanh", unary, tanh_forward, .shape = {256, 14, 14}},
    {"Tanh backward", binary, tanh_backward, .shape = {256, 14, 14}},
    {"SoftMax", unary, softmax, .shape = {256, 1000}},
    {"SoftMax", unary, softmax, .shape = {4096, 10}},
    {"SoftMax", unary, softmax, .shape = {4, 21, 65, 65}},
    {"MSE", loss, mse, .shape = {64, 784}},
    {"BCE", loss, bce, .shape = {64, 784}},
    {"MaxPool 2x2/2", indexed_windows, max_pool, {1, 128, 112, 112}, 128, 2, 2, 0},
    {"MaxPool 3x3/2", indexed_windows, max_pool, {2, 64, 112, 112}, 64, 3, 2, 1},
    {"AveragePool 3x3", windows, average_pool, {2, 192, 35, 35}, 192, 3, 1, 1},
    {"BatchNorm", statistics, normalize, .shape = {8, 64, 56, 56}},
    {"Nearest x2", enlarged, nearest, {2, 256, 25, 38}, .stride = 2},
    {"Bilinear x2", enlarged, bilinear, {2, 128, 32, 32}, .stride = 2},
    {"ReflectionPad", enlarged, reflect, {2, 128, 64, 64}, .stride = 1, .padding = 1},
};
const size_t kernel_count = COUNT(kernels);
