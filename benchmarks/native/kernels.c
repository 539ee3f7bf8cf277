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

/* A tensor of values between -1 and 1, or of zero indices. It counts towards the job's bytes. */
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
            ((float *)tensor.data)[i] = 2 * drand48() - 1;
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

static void unary(job *j)
{
    j->x = floats(j, j->kernel->shape);
    j->y = floats(j, j->kernel->shape);
}

static void binary(job *j)
{
    unary(j);
    j->extra[0] = floats(j, j->kernel->shape);
}

static thnn_status relu(job *j) { return thnn_Threshold_updateOutput(&j->x, &j->y, 0, 0, false); }
static thnn_status sigmoid(job *j) { return thnn_Sigmoid_updateOutput(&j->x, &j->y); }
static thnn_status tanh_forward(job *j) { return thnn_Tanh_updateOutput(&j->x, &j->y); }

static thnn_status tanh_backward(job *j)
{
    return thnn_Tanh_updateGradInput(&j->extra[0], &j->x, &j->y);
}

const kernel kernels[] = {
    {"ReLU 32", unary, relu, .shape = {32}},
    {"ReLU 256x14x14", unary, relu, .shape = {256, 14, 14}},
    {"ReLU 2x64x224x224", unary, relu, .shape = {2, 64, 224, 224}},
    {"Sigmoid 256x14x14", unary, sigmoid, .shape = {256, 14, 14}},
    {"Tanh 256x14x14", unary, tanh_forward, .shape = {256, 14, 14}},
    {"Tanh 256x14x14 backward", binary, tanh_backward, .shape = {256, 14, 14}},
};
const size_t kernel_count = COUNT(kernels);
