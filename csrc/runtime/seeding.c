/* The constants and the order of mixing are SeedSequence's, after O'Neill's seed_seq_fe. */
#include "seeding.h"

enum { POOL = 4 };

/* A hash whose key moves on with every use. */
typedef struct hasher {
    uint32_t key, multiplier;
} hasher;

static uint32_t hash(hasher *with, uint32_t word) {
    word ^= with->key;
    with->key *= with->multiplier;
    word *= with->key;
    return word ^ word >> 16;
}

static uint32_t blend(uint32_t kept, uint32_t added) {
    uint32_t word = 0xca01f9ddu * kept - 0x4973f715u * added;
    return word ^ word >> 16;
}

static shmvec_rng seeded(const uint32_t *seed, size_t words) {
    hasher absorb = {0x43b0d7e5u, 0x931e8875u};
    uint32_t pool[POOL];
    for (size_t i = 0; i < POOL; i++) {
        pool[i] = hash(&absorb, seed[i]);
    }
    /* Each pool word, and then each further seed word, is stirred into all the others. */
    for (size_t from = 0; from < words; from++) {
        for (size_t to = 0; to < POOL; to++) {
            if (to != from) {
                pool[to] = blend(pool[to], hash(&absorb, from < POOL ? pool[from] : seed[from]));
            }
        }
    }

    hasher squeeze = {0x8b51f9ddu, 0x58f38dedu};
    uint64_t drawn[4] = {0};
    for (size_t i = 0; i < 8; i++) {
        drawn[i / 2] |= (uint64_t)hash(&squeeze, pool[i % POOL]) << (i % 2 * 32);
    }

    shmvec_u128 increment = ((shmvec_u128)drawn[2] << 64 | drawn[3]) << 1 | 1;
    shmvec_u128 state = ((shmvec_u128)drawn[0] << 64 | drawn[1]) + increment;
    shmvec_rng rng = {.state_low = (uint64_t)state,
                      .state_high = (uint64_t)(state >> 64),
                      .increment_low = (uint64_t)increment,
                      .increment_high = (uint64_t)(increment >> 64)};
    shmvec_next64(&rng);
    return rng;
}

void shmvec_seed(shmvec_rng *rngs, size_t count, uint32_t *seed, size_t words) {
    for (size_t i = 0; i < count; i++) {
        size_t used = words;
        while (used > POOL && seed[used - 1] == 0) {
            used--;
        }
        rngs[i] = seeded(seed, used);
        for (size_t word = 0; word < words && ++seed[word] == 0; word++) {
        }
    }
}
