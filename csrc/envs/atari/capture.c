#define _GNU_SOURCE
#include "capture.h"

#include "ale.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INTERFACE_SIZE = 512, LONGEST_SECONDS = 60 };

/* Only the child sets these. */
static const ale_library *ale;
static capture_report *report;
static char *heap;
static size_t heap_size, heap_used;
static emulator_handles *handles;

static void *allocate(size_t size) {
    capture_header *header = (capture_header *)(heap + heap_used);
    heap_used += sizeof *header + (size + 15) / 16 * 16;
    if (size > heap_size || heap_used > heap_size) {
        _exit(1);
    }
    header->size = size;
    return header + 1;
}

static void release(void *block) {
    if ((uintptr_t)block - (uintptr_t)heap < heap_used) {
        ((capture_header *)block)[-1].is_freed = 1;
    }
}

/* Loading ends with a reset, which in some games draws from the seeded generator. */
static void copy_then_reset(void *environment) {
    handles->generator = ale->generator(&environment);
    handles->ram = ale->ram(handles->interface);
    /* The screen's one pointer into the heap leads to its pixels. */
    uint8_t **member = ale->screen(handles->interface);
    while ((uintptr_t)*member - (uintptr_t)heap >= heap_used) {
        member++;
    }
    handles->screen = *member;
    report->fresh_size = heap_used;
    memcpy(heap + heap_size, heap, heap_used);
    ale->reset_environment(environment);
}

static uintptr_t replacement_for(const char *symbol) {
    if (strcmp(symbol, "_Znwm") == 0 || strcmp(symbol, "_Znam") == 0) { /* new and new[] */
        return (uintptr_t)allocate;
    }
    if (strncmp(symbol, "_ZdlPv", 6) == 0 || strncmp(symbol, "_ZdaPv", 6) == 0) { /* each delete */
        return (uintptr_t)release;
    }
    if (strcmp(symbol, ALE_ENVIRONMENT_RESET) == 0) {
        return (uintptr_t)copy_then_reset;
    }
    return strcmp(symbol, "exit") == 0 ? (uintptr_t)_exit : 0;
}

static uintptr_t entry_of(const ale_module *module, ElfW(Sxword) tag) {
    const ElfW(Dyn) *entry = module->dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* Some loaders have added the bias to such an entry, and some have not. */
static const void *table_of(const ale_module *module, ElfW(Sxword) tag) {
    const uintptr_t address = entry_of(module, tag);
    return (const void *)(address < module->start ? address + module->bias : address);
}

static void redirect(const ale_module *module, ElfW(Sxword) table, ElfW(Sxword) size) {
    const ElfW(Rela) *imports = table_of(module, table);
    const ElfW(Sym) *symbols = table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < entry_of(module, size) / sizeof *imports; i++) {
        const uintptr_t to = replacement_for(names + symbols[imports[i].r_info >> 32].st_name);
        const uintptr_t slot = module->bias + imports[i].r_offset;
        if (to && mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE) == 0) {
            *(uintptr_t *)slot = to;
        }
    }
}

static cxx_string string_of(const char *text) {
    return (cxx_string){.text = text, .length = strlen(text), .capacity = strlen(text)};
}

/* Has the emulator paint a screen that shows each of its colours. */
static void read_palettes(void) {
    uint8_t shown[256];
    memcpy(shown, handles->screen, sizeof shown);
    for (int color = 0; color < 256; color++) {
        handles->screen[color] = (uint8_t)color;
    }
    cxx_bytes rgb = {0}, gray = {0};
    ale->rgb(handles->interface, &rgb);
    ale->gray(handles->interface, &gray);
    memcpy(report->rgb, rgb.begin, sizeof report->rgb);
    memcpy(report->gray, gray.begin, sizeof report->gray);
    memcpy(handles->screen, shown, sizeof shown);
}

static void load(const char *file, float stickiness, const int *max_frames) {
    for (const ale_module *each = &ale->own; each; each = each == &ale->own ? &ale->cxx : NULL) {
        redirect(each, DT_JMPREL, DT_PLTRELSZ);
        redirect(each, DT_RELA, DT_RELASZ);
    }
    handles = allocate(sizeof *handles);
    void *interface = handles->interface = allocate(INTERFACE_SIZE);
    ale->construct(interface);
    cxx_string key = string_of("repeat_action_probability");
    ale->set_float(interface, &key, stickiness);
    key = string_of("random_seed");
    ale->set_int(interface, &key, 0);
    if (max_frames) {
        key = string_of("max_num_frames_per_episode");
        ale->set_int(interface, &key, *max_frames);
    }
    ale->load(interface, &(cxx_path){string_of(file), CXX_PATH_OF_ONE_NAME});
    if (report->fresh_size) {
        read_palettes();
        report->loaded_size = heap_used;
    }
}

/* The caller's handlers would wait for an interpreter, or report a crash as the caller's. */
static void take_default_signals(void) {
    for (int number = 1; number < NSIG; number++) {
        signal(number, number == SIGINT ? SIG_IGN : SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

const char *shmvec_capture_atari(void *library, const char *folder, const char *file,
                                 float stickiness, const int *max_frames, void *memory,
                                 uint64_t size) {
    ale_library found;
    const char *missing = ale_find(&found, library);
    if (missing) {
        return missing;
    }
    const pid_t child = fork();
    if (child == 0) {
        take_default_signals();
        alarm(LONGEST_SECONDS);
        ale = &found;
        report = memory;
        report->library_start = found.own.start;
        report->library_size = found.own.size;
        heap = (char *)(report + 1);
        heap_size = size;
        /* The objects hold the file's path, whose length must not depend on the installation. */
        if (chdir(folder) == 0) {
            load(file, stickiness, max_frames);
        }
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return NULL;
}
