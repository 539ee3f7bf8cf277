/* What only a C caller can do. The argument names one test, and tests/test_c_api.py runs each. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thnn.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_FAILURE(call, kind, words) \
    EXPECT((call) == THNN_##kind##_ERROR && strstr(thnn_last_error(), words))

static void expect(bool holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, thnn_last_error());
        exit(EXIT_FAILURE);
    }
}

static double x[] = {-1, 2, -3, 4}, y[] = {9, 9, 9, 9};

static thnn_tensor vector(double *data, int64_t n) { return thnn_dense(data, THNN_FLOAT64, 1, &n); }

static bool holds(thnn_in t, int64_t n, const double *values)
{
    return t->rank == 1 && t->size[0] == n &&
           memcmp(t->data, values, (size_t)n * sizeof *values) == 0;
}

/* Counts its calls in `owner`. The old contents are spoilt, so that any later use of them shows. */
static bool reallocate(thnn_tensor *self, int rank, const int64_t *size)
{
    int *calls = self->owner;
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= (size_t)size[axis];
    if (self->data)
        memset(self->data, 0xff, (size_t)self->size[0] * sizeof(double));
    void *data = realloc(self->data, count * sizeof(double));
    if (!data)
        return false;
    *self = thnn_dense(data, self->dtype, rank, size);
    self->resize = reallocate;
    self->owner = calls;
    ++*calls;
    return true;
}

static thnn_tensor resizable(int *calls)
{
    return (thnn_tensor){.dtype = THNN_FLOAT64, .resize = reallocate, .owner = calls};
}

static void test_statuses(void)
{
    thnn_tensor input = vector(x, 4), output = vector(y, 3);
    EXPECT(strcmp(thnn_last_error(), "") == 0);
    EXPECT(thnn_Abs_updateOutput(&input, &output) == THNN_VALUE_ERROR);
    const char *message = "Abs_updateOutput: output has shape (3,), expected (4,)";
    EXPECT(strcmp(thnn_last_error(), message) == 0);
    output = vector(y, 4);
    EXPECT(thnn_Abs_updateOutput(&input, &output) == THNN_OK);
    EXPECT(holds(&output, 4, (double[]){1, 2, 3, 4}));
    EXPECT(strcmp(thnn_last_error(), message) == 0);

    const thnn_tensor rows = thnn_dense((int64_t[]){2}, THNN_INT64, 1, (int64_t[]){1});
    const thnn_tensor table = thnn_dense(y, THNN_FLOAT64, 2, (int64_t[]){2, 2});
    EXPECT_FAILURE(thnn_LookupTable_renorm(&rows, &table, 1, 2), INDEX, "idx holds 2");
    EXPECT_FAILURE(thnn_Abs_updateOutput(&rows, &output), TYPE, "input is int64");
    EXPECT_FAILURE(thnn_set_num_threads(-1), VALUE, "-1");
}

static void *fail_elsewhere(void *output)
{
    EXPECT(strcmp(thnn_last_error(), "") == 0);
    EXPECT_FAILURE(thnn_Tanh_updateOutput(NULL, output), TYPE, "Tanh_updateOutput: ");
    return NULL;
}

static void test_messages_are_per_thread(void)
{
    thnn_tensor output = vector(y, 4);
    pthread_t thread;
    EXPECT_FAILURE(thnn_Abs_updateOutput(NULL, &output), TYPE, "Abs_updateOutput: ");
    EXPECT(pthread_create(&thread, NULL, fail_elsewhere, &output) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
    EXPECT(strstr(thnn_last_error(), "Abs_updateOutput: "));
}

static void test_null_arguments(void)
{
    thnn_tensor input = vector(x, 4), output = vector(y, 4);
    EXPECT_FAILURE(thnn_Abs_updateOutput(NULL, &output), TYPE, "input is missing");
    EXPECT_FAILURE(thnn_Abs_updateOutput(&input, NULL), TYPE, "output is missing");
    EXPECT_FAILURE(thnn_uniform(NULL, &output, 0, 1), TYPE, "generator");
    EXPECT_FAILURE(thnn_get_build_info(NULL), TYPE, "info");
    input = output = vector(NULL, 0);
    EXPECT(thnn_Abs_updateOutput(&input, &output) == THNN_OK);
}

static void test_malformed_views(void)
{
    const thnn_dtype f64 = THNN_FLOAT64;
    const int64_t huge = THNN_MAX_ELEMENTS;
    const thnn_tensor malformed[] = {
        {.data = NULL, .dtype = f64, .rank = 1, .size = {4}, .stride = {1}},
        {.data = (char *)x + 1, .dtype = f64, .rank = 1, .size = {4}, .stride = {1}},
        {.data = x, .dtype = f64, .rank = -1},
        {.data = x, .dtype = f64, .rank = THNN_MAX_RANK + 1},
        {.data = x, .dtype = f64, .rank = 1, .size = {-4}, .stride = {1}},
        {.data = x, .dtype = f64, .rank = 2, .size = {huge, huge}},
        {.data = x, .dtype = f64, .rank = 1, .size = {4}, .stride = {INT64_MAX}},
        {.data = x, .dtype = f64, .rank = 1, .size = {4}, .stride = {INT64_MIN}},
    };
    thnn_tensor sound = vector(y, 4), bad;
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++) {
        bad = malformed[i];
        EXPECT_FAILURE(thnn_Abs_updateOutput(&bad, &sound), VALUE, ": input ");
        EXPECT_FAILURE(thnn_Abs_updateOutput(&sound, &bad), VALUE, ": output ");
    }
    bad = vector(x, 4);
    bad.dtype = (thnn_dtype)3;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&bad, &sound), TYPE, "unknown dtype");
    bad = vector(x, 4);
    bad.read_only = true;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&sound, &bad), VALUE, "read-only");
    EXPECT(holds(&sound, 4, (double[]){9, 9, 9, 9}) && holds(&bad, 4, (double[]){-1, 2, -3, 4}));
}

