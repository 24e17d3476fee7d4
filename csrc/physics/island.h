/* What the two solvers work on. Private to the engine.
 *
 * An island is a whole figure during a step, or one body after an impact. Each takes one SIMD lane.
 * Islands that fill a vector make a pack, and a few packs are advanced in turn, so that one's
 * arithmetic runs while another waits for a result.
 *
 * The ground does not move, so the contacts of different bodies commute. Only the order within one
 * body has to be Box2D's. A pack therefore has, for each body, as many contact slots as its busiest
 * lane needs. In the other lanes a slot is all zeros, and does nothing. */
#ifndef SHMVEC_PHYSICS_ISLAND_H
#define SHMVEC_PHYSICS_ISLAND_H

#include "numerics/lanes_f32.h"
#include "numerics/wide_twins.h"
#include "world.h"

#include <stddef.h>

#define PHYS_SLEEP_AFTER 0.5f  /* seconds */
#define PHYS_STILL_SPEED 0.01f /* metres per second */
#define PHYS_STILL_SPIN (2.0f / 180.0f * PHYS_PI)

#define PHYS_PACKS 8
#define PHYS_SLOTS (PHYS_MAX_BODIES * PHYS_MAX_TOUCHING) /* for all packs; enough for any one */

enum phys_progress { PHYS_UNDER_WAY, PHYS_SETTLED, PHYS_STUCK };

typedef struct phys_island {
    const phys_part *parts;
    phys_body *bodies;
    phys_joint *joints;
    phys_contact *contacts;
    uint8_t touching[PHYS_MAX_BODIES][PHYS_MAX_TOUCHING]; /* into contacts, in order of solving */
    uint32_t likeness;           /* islands that need the same slots have equal values */
    enum phys_progress progress; /* of the position solver */
} phys_island;

/* How the islands of one call are solved, and what they have in common. */
typedef struct phys_scheme {
    int body_count, joint_count;
    const phys_hinge *hinges;
    uint8_t joint_order[PHYS_MAX_JOINTS];
    float dt;
    bool warm; /* impulses start from the last step's, and are kept for the next */
    int velocity_iterations, position_iterations;
    float stiffness; /* the share of an overlap that one position iteration removes */
    float overlap_allowed;
} phys_scheme;

/* Changes velocities so that joints hold, motors drive and contacts neither close nor slip. */
void phys_solve_velocities(const phys_scheme *scheme, phys_island *const *islands, int count);

/* Changes centers and angles so that joints close and overlaps shrink. Poses go stale. */
void phys_solve_positions(const phys_scheme *scheme, phys_island *const *islands, int count);

/* Brings poses up to date with centers and angles. */
void phys_update_poses(const phys_scheme *scheme, phys_island *const *islands, int count);

typedef void phys_stage(const phys_scheme *scheme, phys_island *const *islands, int count);

WIDE_TWIN phys_stage wide_phys_solve_velocities, wide_phys_solve_positions, wide_phys_update_poses;

/* Runs a stage's wide twin, if there is one and the islands fill more than one of its packs: a lone
 * pack would mostly wait for its own results. */
static inline bool phys_ran_wide(phys_stage *wide, const phys_scheme *scheme,
                                 phys_island *const *islands, int count) {
    if (!wide || count <= 2 * F32_LANES) {
        return false;
    }
    wide(scheme, islands, count);
    return true;
}

void phys_sort_by_likeness(phys_island **islands, int count);

/* The islands that are solved together, and the contact slots that they need. Slots are listed by
 * layer, where layer k has the k-th contact of each body. Those of one layer are independent. */
typedef struct phys_batch {
    phys_island *const *islands;
    int count, pack_count, layer_count;
    uint8_t layer_starts[PHYS_MAX_TOUCHING + 1];
    struct phys_slot {
        uint8_t pack, body, layer;
    } slots[PHYS_SLOTS];
} phys_batch;

/* Takes as many of the first islands as fit. */
void phys_form_batch(phys_batch *batch, const phys_scheme *scheme, phys_island *const *islands,
                     int count);

static inline int phys_slot_count(const phys_batch *batch) {
    return batch->layer_starts[batch->layer_count];
}

static inline int phys_lanes_used(const phys_batch *batch, int pack) {
    int left = batch->count - pack * F32_LANES;
    return left < F32_LANES ? left : F32_LANES;
}

static inline unsigned phys_used_bits(const phys_batch *batch, int pack) {
    return (1u << phys_lanes_used(batch, pack)) - 1;
}

static inline phys_island *phys_island_in(const phys_batch *batch, int pack, int lane) {
    return batch->islands[pack * F32_LANES + lane];
}

/* NULL if the island has no contact for the slot. */
static inline phys_contact *phys_contact_in(const phys_island *island, struct phys_slot slot) {
    return slot.layer < island->bodies[slot.body].touching_count
               ? &island->contacts[island->touching[slot.body][slot.layer]]
               : NULL;
}

/* Moves a center at its velocity, after cutting the motion to 2 m and a quarter turn per step. */
static inline void phys_coast_point(phys_vec *center, phys_vec *velocity, float *spin, float dt) {
    const float max_travel = 2.0f, max_turn = 0.5f * PHYS_PI;
    phys_vec travel = phys_scale(dt, *velocity);
    if (phys_dot(travel, travel) > max_travel * max_travel) {
        *velocity = phys_scale(max_travel / phys_length(travel), *velocity);
    }
    float turn = dt * *spin;
    if (turn * turn > max_turn * max_turn) {
        *spin *= max_turn / fabsf(turn);
    }
    *center = phys_add(*center, phys_scale(dt, *velocity));
}

static inline void phys_coast(phys_body *body, float dt) {
    phys_coast_point(&body->center, &body->velocity, &body->spin, dt);
    body->angle += dt * body->spin;
}

#endif
