#include "placement.h"

#include <stdlib.h>
#include <string.h>

/* Sets the strides, and returns how many elements they span. `first` is where index 0 falls. */
static int64_t choose_strides(thnn_tensor *t, const genes *g, int64_t *first)
{
    enum { REVERSED = 4, STEPPED, PADDED, BROADCAST, CHOICES };
    int axes[THNN_MAX_RANK];
    for (int i = 0, order = g->order < 128 ? 0 : g->order; i < t->rank; order /= ++i) {
        const int slot = i - order % (i + 1);
        axes[i] = i;
        axes[i] = axes[slot];
        axes[slot] = i;
    }

    int64_t span = 1, pitch = 1;
    unsigned choices = g->steps[0] | (unsigned)g->steps[1] << 8;
    *first = 0;
    for (int i = t->rank - 1; i >= 0; i--, choices /= CHOICES) {
        const unsigned choice = choices % CHOICES;
        const int64_t size = t->size[axes[i]];
        const int64_t step = choice == BROADCAST ? 0
                             : choice == STEPPED ? 2 * pitch
                                                 : pitch + 3 * (choice == PADDED);
        t->stride[axes[i]] = choice == REVERSED ? -step : step;
        *first += choice == REVERSED ? (size - 1) * step : 0;
        span += (size - 1) * step;
        pitch = step ? size * step : pitch;
    }
    return span;
}

/* Copies between a view and its elements in C order, and returns the end of those. */
static char *transfer(const thnn_tensor *t, int axis, char *strided, char *dense, bool to_dense)
{
    const size_t bytes = element_bytes(t);
    if (axis == t->rank) {
        char *to = to_dense ? dense : strided, *from = to_dense ? strided : dense;
        bytes == 4 ? memcpy(to, from, 4) : memcpy(to, from, 8);
        return dense + bytes;
    }
    for (int64_t i = 0; i < t->size[axis]; i++)
        dense =
            transfer(t, axis + 1, strided + i * t->stride[axis] * (int64_t)bytes, dense, to_dense);
    return dense;
}

static bool resize(thnn_tensor *t, int rank, const int64_t *size)
{
    placement *p = t->owner;
    thnn_tensor resized = thnn_dense(NULL, t->dtype, rank, size);
    const int64_t count = element_count(&resized);
    if (count < 0)
        return false;
    const size_t bytes = (size_t)count * element_bytes(t);
    resized.data = p->resized = memset(malloc(bytes), p->filler, bytes);
    *t = resized;
    return true;
}

void place(placement *p, variable *v, kind role, placement *earlier, uint8_t filler)
{
    make_elements(v);
    *p = (placement){.view = v->dense, .host = p, .filler = filler};
    thnn_tensor *t = &p->view;
    t->read_only = v->oddity == READ_ONLY;
    t->resize = role == KIND_OUT && v->oddity != FIXED_SHAPE ? resize : NULL;
    t->owner = p;
    if (!t->data)
        return;

    int64_t first;
    const size_t bytes = (size_t)choose_strides(t, &v->genes, &first) * element_bytes(t);
    if (v->oddity == ALIASED && earlier && earlier->host->bytes >= bytes) {
        p->host = earlier->host;
    } else {
        p->bytes = bytes;
        p->block = memset(malloc(bytes), 0xff, bytes);
        p->original = malloc(bytes);
    }
    placement *host = p->host;
    t->data = host->block + (size_t)first * element_bytes(t);
    transfer(t, 0, t->data, v->dense.data, false);
    memcpy(host->original, host->block, host->bytes);
    host->may_change |= role != KIND_IN;
}

void release(placement *p)
{
    free(p->block);
    free(p->original);
    free(p->resized);
}

bool is_unchanged(const placement *p)
{
    return !p->resized && (!p->block || memcmp(p->block, p->original, p->bytes) == 0);
}

thnn_tensor gather(const thnn_tensor *view)
{
    thnn_tensor dense = thnn_dense(NULL, view->dtype, view->rank, view->size);
    if (view->data && element_count(view) > 0) {
        dense.data = malloc((size_t)element_count(view) * element_bytes(view));
        transfer(view, 0, view->data, dense.data, true);
    }
    return dense;
}
