/* OpenMP counts the cores that the process may run on, but not a container's share of them. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "core/base.h"

enum { LONGEST_PATH = 4096 };

/* Reads up to two numbers from a file. Those that are absent, or "max", stay as they were. */
static inline void read_numbers(const char *folder, const char *name, int64_t *first,
                                int64_t *second)
{
    char path[LONGEST_PATH];
    const bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < LONGEST_PATH;
    FILE *file = fits ? fopen(path, "r") : NULL;
    if (!file)
        return;
    UNUSED const int found = fscanf(file, "%" SCNd64 " %" SCNd64, first, second);
    fclose(file);
}

/* The tightest quota, in cores, of a cgroup and its parents. In a container only the last few of
 * those folders may exist. */
static inline int64_t quota_along(const char *mount, const char *hierarchy, const char *group)
{
    char folder[LONGEST_PATH];
    int64_t cores = THNN_MAX_THREADS;
    if (snprintf(folder, sizeof folder, "%s%s%s/", mount, hierarchy, group) >= LONGEST_PATH)
        return cores;
    for (char *end; (end = strrchr(folder + strlen(mount), '/'));) {
        *end = '\0';
        int64_t allowed = 0, period = 0, ignored;
        read_numbers(folder, "cpu.cfs_quota_us", &allowed, &ignored);
        read_numbers(folder, "cpu.cfs_period_us", &period, &ignored);
        read_numbers(folder, "cpu.max", &allowed, &period);
        if (allowed > 0 && period > 0)
            cores = min64(cores, ceil_div(allowed, period));
    }
    return cores;
}

/* `membership` has a line "number:controllers:group" for each hierarchy. That of version 2 names no
 * controllers. */
static inline int cgroup_quota(const char *membership, const char *mount)
{
    int64_t cores = THNN_MAX_THREADS;
    FILE *file = fopen(membership, "r");
    if (!file)
        return (int)cores;
    for (char line[LONGEST_PATH], *rest; (rest = fgets(line, sizeof line, file));) {
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                cores = min64(cores, quota_along(mount, *name ? "/cpu" : "", group));
    }
    fclose(file);
    return (int)cores;
}
