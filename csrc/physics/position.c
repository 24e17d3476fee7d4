/* The position solver. It removes the drift that solving for velocities leaves, by moving bodies
 * directly. An island is done after the first iteration that finds it within tolerance. It is
 * also done, unsettled, once two iterations bring it back to where it was: so would all the rest.
 */
#include "gather.h"

#include <string.h>

#define MAX_SHIFT 0.2f                      /* metres per correction */
#define MAX_TWIST (8.0f / 180.0f * PHYS_PI) /* radians per correction */

typedef struct Place {
    vecx center;
    f32x angle;
    f32x_sincos rotation; /* scratch */
    vecx earlier_center;
    f32x earlier_angle;
    f32x inverse_mass, inverse_inertia;
    vecx local_center;
} Place;

typedef struct Stop {
    f32x side;  /* enum phys_limit */
    f32x angle; /* of that limit */
} Stop;

typedef struct Overlap {
    f32x_mask face_on_body, present[2];
    vecx normal, anchor, points[2];
} Overlap;

typedef struct Solver {
    phys_batch batch;
    Place places[PHYS_MAX_BODIES][PHYS_PACKS];
    Stop stops[PHYS_MAX_JOINTS][PHYS_PACKS];
    f32x_mask within_tolerance[PHYS_PACKS];
    unsigned running[PHYS_PACKS]; /* a bit per lane; the others have been stored, and drift on */
    Overlap overlaps[PHYS_SLOTS];
} Solver;

static inline void shift(Place *body, vecx arm, vecx impulse) {
    body->center = vecx_add(body->center, vecx_scale(body->inverse_mass, impulse));
    body->angle += body->inverse_inertia * vecx_cross(arm, impulse);
}

/* Each of the three corrections gives the lanes that it found within tolerance. */

static inline f32x_mask correct_overlap(const phys_scheme *scheme, const Overlap *overlap,
                                        int which, Place *body) {
    f32x_sincos rotation = body->rotation;
    f32x_mask on_body = overlap->face_on_body;
    vecx origin = vecx_sub(body->center, vecx_rotate(rotation, body->local_center));
    vecx carried = vecx_select(on_body, overlap->anchor, overlap->points[which]);
    carried = vecx_add(vecx_rotate(rotation, carried), origin);
    vecx anchor = vecx_select(on_body, carried, overlap->anchor);
    vecx point = vecx_select(on_body, overlap->points[which], carried);
    vecx normal = vecx_select(on_body, vecx_rotate(rotation, overlap->normal), overlap->normal);

    f32x gap = vecx_dot(vecx_sub(point, anchor), normal) - PHYS_SKIN - PHYS_SKIN;
    gap = f32x_keep(overlap->present[which], gap);
    f32x error = f32x_clamp(scheme->stiffness * (gap + PHYS_SLOP), f32x_all(-MAX_SHIFT), (f32x){0});
    vecx arm = vecx_sub(point, body->center);
    f32x lever = vecx_cross(arm, normal);
    f32x push = f32x_select(on_body, error, -error) /
                (body->inverse_mass + body->inverse_inertia * lever * lever);
    shift(body, arm, vecx_scale(push, normal));
    return gap >= -scheme->overlap_allowed;
}

static inline f32x_mask correct_limit(const phys_hinge *hinge, const Stop *stop, float mass,
                                      Place *a, Place *b) {
    f32x excess = stop->side * (b->angle - a->angle - hinge->reference - stop->angle);
    f32x twist =
        mass * stop->side * f32x_clamp(excess - PHYS_ANGULAR_SLOP, (f32x){0}, f32x_all(MAX_TWIST));
    a->angle += a->inverse_inertia * twist;
    b->angle -= b->inverse_inertia * twist;
    return excess <= PHYS_ANGULAR_SLOP;
}

static inline f32x_mask correct_pin(vecx local_a, vecx local_b, Place *a, Place *b) {
    vecx ra = vecx_rotate(a->rotation, local_a), rb = vecx_rotate(b->rotation, local_b);
    vecx error = vecx_sub(vecx_sub(vecx_add(b->center, rb), a->center), ra);
    f32x ia = a->inverse_inertia, ib = b->inverse_inertia;
    f32x linear = a->inverse_mass + b->inverse_mass;
    f32x xx = linear + ia * ra.y * ra.y + ib * rb.y * rb.y;
    f32x xy = -ia * ra.x * ra.y - ib * rb.x * rb.y;
    f32x yy = linear + ia * ra.x * ra.x + ib * rb.x * rb.x;
    f32x scale = f32x_inverse(xx * yy - xy * xy);
    vecx impulse = {scale * (yy * error.x - xy * error.y), scale * (xx * error.y - xy * error.x)};
    shift(a, ra, impulse);
    shift(b, rb, (vecx){-impulse.x, -impulse.y});
    return f32x_sqrt(vecx_dot(error, error)) <= PHYS_SLOP;
}

