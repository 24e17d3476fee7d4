/* Loads a game so that all of the emulator's objects lie in one piece of memory.
 *
 * The emulator's own saved states cost as much as a frame, and leave out the sticky action, the
 * picture and more. A copy of its objects leaves out nothing. So a child process loads the game
 * while `operator new` takes from a shared heap, and shmvec/envs/atari/image.py packs the result.
 * Only the child's tables of imports are changed. */
#ifndef SHMVEC_ATARI_CAPTURE_H
#define SHMVEC_ATARI_CAPTURE_H

#include <stdint.h>

/* The heap's first block. Everything else is reached from it. */
typedef struct emulator_handles {
    void *interface, *generator;
    uint8_t *screen, *ram;
} emulator_handles;

/* In the heap, before each block. The next block's begins at a multiple of 16 bytes. */
typedef struct capture_header {
    uint64_t size, is_freed;
} capture_header;

/* The start of the shared memory. Two heaps of one size fill the rest: the emulator as loading
 * leaves it, and a copy from just before its first reset, whose pointers lead into the former. */
typedef struct capture_report {
    uint64_t loaded_size, fresh_size; /* bytes used of each heap; the first is set last */
    uint64_t library_start, library_size;
    uint8_t rgb[256 * 3], gray[256]; /* the palettes */
} capture_report;

/* Loads with the seed 0. `memory` is zeroed and shared. `max_frames` is NULL for the default.
 * Gives NULL, or what the library lacks. If the child fails, `loaded_size` stays 0. */
__attribute__((visibility("default"))) const char *
shmvec_capture_atari(void *library, const char *folder, const char *file, float stickiness,
                     const int *max_frames, void *memory, uint64_t heap_size);

#endif
