/* Draws for translated code, from either a Generator or a RandomState. Which of the two it is, is
 * always a constant, so the compiler drops the other. */
#ifndef SHMVEC_TRANSLATED_RANDOM_H
#define SHMVEC_TRANSLATED_RANDOM_H

#include "translated_heap.h"

#include <sys/random.h>

enum { SHMVEC_TWISTER_WORDS = 624, SHMVEC_TWISTER_SHIFT = 397 };

/* A RandomState: the Mersenne Twister of Matsumoto and Nishimura, and a normal draw in reserve. */
typedef struct shmvec_twister {
    int32_t position, has_normal;
    double normal;
    uint32_t words[SHMVEC_TWISTER_WORDS];
} shmvec_twister;

typedef struct shmvec_source {
    shmvec_call *call;
    void *state;
    bool is_legacy;
} shmvec_source;

__attribute__((noinline, unused)) static void shmvec_twist(shmvec_call *call, shmvec_twister *own) {
    uint32_t *words = own->words;
    shmvec_remember(call, words, sizeof own->words);
    for (int i = 0; i < SHMVEC_TWISTER_WORDS; i++) {
        const uint32_t next = words[(i + 1) % SHMVEC_TWISTER_WORDS];
        const uint32_t both = (words[i] & 0x80000000u) | (next & 0x7fffffffu);
        const uint32_t far = words[(i + SHMVEC_TWISTER_SHIFT) % SHMVEC_TWISTER_WORDS];
        words[i] = far ^ both >> 1 ^ (both & 1 ? 0x9908b0dfu : 0);
    }
    own->position = 0;
}

static inline uint32_t shmvec_draw32(shmvec_source source) {
    if (!source.is_legacy) {
        return shmvec_next32(source.state);
    }
    shmvec_twister *own = source.state;
    if ((uint32_t)own->position >= SHMVEC_TWISTER_WORDS) {
        shmvec_twist(source.call, own);
    }
    uint32_t word = own->words[own->position++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680u;
    word ^= word << 15 & 0xefc60000u;
    return word ^ word >> 18;
}

static inline uint64_t shmvec_draw64(shmvec_source source) {
    if (!source.is_legacy) {
        return shmvec_next64(source.state);
    }
    const uint64_t high = shmvec_draw32(source);
    return high << 32 | shmvec_draw32(source);
}

static inline double shmvec_draw_real(shmvec_source source) {
    if (!source.is_legacy) {
        return shmvec_random(source.state);
    }
    const double high = shmvec_draw32(source) >> 5;
    return (high * 0x1p26 + (shmvec_draw32(source) >> 6)) * 0x1p-53;
}

static inline uint64_t shmvec_draw_interval(shmvec_source source, uint64_t most) {
    uint64_t draw = 0;
    if (most != 0) {
        const uint64_t mask = UINT64_MAX >> __builtin_clzll(most);
        do {
            draw = (most <= UINT32_MAX ? shmvec_draw32(source) : shmvec_draw64(source)) & mask;
        } while (draw > most);
    }
    return draw;
}

static inline int64_t shmvec_draw_whole(shmvec_source source, int64_t low, int64_t high) {
    return source.is_legacy ? low + (int64_t)shmvec_draw_interval(source, high - low - 1)
                            : shmvec_integers(source.state, low, high);
}

/* A RandomState uses Marsaglia's polar method, which gives two at a time. */
static inline double shmvec_draw_normal(shmvec_source source) {
    if (!source.is_legacy) {
        return shmvec_standard_normal(source.state);
    }
    shmvec_twister *own = source.state;
    const double reserve = own->normal;
    if (own->has_normal) {
        own->has_normal = own->normal = 0;
        return reserve;
    }
    double x, y, square;
    do {
        x = 2 * shmvec_draw_real(source) - 1;
        y = 2 * shmvec_draw_real(source) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    const double factor = sqrt(-2 * log(square) / square);
    own->has_normal = 1;
    own->normal = factor * x;
    return factor * y;
}

static inline int64_t shmvec_draw_weighted(shmvec_source source, int64_t count,
                                           const double *weights) {
    double total = 0, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        total += weights[i];
    }
    const double draw = shmvec_draw_real(source);
    int64_t at = 0;
    while (at < count - 1 && !(draw < (sum += weights[at]) / total)) {
        at++;
    }
    return at;
}

static inline void shmvec_seed_twister(shmvec_twister *own, uint32_t seed) {
    own->position = SHMVEC_TWISTER_WORDS;
    for (uint32_t i = 0; i < SHMVEC_TWISTER_WORDS; i++) {
        own->words[i] = seed;
        seed = 1812433253u * (seed ^ seed >> 30) + i + 1;
    }
}

/* default_rng(seed), where -1 stands for None. `seeder` is the runtime's shmvec_seed. */
static inline void shmvec_seed_pcg(shmvec_rng *rng, int64_t seed, const void *seeder) {
    uint32_t words[4] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    if (seed < 0 && getentropy(words, sizeof words) != 0) {
        shmvec_doubt();
    }
    ((void (*)(shmvec_rng *, size_t, uint32_t *, size_t))seeder)(rng, 1, words, 4);
}

/* NumPy's `bitgen_t`, through which its own distributions draw. */
typedef struct shmvec_bits {
    shmvec_source *source;
    uint64_t (*draw64)(shmvec_source *);
    uint32_t (*draw32)(shmvec_source *);
    double (*draw_real)(shmvec_source *);
    uint64_t (*draw_raw)(shmvec_source *);
} shmvec_bits;

static inline uint64_t shmvec_bits64(shmvec_source *source) {
    return shmvec_draw64(*source);
}

static inline uint32_t shmvec_bits32(shmvec_source *source) {
    return shmvec_draw32(*source);
}

static inline double shmvec_bits_real(shmvec_source *source) {
    return shmvec_draw_real(*source);
}

#define SHMVEC_BITS(source)                                                                        \
    (&(shmvec_bits){&(source), shmvec_bits64, shmvec_bits32, shmvec_bits_real, shmvec_bits64})

#endif
