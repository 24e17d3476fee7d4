/* An agent is to reach one of two landmarks, and an adversary is to push it away. */
#include "../episodes.h"

enum { ADVERSARY, AGENT, FIRST_LANDMARK };

static void cast(Cast *cast, const Params *params) {
    (void)params;
    add_agents(cast, 2, (Body){.size = 0.05, .moves = true, .collides = true});
    add_bodies(cast, 2, (Body){0});
}

static void reset(World *world) {
    world->state->goal[0] = random_landmark(world);
    scatter_all(world);
}

static bool score(World *world, double *rewards) {
    const int goal = world->state->goal[0];
    rewards[AGENT] = -distance(world, AGENT, goal);
    rewards[ADVERSARY] = distance(world, AGENT, goal) - distance(world, ADVERSARY, goal);
    return false;
}

/* The first landmark is green and the second blue. The agent has a tint of its goal. */
static int channel_of(int landmark) {
    return 1 + landmark - FIRST_LANDMARK;
}

static float *observe(const World *world, int self, float *out) {
    View landmarks, others;
    look_at_landmarks(&landmarks, world, self);
    look_at_agents(&others, world, self, NULL);
    out = put_point(out, world->particles[self].velocity);
    if (self == AGENT) {
        const int goal = world->state->goal[0];
        out = put_point(out, offset_of(world, goal, self));
        out = put_marked(out, 3, channel_of(goal), 0.75, 0.25);
    }
    out = put_offsets(out, world, self, &landmarks);
    if (self == AGENT) {
        FOR_EACH_PLACE (body, &landmarks) {
            out = body < 0 ? put_zeros(out, 3) : put_marked(out, 3, channel_of(body), 0.9, 0.1);
        }
    }
    return put_offsets(out, world, self, &others);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe);
