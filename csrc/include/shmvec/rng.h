/* Each env's generator: PCG64, with the draws of numpy.random.Generator, bit for bit. */
#ifndef SHMVEC_RNG_H
#define SHMVEC_RNG_H

#include <stddef.h>
#include <stdint.h>

__extension__ typedef unsigned __int128 shmvec_u128;

typedef struct shmvec_rng {
    uint64_t state_low, state_high;
    uint64_t increment_low, increment_high;
    uint32_t has_spare; /* 32-bit draws use both halves of one 64-bit draw */
    uint32_t spare;
} shmvec_rng;

static inline uint64_t shmvec_next64(shmvec_rng *rng) {
    const shmvec_u128 multiplier = (shmvec_u128)0x2360ED051FC65DA4u << 64 | 0x4385DF649FCCF645u;
    shmvec_u128 state = (shmvec_u128)rng->state_high << 64 | rng->state_low;
    state = state * multiplier + ((shmvec_u128)rng->increment_high << 64 | rng->increment_low);
    rng->state_low = (uint64_t)state;
    rng->state_high = (uint64_t)(state >> 64);

    uint64_t folded = rng->state_high ^ rng->state_low;
    unsigned turn = (unsigned)(rng->state_high >> 58);
    return folded >> turn | folded << (-turn & 63);
}

static inline uint32_t shmvec_next32(shmvec_rng *rng) {
    if (rng->has_spare) {
        rng->has_spare = 0;
        return rng->spare;
    }
    uint64_t both = shmvec_next64(rng);
    rng->has_spare = 1;
    rng->spare = (uint32_t)(both >> 32);
    return (uint32_t)both;
}

/* Generator.random() */
static inline double shmvec_random(shmvec_rng *rng) {
    return (double)(int64_t)(shmvec_next64(rng) >> 11) * 0x1p-53;
}

/* Generator.uniform(low, high) */
static inline double shmvec_uniform(shmvec_rng *rng, double low, double high) {
    return low + (high - low) * shmvec_random(rng);
}

/* Generator.integers(low, high): `high` is excluded and must exceed `low`.
 * Lemire's method: scale a draw by the span, and reject the few that would bias the result. */
static inline int64_t shmvec_integers(shmvec_rng *rng, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low;
    if (span <= 1) {
        return low;
    }
    if (span <= (uint64_t)1 << 32) {
        uint64_t scaled;
        do {
            scaled = shmvec_next32(rng) * span;
        } while ((uint32_t)scaled < span && (uint32_t)scaled < ((uint64_t)1 << 32) % span);
        return (int64_t)((uint64_t)low + (scaled >> 32));
    }
    shmvec_u128 scaled;
    do {
        scaled = (shmvec_u128)shmvec_next64(rng) * span;
    } while ((uint64_t)scaled < span && (uint64_t)scaled < -span % span);
    return (int64_t)((uint64_t)low + (uint64_t)(scaled >> 64));
}

/* Generator.choice(count), or the index of what Generator.choice picks from `count` items. */
static inline int64_t shmvec_choice(shmvec_rng *rng, int64_t count) {
    return shmvec_integers(rng, 0, count);
}

/* Generator.choice(count, p=probabilities). None may be negative, and their sum must be positive.
 * As in NumPy, the running sums are divided by the last, so that they end at exactly 1. */
static inline int64_t shmvec_weighted_choice(shmvec_rng *rng, int64_t count,
                                             const double *probabilities) {
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        total += probabilities[i];
    }
    double draw = shmvec_random(rng), sum = 0;
    for (int64_t i = 0; i < count - 1; i++) {
        sum += probabilities[i];
        if (draw < sum / total) {
            return i;
        }
    }
    return count - 1;
}

/* From 0 to `most`, as Generator.shuffle draws it: by masking, and not as `integers` does. */
static inline uint64_t shmvec_interval(shmvec_rng *rng, uint64_t most) {
    uint64_t draw = 0;
    if (most != 0) {
        const uint64_t mask = UINT64_MAX >> __builtin_clzll(most);
        do {
            draw = (most <= UINT32_MAX ? shmvec_next32(rng) : shmvec_next64(rng)) & mask;
        } while (draw > most);
    }
    return draw;
}

static inline void shmvec_swap_(void *items, size_t size, size_t one, size_t other) {
    unsigned char *a = (unsigned char *)items + one * size;
    unsigned char *b = (unsigned char *)items + other * size;
    for (size_t i = 0; i < size; i++) {
        const unsigned char held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

/* Generator.shuffle(items), for `count` items of `size` bytes each. */
static inline void shmvec_shuffle(shmvec_rng *rng, void *items, int64_t count, size_t size) {
    for (int64_t i = count - 1; i > 0; i--) {
        shmvec_swap_(items, size, (size_t)i, shmvec_interval(rng, (uint64_t)i));
    }
}

/* Generator.permutation(count) */
static inline void shmvec_permutation(shmvec_rng *rng, int64_t count, int64_t *order) {
    for (int64_t i = 0; i < count; i++) {
        order[i] = i;
    }
    shmvec_shuffle(rng, order, count, sizeof *order);
}

/* Generator.choice(count, size, replace=False), for a size from 0 to `count`. `chosen` needs room
 * for `size` numbers, or for `count` where that exceeds 10,000 and is less than 50 times the
 * size: NumPy then shuffles the tail of all of them, and otherwise uses Floyd's method. */
static inline void shmvec_choose_distinct(shmvec_rng *rng, int64_t count, int64_t size,
                                          int64_t *chosen) {
    const int by_floyd = count <= 10000 || size <= count / 50;
    const int64_t pool = by_floyd ? size : count;
    for (int64_t i = 0; i < pool; i++) {
        const int64_t last = count - size + i;
        chosen[i] = by_floyd ? shmvec_integers(rng, 0, last + 1) : i;
        for (int64_t earlier = 0; by_floyd && earlier < i; earlier++) {
            if (chosen[earlier] == chosen[i]) {
                chosen[i] = last;
                break;
            }
        }
    }
    for (int64_t i = pool - 1; i > 0 && i >= pool - size; i--) {
        shmvec_swap_(chosen, sizeof *chosen, (size_t)i, (size_t)shmvec_integers(rng, 0, i + 1));
    }
    for (int64_t i = 0; pool > size && i < size; i++) {
        chosen[i] = chosen[pool - size + i];
    }
}

#endif
