/* One agent is to reach one landmark. */
#include "../episodes.h"

enum { AGENT, LANDMARK };

static void cast(Cast *cast, const Params *params) {
    (void)params;
    add_agents(cast, 1, (Body){.moves = true});
    add_bodies(cast, 1, (Body){0});
}

static bool score(World *world, double *rewards) {
    rewards[AGENT] = -squared_distance(world, AGENT, LANDMARK);
    return false;
}

static float *observe(const World *world, int self, float *out) {
    return put_landmarks(put_point(out, world->particles[self].velocity), world, self);
}

PARTICLES_KERNEL(.cast = cast, .reset = scatter_all, .score = score, .observe = observe);
