/* A chase in which the prey seeks food and hides in forests. The hunters' leader sees into those,
 * and speaks. */
#include "chase.h"

enum { LEADER };

static Group forests(const World *world) {
    const int end = world->cast->landmarks.end;
    return (Group){end - world->params->num_forests, end};
}

static Group food(const World *world) {
    const int end = forests(world).first;
    return (Group){end - world->params->num_food, end};
}

static void cast(Cast *cast, const Params *params) {
    cast->words = 4;
    cast->report_size = 1;
    add_agents(cast, params->num_adversaries, HUNTER);
    cast->bodies[LEADER].speaks = true;
    add_agents(cast, params->num_good, quarry(0.045, 1));
    add_bodies(cast, params->num_obstacles, OBSTACLE);
    add_bodies(cast, params->num_food, (Body){.size = 0.03});
    add_bodies(cast, params->num_forests, (Body){.size = 0.3});
}

static void reset(World *world) {
    scatter(world, world->cast->agents, 1);
    scatter(world, world->cast->landmarks, 0.9);
    scatter(world, food(world), 0.9); /* mpe2 places these twice */
    scatter(world, forests(world), 0.9);
}

static double added_again(double sum, double term, int times) {
    for (int time = 0; time < times; time++) {
        sum += term;
    }
    return sum;
}

static bool score(World *world, double *rewards) {
    int catches = 0;
    FOR_EACH (agent, prey(world)) {
        const int own = touching(world, agent, hunters(world));
        const Point at = world->particles[agent].at;
        const double harm = -5 * own - 2 * penalty_for_straying(world, at.x) -
                            2 * penalty_for_straying(world, at.y);
        rewards[agent] = added_again(harm, 2, touching(world, agent, food(world))) -
                         0.05 * least_distance(world, agent, food(world));
        catches += own;
    }
    FOR_EACH (agent, hunters(world)) {
        rewards[agent] = added_again(-0.1 * least_distance(world, agent, prey(world)), 5, catches);
    }
    return false;
}

/* An agent sees those in a forest that it is in, or, if it is in none, those in none. */
static bool is_hidden(const World *world, int other, int self) {
    bool either_inside = false;
    FOR_EACH (forest, forests(world)) {
        const bool self_inside = touch(world, self, forest);
        const bool other_inside = touch(world, other, forest);
        if (self_inside && other_inside) {
            return false;
        }
        either_inside |= self_inside || other_inside;
    }
    return either_inside;
}

static float *put_colors(float *out, const World *world, const View *landmarks) {
    static const double colors[][3] = {
        {0}, {0.25, 0.25, 0.25}, {0.15, 0.15, 0.65}, {0.6, 0.9, 0.6}};
    FOR_EACH_PLACE (body, landmarks) {
        const int kind = (body >= 0) + (body >= food(world).first) + (body >= food(world).end);
        out = put_numbers(out, colors[kind], 3);
    }
    return out;
}

static float *put_roles(float *out, const World *world, const View *others) {
    FOR_EACH_PLACE (body, others) {
        out = put_one_hot(out, 3, body < 0 ? -1 : (body < prey(world).first) + (body == LEADER));
    }
    return out;
}

static float *put_cover(float *out, const World *world, int self) {
    FOR_EACH (forest, forests(world)) {
        *out++ = touch(world, self, forest) ? 1 : -1;
    }
    return out;
}

static float *observe(const World *world, int self, float *out) {
    bool hidden[MOST_BODIES];
    FOR_EACH (other, world->cast->agents) {
        hidden[other] = self != LEADER && is_hidden(world, other, self);
    }
    View landmarks, others;
    look_at_landmarks(&landmarks, world, self);
    look_at_agents(&others, world, self, hidden);

    out = put_offsets(put_motion(out, world, self), world, self, &landmarks);
    out = landmarks.nearest_first ? put_colors(out, world, &landmarks) : out;
    out = put_offsets(out, world, self, &others);
    out = others.nearest_first ? put_roles(out, world, &others) : out;
    const int first_prey = prey(world).first;
    if (self >= first_prey) {
        return put_velocities_of_prey(put_cover(out, world, self), world, &others, first_prey);
    }
    out = put_cover(put_velocities_of_prey(out, world, &others, first_prey), world, self);
    return put_numbers(out, speech_of(world, LEADER), world->cast->words);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report_catches);
