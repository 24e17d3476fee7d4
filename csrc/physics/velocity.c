/* The velocity solver's iterations.
 *
 * Box2D always does them all. But an iteration is a function of the velocities and of the impulses
 * that get clamped, so once those are bit for bit as they were two iterations ago, the same two
 * iterations recur to the end. Only the hinges' running sums then change, and they are quick to add
 * up. Half of all landers in flight, and most impacts, get there within a tenth of the iterations.
 */
#include "velocity_batch.h"

typedef phys_velocity_batch Lanes;

#define FIRST_PROBE 12 /* iterations; even */

typedef HingeChange Changes[PHYS_MAX_JOINTS][PHYS_PACKS];

/* Every innermost loop is over independent constraints, which the processor overlaps. */
PHYS_INLINE void solve_joints(Lanes *lanes, const phys_plan *plan, Changes changes) {
    const int packs = lanes->batch.pack_count;
    for (int n = 0; n < plan->joint_count; n++) {
        int j = plan->joint_order[n];
        Hinge *hinges = lanes->hinges[j];
        Motion *a = lanes->motions[plan->hinges[j].a], *b = lanes->motions[plan->hinges[j].b];
        for (int pack = 0; pack < packs; pack++) {
            solve_motor(&hinges[pack], &a[pack], &b[pack]);
        }
        for (int pack = 0; pack < packs; pack++) {
            HingeChange change = lanes->any_at_limit[j][pack]
                                     ? solve_hinge(&hinges[pack], &a[pack], &b[pack])
                                     : solve_free_hinge(&hinges[pack], &a[pack], &b[pack]);
            if (changes) {
                changes[j][pack] = change;
            }
        }
    }
}

PHYS_INLINE void solve_contacts(Lanes *lanes) {
    const phys_batch *batch = &lanes->batch;
    for (int layer = 0; layer < batch->layer_count; layer++) {
        int first = batch->layer_starts[layer], end = batch->layer_starts[layer + 1];
        for (int s = first; s < end; s++) {
            solve_friction(&lanes->touches[s], 0, lanes->touched[s]);
        }
        for (int s = first; s < end; s++) {
            if (lanes->any_pair[s]) {
                solve_friction(&lanes->touches[s], 1, lanes->touched[s]);
            } else {
                solve_push(&lanes->touches[s], lanes->touched[s]);
            }
        }
        for (int s = first; s < end; s++) {
            if (lanes->any_pair[s]) {
                solve_pushes(&lanes->touches[s], lanes->touched[s]);
            }
        }
    }
}

__attribute__((noinline)) static void iterate(Lanes *lanes, const phys_plan *plan, int iterations) {
    for (int i = 0; i < iterations; i++) {
        solve_joints(lanes, plan, NULL);
        solve_contacts(lanes);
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
PHYS_INLINE void watch_all(Probe *probe, const Lanes *lanes, const phys_plan *plan,
                           bool comparing) {
    f32x *kept = probe->start;
    for (int pack = 0; pack < lanes->batch.pack_count; pack++) {
        probe->repeating[pack] = ~(f32x_mask){0};
        for (int b = 0; b < plan->body_count; b++) {
            watch(probe, &kept, pack, lanes->motions[b][pack].velocity.x, comparing);
            watch(probe, &kept, pack, lanes->motions[b][pack].velocity.y, comparing);
            watch(probe, &kept, pack, lanes->motions[b][pack].spin, comparing);
        }
        for (int j = 0; j < plan->joint_count; j++) {
            watch(probe, &kept, pack, lanes->hinges[j][pack].motor_impulse, comparing);
        }
    }
    for (int s = 0; s < phys_slot_count(&lanes->batch); s++) {
        for (int p = 0; p < 2; p++) {
            const TouchPoint *point = &lanes->touches[s].points[p];
            watch(probe, &kept, lanes->batch.slots[s].pack, point->push, comparing);
            watch(probe, &kept, lanes->batch.slots[s].pack, point->grip, comparing);
        }
    }
}

static void run_probe(Probe *probe, Lanes *lanes, const phys_plan *plan) {
    watch_all(probe, lanes, plan, false);
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < plan->joint_count; j++) {
            for (int pack = 0; pack < lanes->batch.pack_count; pack++) {
                probe->limit_impulses[i][j][pack] = lanes->hinges[j][pack].limit_impulse;
            }
        }
        solve_joints(lanes, plan, probe->changes[i]);
        solve_contacts(lanes);
    }
    watch_all(probe, lanes, plan, true);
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
static void extrapolate(Probe *probe, const Lanes *lanes, const phys_plan *plan, int pack,
                        int pairs) {
    for (int j = 0; j < plan->joint_count && f32x_bits(probe->repeating[pack]); j++) {
        const Hinge *hinge = &lanes->hinges[j][pack];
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

static void finish_repeating(const Probe *probe, Lanes *lanes, const phys_plan *plan,
                             Backlog *backlog) {
    for (int pack = 0; pack < lanes->batch.pack_count; pack++) {
        f32x_mask repeating = probe->repeating[pack];
        for (int j = 0; j < plan->joint_count && f32x_bits(repeating); j++) {
            Hinge *hinge = &lanes->hinges[j][pack];
            const HingeChange *end = &probe->ends[j][pack];
            hinge->impulse = vecx_select(repeating, end->impulse, hinge->impulse);
            hinge->limit_impulse = f32x_select(repeating, end->limit_impulse, hinge->limit_impulse);
        }
        unsigned others = phys_used_bits(&lanes->batch, pack) & ~f32x_bits(repeating);
        for (; others; others &= others - 1) {
            backlog->islands[backlog->count++] =
                phys_island_in(&lanes->batch, pack, __builtin_ctz(others));
        }
    }
}

/* Probes each time that the number of iterations done has doubled. */
static void run_batch(Lanes *lanes, const phys_plan *plan, int done, Backlog *backlog) {
    const int total = plan->velocity_iterations, count = lanes->batch.count;
    for (int next = done ? 2 * done : FIRST_PROBE; next < total; next *= 2) {
        Probe probe;
        iterate(lanes, plan, next - 2 - done);
        run_probe(&probe, lanes, plan);
        done = next;

        /* Only a warm step has somewhere to keep its impulses while it waits. */
        int repeating = count_repeating(&probe, &lanes->batch);
        bool splitting =
            plan->warm && done == FIRST_PROBE && (repeating >= F32_LANES || backlog->count > 0);
        if (!splitting && repeating < count) {
            continue;
        }
        for (int pack = 0; pack < lanes->batch.pack_count; pack++) {
            extrapolate(&probe, lanes, plan, pack, (total - done) / 2);
        }
        if (splitting || count_repeating(&probe, &lanes->batch) == count) {
            finish_repeating(&probe, lanes, plan, backlog);
            return;
        }
    }
    iterate(lanes, plan, total - done);
}

static void run_all(const phys_plan *plan, phys_island *const *islands, int count, int done,
                    Backlog *backlog) {
    Lanes lanes;
    for (int first = 0; first < count; first += lanes.batch.count) {
        phys_form_batch(&lanes.batch, plan, islands + first, count - first);
        phys_load_velocities(&lanes, plan, done > 0);
        run_batch(&lanes, plan, done, backlog);
        phys_store_velocities(&lanes, plan);
    }
}

void phys_solve_velocities(const phys_plan *plan, phys_island *const *islands, int count) {
    Backlog backlog;
    backlog.count = 0;
    run_all(plan, islands, count, 0, &backlog);
    run_all(plan, backlog.islands, backlog.count, FIRST_PROBE, &backlog);
}
