/* Agents are to cover as many landmarks, and not to bump into each other. */
#include "../episodes.h"

static const double COVERED = 0.1; /* by an agent that is nearer than this */

static void cast(Cast *cast, const Params *params) {
    cast->words = 2;
    cast->report_size = 4;
    add_agents(cast, params->N, (Body){.size = 0.15, .moves = true, .collides = true});
    add_bodies(cast, params->N, (Body){0});
}

/* The sum of each landmark's distance to its nearest agent. */
static double shortfall(const World *world, int *covered) {
    double sum = 0;
    *covered = 0;
    FOR_EACH (landmark, world->cast->landmarks) {
        const double gap = least_distance(world, landmark, world->cast->agents);
        sum += gap;
        *covered += gap < COVERED;
    }
    return sum;
}

static bool score(World *world, double *rewards) {
    const Params *params = world->params;
    int covered;
    const double shared = -shortfall(world, &covered);
    FOR_EACH (agent, world->cast->agents) {
        const int bumps = params->curriculum ? 0 : touching(world, agent, world->cast->agents);
        rewards[agent] = blend(world, shared, -bumps);
    }
    return params->terminate_on_success && covered == params->N;
}

static float *observe(const World *world, int self, float *out) {
    View others;
    look_at_agents(&others, world, self, NULL);
    out = put_landmarks(put_motion(out, world, self), world, self);
    out = put_offsets(out, world, self, &others);
    return put_zeros(out, others.count * world->cast->words); /* they never speak */
}

static void report(const World *world, int self, double *out) {
    const int bumps = touching(world, self, world->cast->agents);
    int covered;
    out[2] = shortfall(world, &covered);
    out[0] = 0 - out[2];
    for (int bump = 0; bump < bumps; bump++) {
        out[0] -= 1;
    }
    out[1] = bumps;
    out[3] = covered;
}

PARTICLES_KERNEL(.cast = cast, .reset = scatter_all, .score = score, .observe = observe,
                 .report = report);
