/* Stepping a block of envs in lanes.
 *
 * A group is LANE_COUNT consecutive envs, and a bundle holds one quantity for up to 64 envs. A
 * kernel makes a few passes over its groups, and between them hands whole bundles to exact.h. */
#ifndef SHMVEC_NUMERICS_BUNDLES_H
#define SHMVEC_NUMERICS_BUNDLES_H

#include "lanes.h"
#include "wide_twins.h"

#include <shmvec/kernel.h>

#define BUNDLE_ENVS 64 /* so that a set of envs is one uint64_t */
#define BUNDLE_GROUPS (BUNDLE_ENVS / LANE_COUNT)

typedef lanes bundle[BUNDLE_GROUPS];

/* The element of a bundle that belongs to env i. */
#define BUNDLE_AT(bundle, i) ((bundle)[(i) / LANE_COUNT][(i) % LANE_COUNT])

/* The set of the envs of group g whose lanes are set. */
LANES_INLINE uint64_t envs_where(lane_mask mask, size_t g) {
    return lanes_bits(mask) << g * LANE_COUNT;
}

/* Removes the first env from a set that is not empty, and returns it. */
LANES_INLINE size_t take_env(uint64_t *envs) {
    size_t first = (size_t)__builtin_ctzll(*envs);
    *envs &= *envs - 1;
    return first;
}

/* The most bytes in any one struct of a kernel that uses step_in_groups. */
#define GROUP_STRUCT_LIMIT 256

/* Steps a block of whole groups, from one to a full bundle. It has no info, never fails, writes the
 * whole observation, and of the results sets only `reward`, `reward_kind` and `terminated`. */
typedef void group_step(const shmvec_block *block);

LANES_INLINE size_t groups_in(const shmvec_block *block) {
    size_t groups = (size_t)block->count / LANE_COUNT;
    if (groups == 0) {
        __builtin_unreachable(); /* or GCC takes the bundles for uninitialised */
    }
    return groups;
}

/* Steps any block, by cutting it into such pieces. `wide` is the kernel's wide twin or NULL, and
 * gets all the envs that fill its groups. */
void step_in_groups(const shmvec_block *block, group_step *step, const shmvec_kernel *wide);

#endif