static void correct_contacts(Solver *solver, const phys_scheme *scheme) {
    const phys_batch *batch = &solver->batch;
    for (int layer = 0; layer < batch->layer_count; layer++) {
        for (int which = 0; which < 2; which++) {
            int due[PHYS_PACKS * PHYS_MAX_BODIES], count = 0;
            for (int s = batch->layer_starts[layer]; s < batch->layer_starts[layer + 1]; s++) {
                struct phys_slot slot = batch->slots[s];
                if (solver->running[slot.pack] & f32x_bits(solver->overlaps[s].present[which])) {
                    Place *body = &solver->places[slot.body][slot.pack];
                    body->rotation = f32x_sincos_of(body->angle);
                    due[count++] = s;
                }
            }
            for (int i = 0; i < count; i++) {
                struct phys_slot slot = batch->slots[due[i]];
                solver->within_tolerance[slot.pack] &=
                    correct_overlap(scheme, &solver->overlaps[due[i]], which,
                                    &solver->places[slot.body][slot.pack]);
            }
        }
    }
}

static void correct_joint(Solver *solver, const phys_hinge *hinge, const Stop *stops) {
    const phys_part *parts = solver->batch.islands[0]->parts;
    const phys_mass *mass_a = &parts[hinge->a].mass, *mass_b = &parts[hinge->b].mass;
    float mass = 1.0f / (mass_a->inverse_inertia + mass_b->inverse_inertia);
    Place *a = solver->places[hinge->a], *b = solver->places[hinge->b];
    for (int pack = 0; pack < solver->batch.pack_count; pack++) {
        if (solver->running[pack]) {
            solver->within_tolerance[pack] &=
                correct_limit(hinge, &stops[pack], mass, &a[pack], &b[pack]);
            a[pack].rotation = f32x_sincos_of(a[pack].angle);
            b[pack].rotation = f32x_sincos_of(b[pack].angle);
        }
    }
    vecx local_a = vecx_all(phys_sub(hinge->anchor_a, mass_a->center));
    vecx local_b = vecx_all(phys_sub(hinge->anchor_b, mass_b->center));
    for (int pack = 0; pack < solver->batch.pack_count; pack++) {
        if (solver->running[pack]) {
            solver->within_tolerance[pack] &= correct_pin(local_a, local_b, &a[pack], &b[pack]);
        }
    }
}

static void load_pack(Solver *solver, const phys_scheme *scheme, int pack) {
    int used = phys_lanes_used(&solver->batch, pack);
    solver->running[pack] = (1u << used) - 1;
    phys_rows rows;
    phys_find_rows(&rows, solver->batch.islands + pack * F32_LANES, used);
    for (int b = 0; b < scheme->body_count; b++) {
        Place *place = &solver->places[b][pack];
        gather_place(&rows.bodies, b, &place->center, &place->angle);
        place->earlier_center = place->center;
        place->earlier_angle = place->angle;
        massx mass = gather_mass(&rows.parts, b);
        place->inverse_mass = mass.inverse_mass;
        place->inverse_inertia = mass.inverse_inertia;
        place->local_center = mass.center;
    }
    for (int j = 0; j < scheme->joint_count; j++) {
        Stop *stop = &solver->stops[j][pack];
        stop->side = gather_joint(&rows.joints, j).limit;
        stop->angle = f32x_select(stop->side < 0, f32x_all(scheme->hinges[j].lower),
                                  f32x_all(scheme->hinges[j].upper));
    }
}

static void load_slot(Solver *solver, int s) {
    struct phys_slot slot = solver->batch.slots[s];
    Overlap *overlap = &solver->overlaps[s];
    memset(overlap, 0, sizeof *overlap);
    for (int lane = 0; lane < phys_lanes_used(&solver->batch, slot.pack); lane++) {
        const phys_contact *contact =
            phys_contact_in(phys_island_in(&solver->batch, slot.pack, lane), slot);
        if (contact) {
            const phys_manifold *manifold = &contact->manifold;
            overlap->face_on_body[lane] = -(int32_t)manifold->face_on_body;
            vecx_set(&overlap->normal, lane, manifold->normal);
            vecx_set(&overlap->anchor, lane, manifold->anchor);
            for (int p = 0; p < 2; p++) {
                overlap->present[p][lane] = -(int32_t)(p < manifold->count);
                vecx_set(&overlap->points[p], lane, manifold->points[p]);
            }
        }
    }
}

