#include "variable.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PICK(array, n) (array)[(n) % (sizeof(array) / sizeof *(array))]

/* Mostly small, often around a vector or a block, and now and then at a limit. */
static int64_t integer_from(uint8_t byte)
{
    static const int64_t limits[] = {
        -1,        -2,        -7,        1 << 24,   1 << 30,   INT32_MAX - 1,
        INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 48, INT64_MAX, INT64_MIN,
    };
    static const int64_t large[] = {96,  127,  128,  129,  255,  256,  257,   385,
                                    513, 1000, 1025, 2049, 4097, 9001, 16385, 65537};
    return byte < 144   ? 1 + byte % 8
           : byte < 208 ? byte - 135
           : byte < 224 ? PICK(large, byte)
           : byte < 244 ? 0
                        : PICK(limits, byte);
}

static double number_from(unsigned choice)
{
    static const double numbers[] = {
        0.5, 1,    0,   2,    -1,    0.1,   3,        -0.0,      1e-5, 1e-40,
        100, -100, 3e9, 1e30, -1e30, 1e300, INFINITY, -INFINITY, NAN,
    };
    return PICK(numbers, choice);
}

void take_bytes(scope *s, void *into, size_t count)
{
    const size_t taken = count < s->bytes_left ? count : s->bytes_left;
    memset(into, 0, count);
    memcpy(into, s->bytes, taken);
    s->bytes += taken;
    s->bytes_left -= taken;
}

variable *find_variable(scope *s, const char *name, size_t length)
{
    for (variable *v = s->variables; v < s->variables + s->count; v++)
        if (strlen(v->name) == length && memcmp(v->name, name, length) == 0)
            return v;
    return NULL;
}

/* The variable x, given the name gradX. */
static const variable *differentiated(scope *s, const char *name)
{
    char plain[64];
    if (sscanf(name, "grad%63s", plain) != 1)
        return NULL;
    plain[0] = (char)tolower(plain[0]);
    return find_variable(s, plain, strlen(plain));
}

static void describe_tensor(scope *s, variable *v, const parameter *p)
{
    static const int ranks[] = {4, 3, 2, 5, 1, 4, 3, 2, 5, 1, 0, 6, THNN_MAX_RANK};
    const int listed = sizeof v->genes.numbers;
    v->dense.dtype = p->holds_indices ? THNN_INT64 : s->dtype;
    if (v->oddity == WRONG_DTYPE)
        v->dense.dtype = (v->dense.dtype + 1) % 3;
    v->dense.rank = PICK(ranks, v->genes.rank);
    for (int axis = 0; axis < THNN_MAX_RANK; axis++)
        v->dense.size[axis] = axis < listed ? integer_from(v->genes.numbers[axis]) : 1;
    if (p->holds_indices ? v->genes.style % 16 != 15 : v->genes.style >= 192)
        v->bound = 1 << v->genes.style % 16;

    const variable *model = differentiated(s, p->name);
    if (model && v->oddity != OWN_SHAPE)
        reshape(v, model->dense.rank, model->dense.size);
}

variable *variable_for(scope *s, const parameter *p)
{
    variable *v = find_variable(s, p->name, strlen(p->name));
    if (v)
        return v;
    if (s->count == MOST_VARIABLES)
        abort();
    v = &s->variables[s->count++];
    *v = (variable){.name = p->name, .kind = p->kind};
    take_bytes(s, &v->genes, sizeof v->genes);
    v->oddity = v->genes.oddity < 128 ? ORDINARY : v->genes.oddity % ODDITIES;

    const uint8_t *numbers = v->genes.numbers;
    if (is_tensor(p->kind))
        describe_tensor(s, v, p);
    else if (p->kind == KIND_PER_AXIS)
        v->setting.per_axis = (thnn_per_axis){
            (1 + v->genes.rank) % 5,
            {integer_from(numbers[0]), integer_from(numbers[1]), integer_from(numbers[2])}};
    else if (p->kind == KIND_NUMBER)
        v->setting.number = number_from(numbers[0]);
    else if (p->kind == KIND_FLAG)
        v->setting.flag = numbers[0] & 1;
    else
        v->setting.integer = integer_from(numbers[0]);
    return v;
}

int64_t element_count(const thnn_tensor *t)
{
    double count = 1;
    for (int axis = 0; axis < t->rank; axis++) {
        if (t->size[axis] < 0)
            return -1;
        count *= (double)t->size[axis];
    }
    return count <= MOST_ELEMENTS ? (int64_t)count : -1;
}

void drop_elements(variable *v)
{
    free(v->dense.data);
    v->dense.data = NULL;
}

void reshape(variable *v, int rank, const int64_t *size)
{
    drop_elements(v);
    v->dense.rank = rank;
    memmove(v->dense.size, size, (size_t)rank * sizeof *size);
}

/* Signed, between 0 and 1, or signed with extreme values among them. */
static double real_from(uint32_t draw, uint8_t style)
{
    const double fraction = draw * 0x1p-32;
    if (style % 3 == 2 && draw % 8 == 0)
        return number_from(draw >> 8);
    return style % 3 == 1 ? fraction : 3 * fraction - 1.5;
}

void make_elements(variable *v)
{
    thnn_tensor *t = &v->dense;
    const int64_t count = element_count(t);
    if (t->data || count <= 0)
        return;
    t->data = malloc((size_t)count * element_bytes(t));
    uint64_t state = v->genes.style;
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const uint32_t draw = (uint32_t)(state >> 32);
        const int64_t whole = !v->bound             ? integer_from((uint8_t)draw)
                              : v->genes.style & 64 ? draw % v->bound
                                                    : (i + (v->genes.style >> 7)) % v->bound;
        const double real = v->bound ? (double)whole : real_from(draw, v->genes.style);
        if (t->dtype == THNN_INT64)
            ((int64_t *)t->data)[i] = whole;
        else if (t->dtype == THNN_FLOAT32)
            ((float *)t->data)[i] = (float)real;
        else
            ((double *)t->data)[i] = real;
    }
}
