/* For a kernel on an engine: a library that is loaded at run time, and that decides the sizes.
 *
 * Such a kernel gives `open`, which runs once for each vector env, in the caller, before
 * `configure`. It loads the library, adds arrays to its records and makes a workspace. Each worker
 * starts with a copy of that workspace. An env's state is still flat, and any process may step it:
 * `reset` and `step` load it into the workspace, and store it again. */
#ifndef SHMVEC_ENGINE_H
#define SHMVEC_ENGINE_H

#include "kernel.h"

#include <string.h>

#define SHMVEC_MAX_OPENED_FIELDS 256 /* in each record */

/* A function or an array that the Python side of a family has found in its engine. */
typedef struct shmvec_link {
    const char *name;
    void *address;
    uint32_t type; /* enum shmvec_type, or 0 for what is no array of numbers */
    uint32_t count, rank;
    uint32_t shape[SHMVEC_MAX_RANK];
} shmvec_link;

typedef struct shmvec_opening {
    /* This vector env's own copy of the declaration. Any member may be changed, and what it is
     * given to point at must last until `close`. */
    shmvec_kernel *kernel;
    const void *params; /* as declared: the defaults, then the constructor's arguments */
    const shmvec_link *links;
    uint32_t link_count;
    shmvec_error *error; /* for shmvec_refuse */

    void *workspace; /* the result. Unless it is NULL, `close` gets it, even after a refusal */
    /* Optional text that differs between engines or models whose states do not fit each other.
     * A snapshot is restored only under the fingerprint that it was taken with. */
    const char *fingerprint;
} shmvec_opening;

/* NULL if there is none of that name. */
static inline const shmvec_link *shmvec_find_link(const shmvec_opening *opening, const char *name) {
    for (uint32_t i = 0; i < opening->link_count; i++) {
        if (strcmp(opening->links[i].name, name) == 0) {
            return &opening->links[i];
        }
    }
    return NULL;
}

/* In a record's list of fields, keeps the place for an array that `open` adds under this name. */
#define SHMVEC_LATER(name) {.member = (name), .type = SHMVEC_UINT8, .is_array = 1}

/* Lengthens one of opening->kernel's structs by `count` elements of field.type, which is a type of
 * plain numbers, and describes them with the field. Returns their offset, for SHMVEC_AT.
 * The struct is aligned to 8 bytes from then on. */
static inline uint32_t shmvec_add_array(shmvec_opening *opening, shmvec_record *record,
                                        shmvec_field field, uint32_t count) {
    static const uint8_t widths[SHMVEC_NUMBER] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    const uint64_t width = field.type < SHMVEC_NUMBER ? widths[field.type] : 0;
    const uint64_t offset = ((uint64_t)record->size + 7) / 8 * 8, size = width * count;
    uint32_t place = 0;
    while (place < record->count && strcmp(record->fields[place].member, field.member) != 0) {
        place++;
    }
    if (width == 0 || place == SHMVEC_MAX_OPENED_FIELDS || offset + size > INT32_MAX) {
        shmvec_refuse(opening, "`%s` cannot be added: %s.", field.member,
                      width ? "its record is full" : "its .type is not that of plain numbers");
        return 0;
    }
    field.offset = (uint32_t)offset;
    field.size = (uint32_t)size;
    field.is_array = 1;
    ((shmvec_field *)record->fields)[place] = field; /* the copy has room for them all */
    record->count += place == record->count;
    record->size = (uint32_t)((offset + size + 7) / 8 * 8);
    return field.offset;
}

/* The added array at an offset in a struct: SHMVEC_AT(double, env->state, offset)[i] */
#define SHMVEC_AT(type, structure, offset) ((type *)((char *)(structure) + (offset)))

#endif