static void store(Solver *solver, const phys_scheme *scheme, int pack, unsigned which,
                  enum phys_progress progress) {
    solver->running[pack] &= ~which;
    for (; which; which &= which - 1) {
        int lane = __builtin_ctz(which);
        phys_island *island = phys_island_in(&solver->batch, pack, lane);
        island->progress = progress;
        for (int b = 0; b < scheme->body_count; b++) {
            island->bodies[b].center = vecx_get(&solver->places[b][pack].center, lane);
            island->bodies[b].angle = solver->places[b][pack].angle[lane];
        }
    }
}

/* The lanes that are where they were at the last call. */
static unsigned come_back(Solver *solver, const phys_scheme *scheme, int pack) {
    f32x_mask same = ~(f32x_mask){0};
    for (int b = 0; b < scheme->body_count; b++) {
        Place *place = &solver->places[b][pack];
        same &= (place->center.x == place->earlier_center.x) &
                (place->center.y == place->earlier_center.y) &
                (place->angle == place->earlier_angle);
        place->earlier_center = place->center;
        place->earlier_angle = place->angle;
    }
    return f32x_bits(same);
}

static void run_batch(Solver *solver, const phys_scheme *scheme, int iterations) {
    const int packs = solver->batch.pack_count;
    for (int pack = 0; pack < packs; pack++) {
        load_pack(solver, scheme, pack);
    }
    for (int s = 0; s < phys_slot_count(&solver->batch); s++) {
        load_slot(solver, s);
    }

    unsigned running = 1;
    for (int iteration = 0; iteration < iterations && running; iteration++) {
        for (int pack = 0; pack < packs; pack++) {
            solver->within_tolerance[pack] = ~(f32x_mask){0};
        }
        correct_contacts(solver, scheme);
        for (int n = 0; n < scheme->joint_count; n++) {
            int j = scheme->joint_order[n];
            correct_joint(solver, &scheme->hinges[j], solver->stops[j]);
        }
        running = 0;
        for (int pack = 0; pack < packs; pack++) {
            unsigned settled = solver->running[pack] & f32x_bits(solver->within_tolerance[pack]);
            store(solver, scheme, pack, settled, PHYS_SETTLED);
            if (iteration % 2 && solver->running[pack]) {
                store(solver, scheme, pack, solver->running[pack] & come_back(solver, scheme, pack),
                      PHYS_STUCK);
            }
            running |= solver->running[pack];
        }
    }
    for (int pack = 0; pack < packs; pack++) {
        store(solver, scheme, pack, solver->running[pack], PHYS_UNDER_WAY);
    }
}

/* Most islands settle at once and some never do, so the rest are packed anew between rounds. */
void phys_solve_positions(const phys_scheme *scheme, phys_island *const *islands, int count) {
    if (phys_ran_wide(WIDE_TWIN_OF(phys_solve_positions), scheme, islands, count)) {
        return;
    }
    Solver solver;
    phys_island *unsettled[PHYS_MAX_WORLDS];
    int round = 2;
    for (int left = scheme->position_iterations; left > 0 && count > 0; left -= round, round *= 3) {
        round = count <= F32_LANES || round > left ? left : round;
        for (int done = 0; done < count; done += solver.batch.count) {
            phys_form_batch(&solver.batch, scheme, islands + done, count - done);
            run_batch(&solver, scheme, round);
        }
        int kept = 0;
        for (int i = 0; i < count; i++) {
            unsettled[kept] = islands[i];
            kept += islands[i]->progress == PHYS_UNDER_WAY;
        }
        islands = unsettled;
        count = kept;
    }
}

void phys_update_poses(const phys_scheme *scheme, phys_island *const *islands, int count) {
    if (phys_ran_wide(WIDE_TWIN_OF(phys_update_poses), scheme, islands, count)) {
        return;
    }
    for (int first = 0; first < count; first += F32_LANES) {
        int used = count - first < F32_LANES ? count - first : F32_LANES;
        phys_rows rows;
        phys_find_rows(&rows, islands + first, used);
        for (int b = 0; b < scheme->body_count; b++) {
            vecx center;
            f32x angle;
            gather_place(&rows.bodies, b, &center, &angle);
            posex pose =
                posex_about(center, f32x_sincos_of(angle), gather_mass(&rows.parts, b).center);
            for (int lane = 0; lane < used; lane++) {
                phys_rotation rotation = {pose.rotation.sin[lane], pose.rotation.cos[lane]};
                islands[first + lane]->bodies[b].pose =
                    (phys_pose){vecx_get(&pose.origin, lane), rotation};
            }
        }
    }
}
