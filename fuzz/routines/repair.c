#include "repair.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Reads a shape such as "(N, 3)", in which a word stands for any length. */
static void take_shape(variable *v, const char *text)
{
    thnn_tensor wanted = v->dense;
    wanted.rank = 0;
    for (text++; *text != ')'; wanted.rank++) {
        if (isdigit(*text))
            wanted.size[wanted.rank] = atoll(text);
        text += strcspn(text, ",)");
        text += strspn(text, ", ");
    }
    reshape(v, wanted.rank, wanted.size);
}

static bool repair_shape(scope *s, variable *v, const char *expected)
{
    char *unit;
    const int64_t number = strtoll(expected, &unit, 10);
    const thnn_tensor *first = &s->variables[0].dense;
    if (*expected == '(')
        take_shape(v, expected);
    else if (starts_with(unit, "-d"))
        reshape(v, (int)number, v->dense.size);
    else if (starts_with(unit, " element") && number == element_count(first))
        reshape(v, first->rank, first->size);
    else if (starts_with(unit, " element"))
        reshape(v, 1, &number);
    else
        return false;
    return true;
}

static bool repair_elements(variable *v)
{
    if (v->bound == 1)
        return false;
    v->bound = v->bound ? v->bound / 2 : 4;
    drop_elements(v);
    return true;
}

static bool repair_integer(int64_t *value, const char *expected)
{
    const int64_t before = *value;
    *value = isdigit(*expected) ? atoll(expected) : before / 2;
    return *value != before;
}

bool repair(scope *s, const char *message)
{
    const char *name = strchr(message, ' ') + 1, *complaint = name + strcspn(name, " [");
    const char *expected = strstr(complaint, "expected ");
    expected = expected ? expected + strlen("expected ") : "";
    variable *v = find_variable(s, name, (size_t)(complaint - name));
    if (!v)
        return false;
    if (starts_with(complaint, " has shape"))
        return repair_shape(s, v, expected);
    if (starts_with(complaint, " holds") || *complaint == '[')
        return repair_elements(v);
    return v->kind == KIND_INTEGER && repair_integer(&v->setting.integer, expected);
}
