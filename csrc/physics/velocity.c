/* The velocity solver's iterations.
 *
 * Box2D always does them all. But an iteration is a function of the velocities and of the impulses
 * that get clamped, so once those are bit for bit as they were two iterations ago, the same two
 * iterations recur to the end. Only the hinges' running sums then change, and they are quick to add
 * up. Half of all landers in flight, and most impacts, get there within a tenth of the iterations.
 */
#include "velocity_batch.h"

typedef phys_velocity_batch Solver;

#define FIRST_PROBE 12 /* iterations; even */

typedef HingeChange Changes[PHYS_MAX_JOINTS][PHYS_PACKS];

PHYS_INLINE void solve_pin(Solver *solver, int j, int pack, Motion *a, Motion *b, Changes changes) {
    Hinge *hinge = &solver->hinges[j][pack];
    HingeChange change =
        solver->any_at_limit[j][pack] ? solve_hinge(hinge, a, b) : solve_free_hinge(hinge, a, b);
    if (changes) {
        changes[j][pack] = change;
    }
}

/* Every innermost loop is over independent constraints, which the processor overlaps. Given 1 for
 * `packs`, the compiler instead keeps the velocities in registers from the motor to the pin. */
PHYS_INLINE void solve_joints(Solver *solver, const phys_scheme *scheme, int packs,
                              Changes changes) {
    for (int n = 0; n < scheme->joint_count; n++) {
        int j = scheme->joint_order[n];
        Motion *a = solver->motions[scheme->hinges[j].a], *b = solver->motions[scheme->hinges[j].b];
        for (int pack = 0; pack < packs; pack++) {
            solve_motor(&solver->hinges[j][pack], &a[pack], &b[pack]);
        }
        for (int pack = 0; pack < packs; pack++) {
            solve_pin(solver, j, pack, &a[pack], &b[pack], changes);
        }
    }
}

/* With nothing to overlap, it is quicker to keep the body in registers. */
PHYS_INLINE void solve_lone_contact(Solver *solver, int s) {
    Touch *touch = &solver->touches[s];
    Motion body = *solver->touched[s];
    solve_friction(touch, 0, &body);
    if (solver->any_pair[s]) {
        solve_friction(touch, 1, &body);
        solve_pushes(touch, &body);
    } else {
        solve_push(touch, &body);
    }
    solver->touched[s]->velocity = body.velocity;
    solver->touched[s]->spin = body.spin;
}

__attribute__((noinline)) static void solve_contacts(Solver *solver) {
    const phys_batch *batch = &solver->batch;
    for (int layer = 0; layer < batch->layer_count; layer++) {
        int first = batch->layer_starts[layer], end = batch->layer_starts[layer + 1];
        if (end == first + 1) {
            solve_lone_contact(solver, first);
            continue;
        }
        for (int s = first; s < end; s++) {
            solve_friction(&solver->touches[s], 0, solver->touched[s]);
        }
        for (int s = first; s < end; s++) {
            if (solver->any_pair[s]) {
                solve_friction(&solver->touches[s], 1, solver->touched[s]);
            } else {
                solve_push(&solver->touches[s], solver->touched[s]);
            }
        }
        for (int s = first; s < end; s++) {
            if (solver->any_pair[s]) {
                solve_pushes(&solver->touches[s], solver->touched[s]);
            }
        }
    }
}

__attribute__((noinline)) static void iterate(Solver *solver, const phys_scheme *scheme,
                                              int iterations) {
    for (int i = 0; i < iterations; i++) {
        if (solver->batch.pack_count == 1) {
            solve_joints(solver, scheme, 1, NULL);
        } else {
            solve_joints(solver, scheme, solver->batch.pack_count, NULL);
        }
        if (solver->batch.layer_count > 0) {
            solve_contacts(solver);
        }
    }
}

/* Two iterations, watched. */
typedef struct Probe {
    Changes changes[2];
    f32x limit_impulses[2][PHYS_MAX_JOINTS][PHYS_PACKS]; /* before each */
    f32x_mask repeating[PHYS_PACKS];               /* the lanes that came back to their start */
    HingeChange ends[PHYS_MAX_JOINTS][PHYS_PACKS]; /* their impulses after all iterations */
    f32x start[PHYS_PACKS * (3 * PHYS_MAX_BODIES + PHYS_MAX_JOINTS) + 4 * PHYS_SLOTS];
} Probe;

PHYS_INLINE void watch(Probe *probe, f32x **kept, int pack, f32x value, bool comparing) {
    if (comparing) {
        probe->repeating[pack] &= **kept == value;
    } else {
        **kept = value;
    }
    ++*kept;
}

/* Keeps, or compares with what was kept, all that an iteration reads but the limit impulses. */
PHYS_INLINE void watch_all(Probe *probe, const Solver *solver, const phys_scheme *scheme,
                           bool comparing) {
    f32x *kept = probe->start;
    for (int pack = 0; pack < solver->batch.pack_count; pack++) {
        probe->repeating[pack] = ~(f32x_mask){0};
        for (int b = 0; b < scheme->body_count; b++) {
            watch(probe, &kept, pack, solver->motions[b][pack].velocity.x, comparing);
            watch(probe, &kept, pack, solver->motions[b][pack].velocity.y, comparing);
            watch(probe, &kept, pack, solver->motions[b][pack].spin, comparing);
        }
        for (int j = 0; j < scheme->joint_count; j++) {
            watch(probe, &kept, pack, solver->hinges[j][pack].motor_impulse, comparing);
        }
    }
    for (int s = 0; s < phys_slot_count(&solver->batch); s++) {
        for (int p = 0; p < 2; p++) {
            const TouchPoint *point = &solver->touches[s].points[p];
            watch(probe, &kept, solver->batch.slots[s].pack, point->push, comparing);
            watch(probe, &kept, solver->batch.slots[s].pack, point->grip, comparing);
        }
    }
}

