/* The calling thread's error message. */
#pragma once

#include "core/base.h"

/* Records "<routine>: <message>" and returns `status`. */
thnn_status report(const char *routine, thnn_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold)) MUST_USE;
