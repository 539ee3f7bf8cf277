/* Makes the calls that arrive on standard input, so that tests can reach a library that Python
 * cannot load. tests/emulator.py is the other end. All fields but elements and text are 8 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/routine_table.h"

bool thnn_private_use_isa(const char *name);
void thnn_private_allow_convolution(uint32_t methods);

/* A copy of the caller's memory at `address`. */
typedef struct {
    int64_t address;
    size_t bytes;
    char *copy;
} block;

typedef struct {
    thnn_tensor view;
    block resized;
} tensor;

static void receive(void *into, size_t bytes)
{
    if (fread(into, 1, bytes, stdin) != bytes)
        exit(EXIT_SUCCESS);
}

static int64_t receive_integer(void)
{
    int64_t value;
    receive(&value, sizeof value);
    return value;
}

static void send_integer(int64_t value) { fwrite(&value, sizeof value, 1, stdout); }

static void send_bytes(const void *bytes, size_t count)
{
    send_integer((int64_t)count);
    fwrite(bytes, 1, count, stdout);
}

static void send_text(const char *text) { send_bytes(text, strlen(text)); }

static void receive_block(block *b)
{
    b->address = receive_integer();
    b->bytes = (size_t)receive_integer();
    b->copy = malloc(b->bytes + 1);
    receive(b->copy, b->bytes);
}

static void return_block(block *b)
{
    send_bytes(b->copy, b->bytes);
    free(b->copy);
}

static bool resize(thnn_tensor *view, int rank, const int64_t *size)
{
    block *b = view->owner;
    b->bytes = view->dtype == THNN_FLOAT32 ? 4 : 8;
    for (int axis = 0; axis < rank; axis++)
        b->bytes *= (size_t)size[axis];
    b->copy = calloc(b->bytes + 1, 1);
    *view = thnn_dense(b->copy, view->dtype, rank, size);
    return b->copy;
}

static thnn_tensor *receive_tensor(tensor *t, const block *blocks)
{
    thnn_tensor *view = &t->view;
    view->dtype = (thnn_dtype)receive_integer();
    view->read_only = receive_integer();
    view->resize = receive_integer() ? resize : NULL;
    view->owner = &t->resized;
    view->rank = (int)receive_integer();
    receive(view->size, (size_t)view->rank * sizeof(int64_t));
    receive(view->stride, (size_t)view->rank * sizeof(int64_t));
    const int64_t address = receive_integer();
    while (address > blocks->address + (int64_t)blocks->bytes)
        blocks++;
    view->data = blocks->copy + (address - blocks->address);
    return view;
}

static void return_tensor(tensor *t)
{
    send_integer(t->resized.copy != NULL);
    if (t->resized.copy) {
        send_bytes(t->view.size, (size_t)t->view.rank * sizeof(int64_t));
        return_block(&t->resized);
    }
}

static thnn_generator *receive_generator(void)
{
    static thnn_generator g;
    g.used = (uint32_t)receive_integer();
    for (size_t i = 0; i < sizeof g.words / sizeof *g.words; i++)
        g.words[i] = (uint32_t)receive_integer();
    return &g;
}

static void serve(const routine *r)
{
    block blocks[MAX_PARAMETERS];
    const int64_t block_count = receive_integer();
    for (int i = 0; i < block_count; i++)
        receive_block(&blocks[i]);

    argument arguments[MAX_PARAMETERS] = {0};
    tensor tensors[MAX_PARAMETERS] = {0};
    int tensor_count = 0;
    for (int i = 0; i < r->count; i++) {
        argument *a = &arguments[i];
        const kind k = r->parameters[i].kind;
        if (k == KIND_UNUSED || !receive_integer())
            continue;
        if (is_tensor(k)) {
            a->tensor = receive_tensor(&tensors[tensor_count++], blocks);
        } else if (k == KIND_GENERATOR) {
            a->generator = receive_generator();
        } else if (k == KIND_PER_AXIS) {
            a->per_axis.count = (int)receive_integer();
            receive(a->per_axis.value, (size_t)a->per_axis.count * sizeof(int64_t));
        } else if (k == KIND_FLAG) {
            a->flag = receive_integer();
        } else {
            receive(a, sizeof(int64_t));
        }
    }

    send_integer(r->call(arguments));
    send_text(thnn_last_error());
    for (int i = 0; i < block_count; i++)
        return_block(&blocks[i]);
    for (int i = 0; i < tensor_count; i++)
        return_tensor(&tensors[i]);
}

static void obey(int64_t command)
{
    enum { CALL, USE_ISA, SET_THREADS, SET_FAST_CONVOLUTION, FORCE_CONVOLUTION };
    char name[16];
    switch (command) {
    case CALL:
        serve(&routines[receive_integer()]);
        break;
    case USE_ISA:
        receive(name, sizeof name);
        send_integer(thnn_private_use_isa(name));
        break;
    case SET_THREADS:
        thnn_set_num_threads(receive_integer());
        break;
    case SET_FAST_CONVOLUTION:
        thnn_set_fast_convolution(receive_integer());
        break;
    case FORCE_CONVOLUTION:
        thnn_private_allow_convolution((uint32_t)receive_integer());
    }
}

int main(void)
{
    thnn_build_info info;
    if (thnn_get_build_info(&info) != THNN_OK)
        return EXIT_FAILURE;
    send_text(info.isa);
    send_text(info.compiler);
    while (fflush(stdout) == 0)
        obey(receive_integer());
    return EXIT_FAILURE;
}
