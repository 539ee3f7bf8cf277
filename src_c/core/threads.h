/* How many threads the library may use. The rest of it is in the public API. */
#pragma once

#include <stdbool.h>

/* Whether thnn_set_num_threads has overridden the default. */
bool thread_count_is_chosen(void);
