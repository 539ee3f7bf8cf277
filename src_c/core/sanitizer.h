/* Shows AddressSanitizer what it cannot see by itself. In other builds all of this is nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)

#include <sanitizer/asan_interface.h>

#define SANITIZED 1

/* Makes it an error to touch these bytes, until their block is freed. */
static inline void poison(const void *bytes, int64_t count)
{
    ASAN_POISON_MEMORY_REGION(bytes, (size_t)count);
}

/* Masked loads and stores are not instrumented, so their first and last lanes are read here. */
static inline void check_lanes(const volatile void *vector, unsigned lanes, size_t lane_bytes)
{
    const volatile char *bytes = vector;
    if (lanes) {
        (void)bytes[(size_t)__builtin_ctz(lanes) * lane_bytes];
        (void)bytes[(size_t)(32 - __builtin_clz(lanes)) * lane_bytes - 1];
    }
}

#else

#define SANITIZED 0
#define poison(bytes, count) ((void)0)
#define check_lanes(vector, lanes, lane_bytes) ((void)0)

#endif
