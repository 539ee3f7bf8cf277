#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[768];

thnn_status report(const char *routine, thnn_status status, const char *format, ...)
{
    const char prefix[] = "thnn_";
    if (strncmp(routine, prefix, strlen(prefix)) == 0)
        routine += strlen(prefix);
    const int used = snprintf(message, sizeof message, "%s: ", routine);

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    return status;
}

const char *thnn_last_error(void) { return message; }
