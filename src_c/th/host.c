#define _GNU_SOURCE /* for RTLD_DEFAULT */
#include "th/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static th_functions functions;

/* Lua and GHCi keep the symbols of what they load to themselves, so TH is sought by name too. */
static void *find(const char *symbol)
{
    const char *const names[] = {"libTH.so.0",   "libTH.so.1", "libTH.so",     "libTH.dylib",
                                 "libATen.so.1", "libATen.so", "libATen.dylib"};
    void *found = dlsym(RTLD_DEFAULT, symbol);
    for (int i = 0; !found && i < LENGTH(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
        found = library ? dlsym(library, symbol) : NULL;
    }
    if (!found) {
        fprintf(stderr, "thnn: libTHNN needs %s from libTH or libATen, which is not loaded\n",
                symbol);
        abort();
    }
    return found;
}

static void find_all(void)
{
    functions = (th_functions){
        .resize = {find("THFloatTensor_resizeNd"), find("THDoubleTensor_resizeNd"),
                   find("THLongTensor_resizeNd")},
        .set = {find("THFloatTensor_set"), find("THDoubleTensor_set")},
        .error = find("_THError"),
        .uniform = find("THRandom_uniform"),
        .threads = find("THGetNumThreads"),
    };
}

const th_functions *host(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_all);
    return &functions;
}
