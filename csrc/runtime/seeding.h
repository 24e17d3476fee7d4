/* Generators seeded as numpy.random.PCG64(numpy.random.SeedSequence(seed)) is. */
#ifndef SHMVEC_SEEDING_H
#define SHMVEC_SEEDING_H

#include <shmvec/rng.h>

#include <stddef.h>

/* Binding: begin */

/* Seeds rngs[i] with seed + i. The seed is little-endian, is changed in place, and needs at least
 * four words, and enough of them for the last sum. */
void shmvec_seed(shmvec_rng *rngs, size_t count, uint32_t *seed, size_t words);

/* Binding: end */

#endif
