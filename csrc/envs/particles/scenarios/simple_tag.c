/* Slow hunters chase quick prey among obstacles. */
#include "chase.h"

static void cast(Cast *cast, const Params *params) {
    cast->report_size = 1;
    add_agents(cast, params->num_adversaries, HUNTER);
    add_agents(cast, params->num_good, quarry(0.05, params->curriculum ? 0.5 : 1));
    add_bodies(cast, params->num_obstacles, OBSTACLE);
}

static void reset(World *world) {
    scatter(world, world->cast->agents, 1);
    scatter(world, world->cast->landmarks, 0.9);
}

static bool score(World *world, double *rewards) {
    int catches = 0;
    bool all_caught = true;
    FOR_EACH (agent, prey(world)) {
        const int own = touching(world, agent, hunters(world));
        const Point at = world->particles[agent].at;
        rewards[agent] =
            -10 * own - penalty_for_straying(world, at.x) - penalty_for_straying(world, at.y);
        catches += own;
        all_caught &= own > 0;
    }
    FOR_EACH (agent, hunters(world)) {
        rewards[agent] = 10 * catches;
    }
    return all_caught && world->params->terminate_on_success;
}

static float *observe(const World *world, int self, float *out) {
    View others;
    look_at_agents(&others, world, self, NULL);
    out = put_landmarks(put_motion(out, world, self), world, self);
    out = put_offsets(out, world, self, &others);
    return put_velocities_of_prey(out, world, &others, prey(world).first);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report_catches);
