/* Ctrl-C during a long call. Python's main thread asks for a watch around such a call. The signal
 * then makes the call's teams leave their remaining work undone, and reaches Python as usual. */
#pragma once

#include "core/base.h"

/* Not part of the API. Only one thread may use it. */
THNN_API void thnn_private_watch(bool on);

/* Whether this thread works for the watched call. */
extern _Thread_local bool is_watched;

/* Whether to give up. Once true, it stays so for the rest of the call. */
bool interrupted(void);

int64_t nanoseconds(void);