static void run_probe(Probe *probe, Solver *solver, const phys_scheme *scheme) {
    watch_all(probe, solver, scheme, false);
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < scheme->joint_count; j++) {
            for (int pack = 0; pack < solver->batch.pack_count; pack++) {
                probe->limit_impulses[i][j][pack] = solver->hinges[j][pack].limit_impulse;
            }
        }
        solve_joints(solver, scheme, solver->batch.pack_count, probe->changes[i]);
        solve_contacts(solver);
    }
    watch_all(probe, solver, scheme, true);
}

static int count_repeating(const Probe *probe, const phys_batch *batch) {
    int count = 0;
    for (int pack = 0; pack < batch->pack_count; pack++) {
        count +=
            __builtin_popcount(f32x_bits(probe->repeating[pack]) & phys_used_bits(batch, pack));
    }
    return count;
}

/* Adds up `pairs` more pairs of iterations, and rules out the lanes whose limits would give way.
 *
 * A limit impulse must either repeat too, or belong to a limit that holds throughout, when it is
 * only a sum. Its values after odd and after even iterations are each monotonic, so it is enough
 * that the limit holds in the first two (which leave it nonzero) and in the last two. */
static void extrapolate(Probe *probe, const Solver *solver, const phys_scheme *scheme, int pack,
                        int pairs) {
    for (int j = 0; j < scheme->joint_count && f32x_bits(probe->repeating[pack]); j++) {
        const Hinge *hinge = &solver->hinges[j][pack];
        HingeChange odd = probe->changes[0][j][pack], even = probe->changes[1][j][pack];
        vecx impulse = hinge->impulse;
        f32x limit = hinge->limit_impulse, limit_before = limit;
        for (int i = 0; i < pairs; i++) {
            impulse = vecx_add(vecx_add(impulse, odd.impulse), even.impulse);
            limit_before = limit + odd.limit_impulse;
            limit = limit_before + even.limit_impulse;
        }
        f32x_mask repeats = hinge->limit_impulse == probe->limit_impulses[0][j][pack];
        f32x_mask holds = (probe->limit_impulses[1][j][pack] != 0) & (hinge->limit_impulse != 0) &
                          (hinge->limit * limit_before <= 0) & (hinge->limit * limit <= 0);
        probe->repeating[pack] &= repeats | holds;
        probe->ends[j][pack] =
            (HingeChange){impulse, f32x_select(repeats, hinge->limit_impulse, limit)};
    }
}

/* Islands that were put aside at the first probe, to be packed anew. */
typedef struct Backlog {
    phys_island *islands[PHYS_MAX_WORLDS];
    int count;
} Backlog;

static void finish_repeating(const Probe *probe, Solver *solver, const phys_scheme *scheme,
                             Backlog *backlog) {
    for (int pack = 0; pack < solver->batch.pack_count; pack++) {
        f32x_mask repeating = probe->repeating[pack];
        for (int j = 0; j < scheme->joint_count && f32x_bits(repeating); j++) {
            Hinge *hinge = &solver->hinges[j][pack];
            const HingeChange *end = &probe->ends[j][pack];
            hinge->impulse = vecx_select(repeating, end->impulse, hinge->impulse);
            hinge->limit_impulse = f32x_select(repeating, end->limit_impulse, hinge->limit_impulse);
        }
        unsigned others = phys_used_bits(&solver->batch, pack) & ~f32x_bits(repeating);
        for (; others; others &= others - 1) {
            backlog->islands[backlog->count++] =
                phys_island_in(&solver->batch, pack, __builtin_ctz(others));
        }
    }
}

/* Probes each time that the number of iterations done has doubled. */
static void run_batch(Solver *solver, const phys_scheme *scheme, int done, Backlog *backlog) {
    const int total = scheme->velocity_iterations, count = solver->batch.count;
    for (int next = done ? 2 * done : FIRST_PROBE; next < total; next *= 2) {
        Probe probe;
        iterate(solver, scheme, next - 2 - done);
        run_probe(&probe, solver, scheme);
        done = next;

        /* Only a warm step has somewhere to keep its impulses while it waits. */
        int repeating = count_repeating(&probe, &solver->batch);
        bool splitting =
            scheme->warm && done == FIRST_PROBE && (repeating >= F32_LANES || backlog->count > 0);
        if (!splitting && repeating < count) {
            continue;
        }
        for (int pack = 0; pack < solver->batch.pack_count; pack++) {
            extrapolate(&probe, solver, scheme, pack, (total - done) / 2);
        }
        if (splitting || count_repeating(&probe, &solver->batch) == count) {
            finish_repeating(&probe, solver, scheme, backlog);
            return;
        }
    }
    iterate(solver, scheme, total - done);
}

static void run_all(const phys_scheme *scheme, phys_island *const *islands, int count, int done,
                    Backlog *backlog) {
    Solver solver;
    for (int first = 0; first < count; first += solver.batch.count) {
        phys_form_batch(&solver.batch, scheme, islands + first, count - first);
        phys_load_velocities(&solver, scheme, done > 0);
        run_batch(&solver, scheme, done, backlog);
        phys_store_velocities(&solver, scheme);
    }
}

void phys_solve_velocities(const phys_scheme *scheme, phys_island *const *islands, int count) {
    if (phys_ran_wide(WIDE_TWIN_OF(phys_solve_velocities), scheme, islands, count)) {
        return;
    }
    Backlog backlog;
    backlog.count = 0;
    run_all(scheme, islands, count, 0, &backlog);
    run_all(scheme, backlog.islands, backlog.count, FIRST_PROBE, &backlog);
}
