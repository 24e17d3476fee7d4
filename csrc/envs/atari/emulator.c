#define _GNU_SOURCE
#include "emulator.h"

#include <sys/mman.h>

bool emulator_open(emulator *own, shmvec_opening *opening) {
    const shmvec_link *library = shmvec_find_link(opening, "library"),
                      *fresh = shmvec_find_link(opening, "fresh"),
                      *resident = shmvec_find_link(opening, "resident"),
                      *pointers = shmvec_find_link(opening, "pointers");
    const char *missing =
        library && fresh && resident && pointers ? ale_find(&own->ale, library->address) : "links";
    if (missing) {
        shmvec_refuse(opening, "The emulator has no %s.", missing);
        return false;
    }
    own->fresh = fresh->address;
    own->pointers = pointers->address;
    own->pointer_count = pointers->count;
    own->sizes[IN_IMAGE] = fresh->count * sizeof(uint64_t);
    own->sizes[IN_RESIDENT] = resident->count * sizeof(uint64_t);
    own->sizes[IN_LIBRARY] = own->ale.own.size;
    /* Not from malloc, whose addresses can be as small as the emulator's own numbers. */
    void *memory = mmap(NULL, own->sizes[IN_RESIDENT], PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        shmvec_refuse(opening, "There is no memory for the emulator.");
        return false;
    }
    own->resident = memcpy(memory, resident->address, own->sizes[IN_RESIDENT]);
    return true;
}

void emulator_close(emulator *own) {
    if (own->resident) {
        munmap(own->resident, own->sizes[IN_RESIDENT]);
    }
}

static void adjust(const emulator *own, emulator_image *image, const uint64_t *starts) {
    for (uint32_t i = 0; i < own->pointer_count; i++) {
        uint64_t word, *place = (uint64_t *)image + own->pointers[i];
        memcpy(&word, place, sizeof word);
        for (int area = 0; area < EMULATOR_AREAS; area++) {
            if (word - image->starts[area] < own->sizes[area]) {
                word += starts[area] - image->starts[area];
                memcpy(place, &word, sizeof word);
                break;
            }
        }
    }
    memcpy(image->starts, starts, sizeof image->starts);
}

static char *end_of_resident(const emulator *own, int end) {
    return own->resident + end * (own->sizes[IN_RESIDENT] - RESIDENT_END_SIZE);
}

void emulator_enter(const emulator *own, emulator_image *image) {
    const uint64_t starts[] = {(uintptr_t)image, (uintptr_t)own->resident, own->ale.own.start};
    if (memcmp(image->starts, starts, sizeof starts) != 0) {
        adjust(own, image, starts);
    }
    for (int end = 0; end < 2; end++) {
        memcpy(end_of_resident(own, end), image->resident_ends[end], RESIDENT_END_SIZE);
    }
}

void emulator_leave(const emulator *own, emulator_image *image) {
    for (int end = 0; end < 2; end++) {
        memcpy(image->resident_ends[end], end_of_resident(own, end), RESIDENT_END_SIZE);
    }
}

void emulator_load(const emulator *own, emulator_image *image, uint32_t seed) {
    emulator_enter(own, memcpy(image, own->fresh, own->sizes[IN_IMAGE]));
    own->ale.seed(image->handles.generator, seed);
    own->ale.reset(image->handles.interface);
}
