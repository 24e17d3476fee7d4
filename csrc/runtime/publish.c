/* From a kernel's per-env structs to the batched arrays of a ring slot.
 *
 * The caller may write into a slot, so nothing is ever read back from one in a later job: the
 * structs are the record of each env's latest observation and info. */
#include "span.h"

/* With a constant size the copy is one move. */
static inline void copy_rows(char *to, size_t to_stride, const char *from, size_t from_stride,
                             size_t size, int32_t count) {
    if (to_stride == size && from_stride == size) {
        memcpy(to, from, size * (uint32_t)count);
    } else if (size == 8) {
        for (int32_t i = 0; i < count; i++) {
            memcpy(to + i * to_stride, from + i * from_stride, 8);
        }
    } else {
        for (int32_t i = 0; i < count; i++) {
            memcpy(to + i * to_stride, from + i * from_stride, size);
        }
    }
}

void shmvec_publish_obs(span *of) {
    if (of->envs->omits_obs) {
        return;
    }
    const shmvec_block *block = &of->block;
    for (uint32_t field = 0; field < of->envs->kernel->observation.count; field++) {
        const shmvec_route *route = &of->envs->obs_routes[field];
        copy_rows(ROWS(of, obs_slot, route->values, route->size), route->size,
                  (char *)block->obs + route->offset, block->obs_size, route->size, block->count);
    }
}

void shmvec_recall_obs(span *of) {
    const shmvec_block *block = &of->block;
    for (uint32_t field = 0; field < of->envs->kernel->observation.count; field++) {
        const shmvec_route *route = &of->envs->obs_routes[field];
        copy_rows((char *)block->obs + route->offset, block->obs_size,
                  ROWS(of, obs_slot, route->values, route->size), route->size, route->size,
                  block->count);
    }
}

/* One info field, for the envs in `among` or else all. As in Gymnasium, absent values are zero. */
static bool publish_field(span *of, const shmvec_route *route, uint32_t field,
                          const uint8_t *among) {
    const int32_t count = of->block.count;
    const size_t stride = of->block.info_size;
    const size_t size = route->is_number ? sizeof(double) : route->size;
    const char *from = (char *)of->block.info + route->offset;
    const uint32_t *restrict omitted = of->block.omitted_info;
    char *values = ROWS(of, outcome_slot, route->values, size);
    uint8_t *restrict mask = OUTCOME(of, uint8_t, route->mask);

    for (int32_t i = 0; i < count; i++) {
        mask[i] = !(omitted[i] >> field & 1);
    }
    for (int32_t i = 0; among && i < count; i++) {
        mask[i] &= among[i];
    }
    if (!memchr(mask, 0, (uint32_t)count)) {
        copy_rows(values, size, from, stride, size, count);
    } else {
        int32_t positions[SHMVEC_MAX_BLOCK];
        int32_t present = list_marked(mask, count, positions);
        memset(values, 0, size * (uint32_t)count);
        if (present == 0) {
            return false;
        }
        for (const int32_t *i = positions; i < positions + present; i++) {
            memcpy(values + *i * size, from + *i * stride, size);
        }
    }
    if (route->is_number) {
        uint8_t *restrict kinds = OUTCOME(of, uint8_t, route->kinds);
        uint8_t seen = 0;
        for (int32_t i = 0; i < count; i++) {
            kinds[i] = (uint8_t)((const shmvec_number *)(from + i * stride))->kind;
            seen |= kinds[i];
        }
        note_kind(of, seen); /* the narrow kinds are the odd ones, which an or preserves */
    }
    return true;
}

void shmvec_publish_info(span *of) {
    for (uint32_t field = 0; field < of->envs->kernel->info.count; field++) {
        if (publish_field(of, &of->envs->info_routes[field], field, NULL)) {
            of->summary |= (uint64_t)SHMVEC_SAW_INFO << field;
        }
    }
}

void shmvec_publish_ends(span *of, const uint8_t *ended, const int32_t *positions, int32_t count) {
    const shmvec_envs *envs = of->envs;
    for (int32_t copy = 0; copy < envs->end_mask_count; copy++) {
        memcpy(OUTCOME(of, uint8_t, envs->end_masks[copy]), ended, (size_t)of->block.count);
    }
    if (count > 0) {
        of->summary |= SHMVEC_SAW_END;
    }
    if (envs->autoreset != SHMVEC_SAME_STEP) {
        return;
    }
    for (uint32_t field = 0; !envs->omits_obs && field < envs->kernel->observation.count; field++) {
        const shmvec_route *route = &envs->final_obs_routes[field];
        for (const int32_t *i = positions; i < positions + count; i++) {
            memcpy(ROWS(of, outcome_slot, route->values, route->size) + (size_t)*i * route->size,
                   (char *)of->block.obs + (size_t)*i * of->block.obs_size + route->offset,
                   route->size);
        }
    }
    for (uint32_t field = 0; field < envs->kernel->info.count; field++) {
        publish_field(of, &envs->final_info_routes[field], field, ended);
    }
}
