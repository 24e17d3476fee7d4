/* Collectors pick up treasures, and bring each to the deposit for its kind. A particle's `kind` is
 * that of a treasure, of a deposit, or of what a collector holds. */
#include "../episodes.h"

enum { NOTHING = -1, PRIZE = 5 };
static const double BOUND = 0.95;

static Group collectors(const World *world) {
    return (Group){0, world->params->num_collectors};
}

static void cast(Cast *cast, const Params *params) {
    Body agent = {.size = 0.05, .thrust = 1.5, .top_speed = 1, .moves = true};
    cast->report_size = 2;
    add_agents(cast, params->num_collectors, agent);
    agent.size = 0.075, agent.mass = 2.25;
    add_agents(cast, params->num_deposits, agent);
    add_bodies(cast, params->num_treasures, (Body){.size = 0.025});
}

static int32_t random_kind(const World *world, shmvec_rng *rng) {
    return (int32_t)shmvec_integers(rng, 0, world->params->num_deposits);
}

static void reset(World *world) {
    const int first_deposit = collectors(world).end;
    world->state->own.rng = *world->rng; /* mpe2 respawns treasures from a copy */
    scatter(world, world->cast->agents, 1);
    FOR_EACH (agent, world->cast->agents) {
        world->particles[agent].kind = agent < first_deposit ? NOTHING : agent - first_deposit;
    }
    FOR_EACH (treasure, world->cast->landmarks) {
        world->particles[treasure].kind = random_kind(world, world->rng);
        world->particles[treasure].at = random_point(world->rng, BOUND);
    }
}

/* Returns how many were picked up. One that is gone comes back in the next step. */
static int tend_treasures(World *world) {
    shmvec_rng *rng = &world->state->own.rng;
    int taken = 0;
    FOR_EACH (i, world->cast->landmarks) {
        Particle *treasure = &world->particles[i];
        if (treasure->is_gone) {
            shmvec_random(rng); /* against a chance of 1 */
            *treasure = (Particle){.at = random_point(rng, BOUND)};
            treasure->kind = random_kind(world, rng);
            continue;
        }
        FOR_EACH (agent, collectors(world)) {
            if (world->particles[agent].kind == NOTHING && touch(world, i, agent)) {
                world->particles[agent].kind = treasure->kind;
                *treasure = (Particle){.at = {-999, -999}, .kind = treasure->kind, .is_gone = true};
                taken++;
                break;
            }
        }
    }
    return taken;
}

static int deliver(World *world) {
    int delivered = 0;
    FOR_EACH (agent, collectors(world)) {
        int32_t *held = &world->particles[agent].kind;
        if (*held != NOTHING && touch(world, agent, collectors(world).end + *held)) {
            *held = NOTHING;
            delivered++;
        }
    }
    return delivered;
}

/* To the deposit for what it holds, or else to the nearest treasure. */
static double way_of_collector(const World *world, int self) {
    if (world->particles[self].kind != NOTHING) {
        return distance(world, collectors(world).end + world->particles[self].kind, self);
    }
    double least = INFINITY;
    FOR_EACH (treasure, world->cast->landmarks) {
        if (!world->particles[treasure].is_gone) {
            least = fmin(least, distance(world, treasure, self));
        }
    }
    return least < INFINITY ? least : 0;
}

/* To the nearest collector that holds its kind, or else to the middle of them all. */
static double way_of_deposit(const World *world, int self) {
    const Particle *particles = world->particles;
    const int count = collectors(world).end;
    double least = INFINITY;
    Point sum = {0, 0};
    FOR_EACH (agent, collectors(world)) {
        if (particles[agent].kind == particles[self].kind) {
            least = fmin(least, distance(world, agent, self));
        }
        sum = (Point){sum.x + particles[agent].at.x, sum.y + particles[agent].at.y};
    }
    const Point middle = {sum.x / count, sum.y / count};
    return least < INFINITY ? least : norm(world, minus(middle, particles[self].at));
}

static bool score(World *world, double *rewards) {
    const int taken = tend_treasures(world);
    const double shared = PRIZE * (taken + deliver(world));
    FOR_EACH (agent, world->cast->agents) {
        const bool collects = agent < collectors(world).end;
        const int bumps = collects ? touching(world, agent, collectors(world)) : 0;
        const double way = collects ? way_of_collector(world, agent) : way_of_deposit(world, agent);
        rewards[agent] = -5 * bumps - 0.1 * way + shared;
    }
    return false;
}

/* Unless they are masked, the nearest come first even where all are seen. */
static int most_seen(const World *world, int neighbors, int all) {
    return neighbors || world->params->masked ? neighbors : all;
}

static float *observe(const World *world, int self, float *out) {
    const Params *params = world->params;
    const Particle *particles = world->particles;
    const Group agents = world->cast->agents, treasures = world->cast->landmarks;
    const int kinds = params->num_deposits, first_deposit = collectors(world).end;
    out = put_point(put_point(out, particles[self].at), particles[self].velocity);
    out = self < first_deposit ? put_one_hot(out, kinds, particles[self].kind) : out;

    View view;
    particles_look(&view, world, self, agents,
                   most_seen(world, params->num_agent_neighbors, agents.end - 1), NULL);
    FOR_EACH_PLACE (other, &view) {
        if (other < 0) {
            out = put_zeros(out, 4 + 2 * kinds);
            continue;
        }
        out = put_point(put_point(out, offset_of(world, other, self)), particles[other].velocity);
        out = put_one_hot(out, kinds, other < first_deposit ? NOTHING : particles[other].kind);
        out = put_one_hot(out, kinds, other < first_deposit ? particles[other].kind : NOTHING);
    }

    bool gone[MOST_BODIES];
    FOR_EACH (treasure, treasures) {
        gone[treasure] = particles[treasure].is_gone;
    }
    particles_look(&view, world, self, treasures,
                   most_seen(world, params->num_landmark_neighbors, params->num_treasures), gone);
    FOR_EACH_PLACE (treasure, &view) {
        out = treasure < 0 ? put_zeros(out, 2) : put_point(out, offset_of(world, treasure, self));
        out = put_one_hot(out, kinds, treasure < 0 ? NOTHING : particles[treasure].kind);
    }
    return out;
}

static void report(const World *world, int self, double *out) {
    const Particle *particles = world->particles;
    int bringing = 0, left = 0;
    FOR_EACH (agent, collectors(world)) {
        bringing += particles[agent].kind == particles[self].kind;
    }
    FOR_EACH (treasure, world->cast->landmarks) {
        left += !particles[treasure].is_gone;
    }
    out[0] = self < collectors(world).end ? particles[self].kind : bringing;
    out[1] = left;
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report);
