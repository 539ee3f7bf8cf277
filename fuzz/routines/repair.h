/* Random shapes hardly ever agree, but a refusal says what was expected. Heeding it is how calls
 * get past the checks without the fuzzer knowing any routine's rules. */
#pragma once

#include "variable.h"

/* Changes the variable that a message blames, and tells whether the call is worth repeating. */
bool repair(scope *s, const char *message);
