/* Trains a small network to tell three spirals apart, with no Python. docs/c-api.md shows how to
 * build it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <thnn.h>

enum { POINTS = 300, HIDDEN = 32, CLASSES = 3, STEPS = 1000, NO_IGNORED_CLASS = -1 };
static const double learning_rate = 1;

static void check(thnn_status status)
{
    if (status != THNN_OK) {
        fprintf(stderr, "%s\n", thnn_last_error());
        exit(EXIT_FAILURE);
    }
}

/* With this callback, routines give their outputs the right shape. */
static bool reallocate(thnn_tensor *self, int rank, const int64_t *size)
{
    size_t bytes = self->dtype == THNN_FLOAT32 ? sizeof(float) : sizeof(double);
    for (int axis = 0; axis < rank; axis++)
        bytes *= (size_t)size[axis];
    void *data = realloc(self->data, bytes ? bytes : 1);
    if (!data)
        return false;
    *self = thnn_dense(data, self->dtype, rank, size);
    self->resize = reallocate;
    return true;
}

static const thnn_tensor empty = {.dtype = THNN_FLOAT32, .rank = 1, .resize = reallocate};

typedef struct {
    thnn_tensor weight, bias, output, grad_output;
} layer;

static layer new_layer(thnn_generator *generator, int64_t inputs, int64_t outputs)
{
    layer l = {empty, empty, empty, empty};
    if (!reallocate(&l.weight, 2, (int64_t[]){outputs, inputs}) ||
        !reallocate(&l.bias, 1, &outputs)) {
        perror("new_layer");
        exit(EXIT_FAILURE);
    }
    check(thnn_normal(generator, &l.weight, 0, 1 / sqrt((double)inputs)));
    check(thnn_uniform(generator, &l.bias, -0.5, 0.5));
    return l;
}

static void free_layer(layer *l)
{
    free(l->weight.data);
    free(l->bias.data);
    free(l->output.data);
    free(l->grad_output.data);
}

/* Accumulating into the parameters themselves, with a negative scale, is a step of descent. */
static void descend(layer *l, thnn_in input)
{
    check(thnn_Linear_accGradParameters(input, &l->grad_output, NULL, NULL, &l->bias, &l->weight,
                                        &l->bias, NULL, -learning_rate));
}

/* Leaves the log-probabilities in last->output. */
static void forward(layer *first, layer *last, thnn_in points)
{
    check(thnn_Linear_updateOutput(points, &first->output, &first->weight, &first->bias, NULL));
    check(thnn_Tanh_updateOutput(&first->output, &first->output));
    check(
        thnn_Linear_updateOutput(&first->output, &last->output, &last->weight, &last->bias, NULL));
    check(thnn_LogSoftMax_updateOutput(&last->output, &last->output, 1));
}

/* Returns the loss before the step. */
static float train(layer *first, layer *last, thnn_in points, thnn_in labels)
{
    float numbers[] = {0, 0, 1};
    const int64_t one = 1;
    thnn_tensor loss = thnn_dense(&numbers[0], THNN_FLOAT32, 1, &one);
    thnn_tensor total_weight = thnn_dense(&numbers[1], THNN_FLOAT32, 1, &one);
    const thnn_tensor grad_loss = thnn_dense(&numbers[2], THNN_FLOAT32, 1, &one);

    forward(first, last, points);
    check(thnn_ClassNLLCriterion_updateOutput(&last->output, labels, &loss, true, NULL,
                                              &total_weight, NO_IGNORED_CLASS, true));
    check(thnn_ClassNLLCriterion_updateGradInput(&last->output, labels, &grad_loss,
                                                 &last->grad_output, true, NULL, &total_weight,
                                                 NO_IGNORED_CLASS, true));
    check(thnn_LogSoftMax_updateGradInput(NULL, &last->grad_output, &last->grad_output,
                                          &last->output, 1));
    check(thnn_Linear_updateGradInput(&first->output, &last->grad_output, &first->grad_output,
                                      &last->weight));
    check(thnn_Tanh_updateGradInput(&first->grad_output, &first->grad_output, &first->output));
    descend(last, &first->output);
    descend(first, points);
    return numbers[0];
}

/* Scatters the points about the spirals, which take turns. */
static void draw_spirals(thnn_generator *generator, thnn_inout points, int64_t *label)
{
    const float turn = 6.2831853f;
    float (*xy)[2] = points->data;
    check(thnn_normal(generator, points, 0, 0.03));
    for (int i = 0; i < POINTS; i++) {
        label[i] = i % CLASSES;
        const float radius = 0.2f + (float)i / POINTS;
        const float angle = turn * ((float)label[i] / CLASSES + 0.7f * radius);
        xy[i][0] += radius * cosf(angle);
        xy[i][1] += radius * sinf(angle);
    }
}

static double accuracy(thnn_in scores, const int64_t *label)
{
    const float *score = scores->data;
    int right = 0;
    for (int i = 0; i < POINTS; i++, score += CLASSES) {
        int best = 0;
        for (int other = 1; other < CLASSES; other++)
            best = score[other] > score[best] ? other : best;
        right += best == label[i];
    }
    return (double)right / POINTS;
}

int main(void)
{
    float xy[POINTS][2];
    int64_t label[POINTS];
    const thnn_tensor points = thnn_dense(xy, THNN_FLOAT32, 2, (int64_t[]){POINTS, 2});
    const thnn_tensor labels = thnn_dense(label, THNN_INT64, 1, (int64_t[]){POINTS});
    thnn_generator generator;
    thnn_seed(&generator, 1);
    layer first = new_layer(&generator, 2, HIDDEN);
    layer last = new_layer(&generator, HIDDEN, CLASSES);

    draw_spirals(&generator, &points, label);
    for (int step = 0; step <= STEPS; step++) {
        const float loss = train(&first, &last, &points, &labels);
        if (step % 200 == 0)
            printf("step %4d  loss %.4f\n", step, loss);
    }

    draw_spirals(&generator, &points, label);
    forward(&first, &last, &points);
    printf("accuracy on new points %.3f\n", accuracy(&last.output, label));
    free_layer(&first);
    free_layer(&last);
    return EXIT_SUCCESS;
}
