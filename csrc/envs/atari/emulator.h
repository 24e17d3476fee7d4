/* An emulator whose objects lie in an env's state, where any process can run them in place.
 *
 * Those bytes are its image. One object is mostly constant tables, so a process has that once, as
 * the resident, and an image holds only its two ends. An image notes the addresses that its
 * pointers assume, so a copy that lies elsewhere, as from a snapshot, is adjusted on first use. */
#ifndef SHMVEC_ATARI_EMULATOR_H
#define SHMVEC_ATARI_EMULATOR_H

#include "ale.h"
#include "capture.h"

#include <shmvec/engine.h>

enum emulator_area { IN_IMAGE, IN_RESIDENT, IN_LIBRARY, EMULATOR_AREAS };
enum { RESIDENT_END_SIZE = 2048 };

/* shmvec/envs/atari/image.py lays this out. */
typedef struct emulator_image {
    uint64_t starts[EMULATOR_AREAS], unused;
    char resident_ends[2][RESIDENT_END_SIZE];
    emulator_handles handles;
    /* The other objects follow. */
} emulator_image;

typedef struct emulator {
    ale_library ale;
    const emulator_image *fresh; /* a game that is loaded, and not yet seeded or reset */
    char *resident;
    uint64_t sizes[EMULATOR_AREAS];
    const uint32_t *pointers; /* the words of an image that may be pointers */
    uint32_t pointer_count;
} emulator;

/* Takes the opening's links, or refuses it. */
bool emulator_open(emulator *own, shmvec_opening *opening);
void emulator_close(emulator *own);

/* The image's handles may be used between these two. */
void emulator_enter(const emulator *own, emulator_image *image);
void emulator_leave(const emulator *own, emulator_image *image);

/* In place of emulator_enter: makes the image what loading the game with this seed gives. */
void emulator_load(const emulator *own, emulator_image *image, uint32_t seed);

#endif