static void test_resizing_grows_an_output(void)
{
    int calls = 0;
    thnn_tensor output = resizable(&calls);
    const thnn_tensor two = vector(x, 2), four = vector(x, 4);
    EXPECT(thnn_Abs_updateOutput(&two, &output) == THNN_OK && calls == 1);
    EXPECT(thnn_Abs_updateOutput(&four, &output) == THNN_OK && calls == 2);
    EXPECT(holds(&output, 4, (double[]){1, 2, 3, 4}));
    EXPECT(thnn_Square_updateOutput(&four, &output) == THNN_OK && calls == 2);
    EXPECT(thnn_Abs_updateGradInput(&two, &four, &output) == THNN_VALUE_ERROR && calls == 2);
    EXPECT(holds(&output, 4, (double[]){1, 4, 9, 16}));
    free(output.data);
}

static void test_outputs_without_memory_are_apart(void)
{
    int calls = 0;
    thnn_tensor output = resizable(&calls), storage = resizable(&calls);
    const thnn_tensor gates = vector((double[]){0, 0, 0}, 3), state = vector(x, 1);
    EXPECT(thnn_GRUFused_updateOutput(&gates, &gates, NULL, NULL, &state, &output, &storage) ==
           THNN_OK);
    EXPECT(calls == 2 && holds(&output, 1, (double[]){-0.5}));
    free(output.data);
    free(storage.data);
}

static void test_zeroed_view_becomes_a_scalar(void)
{
    int calls = 0;
    thnn_tensor output = resizable(&calls);
    const thnn_tensor scalar = thnn_dense(x, THNN_FLOAT64, 0, NULL);
    EXPECT(thnn_Abs_updateOutput(&scalar, &output) == THNN_OK && calls == 1);
    EXPECT(output.rank == 0 && *(double *)output.data == 1);
    free(output.data);
}

static void test_resizing_to_no_elements(void)
{
    int calls = 0;
    thnn_tensor output = resizable(&calls);
    const thnn_tensor input = thnn_dense(NULL, THNN_FLOAT64, 2, (int64_t[]){6, 0});
    EXPECT(thnn_Abs_updateOutput(&input, &output) == THNN_OK && calls == 1);
    EXPECT(output.rank == 2 && output.size[0] == 6 && output.size[1] == 0);
    free(output.data);
}

static void test_view_to_be_resized_must_be_sound(void)
{
    int calls = 0;
    const thnn_tensor input = vector(x, 4);
    thnn_tensor output = resizable(&calls);
    output.data = y;
    output.rank = 1;
    output.size[0] = INT64_MIN;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&input, &output), VALUE, "output cannot have shape");
    output.size[0] = 3;
    output.stride[0] = INT64_MAX;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&input, &output), VALUE, "output has strides");
    EXPECT(calls == 0);
}

static bool refuse(thnn_tensor *self, int rank, const int64_t *size)
{
    (void)self, (void)rank, (void)size;
    return false;
}

static bool pretend(thnn_tensor *self, int rank, const int64_t *size)
{
    return !refuse(self, rank, size);
}

static void test_resizing_may_fail(void)
{
    thnn_tensor input = vector(x, 4), output = vector(y, 2);
    output.resize = refuse;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&input, &output), MEMORY, "output of shape (4,)");
    output.resize = pretend;
    EXPECT_FAILURE(thnn_Abs_updateOutput(&input, &output), VALUE, "resizing output");
    EXPECT(holds(&output, 2, (double[]){9, 9}));
}

static void test_resized_output_may_be_the_input(void)
{
    int calls = 0;
    thnn_tensor both = resizable(&calls);
    const thnn_tensor two = vector(x, 2);
    const thnn_tensor weight =
        thnn_dense((double[]){1, 0, 0, 1, 3, 4}, THNN_FLOAT64, 2, (int64_t[]){3, 2});
    EXPECT(thnn_Abs_updateOutput(&two, &both) == THNN_OK);
    EXPECT(thnn_Linear_updateOutput(&both, &both, &weight, NULL, NULL) == THNN_OK && calls == 2);
    EXPECT(holds(&both, 3, (double[]){1, 2, 11}));
    free(both.data);
}

#define TEST(name) {#name, test_##name}

int main(int count, char **arguments)
{
    const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        TEST(statuses),
        TEST(messages_are_per_thread),
        TEST(null_arguments),
        TEST(malformed_views),
        TEST(resizing_grows_an_output),
        TEST(outputs_without_memory_are_apart),
        TEST(zeroed_view_becomes_a_scalar),
        TEST(resizing_to_no_elements),
        TEST(view_to_be_resized_must_be_sound),
        TEST(resizing_may_fail),
        TEST(resized_output_may_be_the_input),
    };
    for (size_t i = 0; count == 2 && i < sizeof tests / sizeof *tests; i++)
        if (strcmp(arguments[1], tests[i].name) == 0) {
            tests[i].run();
            return EXIT_SUCCESS;
        }
    fputs("expected the name of a test\n", stderr);
    return EXIT_FAILURE;
}
