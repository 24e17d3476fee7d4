#define _GNU_SOURCE
#include "ale.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* The module comes with an address within it as its start. */
static int describe(struct dl_phdr_info *loaded, size_t size, void *sought) {
    (void)size;
    ale_module *module = sought;
    uintptr_t start = UINTPTR_MAX, end = 0, dynamic = 0;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        const uintptr_t at = loaded->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            start = at < start ? at : start;
            end = at + segment->p_memsz > end ? at + segment->p_memsz : end;
        } else if (segment->p_type == PT_DYNAMIC) {
            dynamic = at;
        }
    }
    if (module->start < start || module->start >= end) {
        return 0;
    }
    *module = (ale_module){start, end - start, loaded->dlpi_addr, (const void *)dynamic};
    return 1;
}

const char *ale_find(ale_library *ale, void *handle) {
    void *address;
#define X(result, member, parameters, symbol)                                                      \
    if (!(address = dlsym(handle, symbol))) {                                                      \
        return symbol;                                                                             \
    }                                                                                              \
    memcpy(&ale->member, &address, sizeof address);
    ALE_FUNCTIONS(X)
#undef X
    ale->own.start = (uintptr_t)ale->act;
    ale->cxx.start = (uintptr_t)ale->begin_catch;
    const bool found = dl_iterate_phdr(describe, &ale->own) && dl_iterate_phdr(describe, &ale->cxx);
    return found ? NULL : "place in memory";
}
