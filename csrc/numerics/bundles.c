#include "bundles.h"

static void advance(shmvec_block *block, size_t envs) {
    block->skip += envs;
    block->params = (const char *)block->params + envs * block->params_stride;
    block->action = (const char *)block->action + envs * block->action_size;
    block->state = (char *)block->state + envs * block->state_size;
    block->obs = (char *)block->obs + envs * block->obs_size;
    block->rng += envs;
    block->reward += envs;
    block->terminated += envs;
    block->reward_kind += envs;
}

typedef struct {
    _Alignas(max_align_t) char bytes[LANE_COUNT * GROUP_STRUCT_LIMIT];
} group_copy;

/* Copies `count` structs, and repeats the first in the lanes that are left. */
static void *pad(group_copy *copy, const void *structs, size_t size, size_t count) {
    memcpy(copy->bytes, structs, count * size);
    for (size_t k = count; k < LANE_COUNT; k++) {
        memcpy(copy->bytes + k * size, structs, size);
    }
    return copy->bytes;
}

/* Steps fewer envs than make a group, in a copy that is filled up with skipped envs. */
static __attribute__((noinline)) void step_padded(const shmvec_block *block, size_t count,
                                                  group_step *step) {
    group_copy params, action, state, obs;
    double reward[LANE_COUNT];
    uint8_t terminated[LANE_COUNT] = {0}, reward_kind[LANE_COUNT] = {0}, skip[LANE_COUNT];
    for (size_t k = 0; k < LANE_COUNT; k++) {
        skip[k] = k < count ? block->skip[k] : 1;
    }

    shmvec_block padded = *block;
    padded.count = LANE_COUNT;
    padded.skip = skip;
    if (block->params_stride) {
        padded.params = pad(&params, block->params, block->params_stride, count);
    }
    padded.action = pad(&action, block->action, block->action_size, count);
    padded.state = pad(&state, block->state, block->state_size, count);
    padded.obs = obs.bytes;
    padded.reward = reward;
    padded.terminated = terminated;
    padded.reward_kind = reward_kind;
    step(&padded);

    memcpy(block->state, state.bytes, count * block->state_size);
    memcpy(block->obs, obs.bytes, count * block->obs_size);
    for (size_t k = 0; k < count; k++) {
        block->reward[k] = reward[k];
        block->terminated[k] = terminated[k];
        block->reward_kind[k] = reward_kind[k];
    }
}

void step_in_groups(const shmvec_block *block, group_step *step, const shmvec_kernel *wide) {
    size_t left = (size_t)block->count, wide_envs = wide ? left - left % WIDE_LANE_COUNT : 0;
    if (wide_envs == 0 && left > 0 && left <= BUNDLE_ENVS && left % LANE_COUNT == 0) {
        step(block);
        return;
    }
    shmvec_block piece = *block;
    if (wide_envs) {
        piece.count = (int32_t)wide_envs;
        wide->step_block(&piece);
        advance(&piece, wide_envs);
        left -= wide_envs;
    }
    while (left >= LANE_COUNT) {
        size_t envs = left < BUNDLE_ENVS ? left - left % LANE_COUNT : BUNDLE_ENVS;
        piece.count = (int32_t)envs;
        step(&piece);
        advance(&piece, envs);
        left -= envs;
    }
    if (left) {
        step_padded(&piece, left, step);
    }
}
