/* The part of a job that goes to the kernel as one block, and how its results reach the ring. */
#ifndef SHMVEC_SPAN_H
#define SHMVEC_SPAN_H

#include "block.h"

#include <string.h>

typedef struct span {
    const shmvec_envs *envs;
    size_t first;
    shmvec_block block;
    char *obs_slot, *outcome_slot;
    uint64_t summary;
} span;

/* The span's first row in a column of one of its slots. */
#define ROWS(of, slot, column, size) shmvec_cell((of)->envs, (of)->slot, column, size, (of)->first)
#define OUTCOME(of, type, column) ((type *)ROWS(of, outcome_slot, column, sizeof(type)))

/* Lists the positions of the ones in a mask of zeros and ones. Returns how many there are. */
static inline int32_t list_marked(const uint8_t *mask, int32_t count, int32_t *positions) {
    int32_t found = 0, base = 0;
    for (; base + 8 <= count; base += 64) {
        /* One word of bits for 64 envs costs one mispredicted branch, not one for each mark. */
        uint64_t bits = 0;
        for (int32_t at = 0; at < 64 && base + at + 8 <= count; at += 8) {
            uint64_t bytes;
            memcpy(&bytes, mask + base + at, 8);
            bits |= (bytes * 0x0102040810204080u >> 56) << at;
        }
        for (; bits; bits &= bits - 1) {
            positions[found++] = base + __builtin_ctzll(bits);
        }
    }
    for (int32_t i = count & ~7; i < count; i++) {
        if (mask[i]) {
            positions[found++] = i;
        }
    }
    return found;
}

/* Whether the job is for the env `first`. Shortens `count` to the envs of which the same holds. */
static inline bool select_alike(const shmvec_envs *envs, const shmvec_job *job, int32_t first,
                                int32_t *count) {
    if (!job->selective) {
        return true;
    }
    const bool selected = envs->selected[first];
    const uint8_t *change = memchr(envs->selected + first, !selected, (size_t)*count);
    *count = change ? (int32_t)(change - envs->selected) - first : *count;
    return selected;
}

void shmvec_publish_obs(span *of);
void shmvec_recall_obs(span *of); /* the reverse */
void shmvec_publish_info(span *of);

/* Writes what the info says of ended episodes: the masks, and with same-step autoreset the final
 * observations and infos. */
void shmvec_publish_ends(span *of, const uint8_t *ended, const int32_t *positions, int32_t count);

static inline void note_kind(span *of, int64_t kind) {
    if (kind == SHMVEC_NP_FLOAT32 || kind == SHMVEC_PY_INT) {
        of->summary |= SHMVEC_SAW_NARROW_NUMBER;
    }
}

#endif
