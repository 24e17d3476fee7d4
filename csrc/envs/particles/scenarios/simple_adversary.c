/* Agents are to reach the goal among the landmarks, and to mislead an adversary that does not
 * know which it is. */
#include "../episodes.h"

enum { ADVERSARY };

static void cast(Cast *cast, const Params *params) {
    cast->report_size = params->N + 1;
    add_agents(cast, params->N + 1, (Body){.moves = true});
    add_bodies(cast, params->N, (Body){0});
}

static void reset(World *world) {
    world->state->goal[0] = random_landmark(world);
    scatter_all(world);
}

static bool score(World *world, double *rewards) {
    const Group good = {ADVERSARY + 1, world->cast->agents.end};
    const int goal = world->state->goal[0];
    const double miss = distance(world, ADVERSARY, goal);
    const double lead = miss - least_distance(world, goal, good);
    rewards[ADVERSARY] = -miss;
    FOR_EACH (agent, good) {
        rewards[agent] = lead;
    }
    return false;
}

static float *observe(const World *world, int self, float *out) {
    View others;
    look_at_agents(&others, world, self, NULL);
    if (self != ADVERSARY) {
        out = put_point(out, offset_of(world, world->state->goal[0], self));
    }
    return put_offsets(put_landmarks(out, world, self), world, self, &others);
}

static void report(const World *world, int self, double *out) {
    FOR_EACH (landmark, world->cast->landmarks) {
        *out++ = squared_distance(world, self, landmark);
    }
    *out = squared_distance(world, self, world->state->goal[0]);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report);
