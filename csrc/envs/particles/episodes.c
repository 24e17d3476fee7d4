#include "episodes.h"

#include "motion.h"

enum { MOVES = 5 }; /* none, left, right, down and up */

#define ARGUMENT(name) SHMVEC_FIELD(Params, name, .flags = SHMVEC_HIDDEN)
const shmvec_field particles_params[PARTICLES_PARAMS] = {
    ARGUMENT(N),
    ARGUMENT(num_good),
    ARGUMENT(num_adversaries),
    ARGUMENT(num_obstacles),
    ARGUMENT(num_food),
    ARGUMENT(num_forests),
    ARGUMENT(num_collectors),
    ARGUMENT(num_deposits),
    ARGUMENT(num_treasures),
    ARGUMENT(num_agent_neighbors),
    ARGUMENT(num_landmark_neighbors),
    ARGUMENT(continuous_actions),
    ARGUMENT(benchmark_data),
    ARGUMENT(masked),
    ARGUMENT(has_radius),
    ARGUMENT(curriculum),
    ARGUMENT(terminate_on_success),
    ARGUMENT(max_cycles),
    ARGUMENT(local_ratio),
    ARGUMENT(radius),
};

static const shmvec_field state_fields[] = {
    SHMVEC_FIELD(State, at_reset.words, .name = "at_reset", .flags = SHMVEC_HIDDEN),
    SHMVEC_FIELD(State, own.words, .name = "own", .flags = SHMVEC_HIDDEN),
    SHMVEC_FIELD(State, narrow_speech, .flags = SHMVEC_HIDDEN),
    SHMVEC_FIELD(State, steps, .flags = SHMVEC_HIDDEN),
    SHMVEC_FIELD(State, speech, .flags = SHMVEC_HIDDEN),
};

static World world_of(const shmvec_env *env) {
    const Cast *cast = env->workspace;
    return (World){env->params, cast, env->state,
                   SHMVEC_AT(Particle, env->state, cast->particles_at), env->rng};
}

static void observe_all(const World *world, void *obs) {
    const Cast *cast = world->cast;
    FOR_EACH (agent, cast->agents) {
        cast->scenario->observe(world, agent, SHMVEC_AT(float, obs, cast->obs_at[agent]));
    }
}

static void begin(World *world) {
    *world->state = (State){.at_reset.rng = *world->rng};
    memset(world->particles, 0, (size_t)world->cast->landmarks.end * sizeof(Particle));
    world->cast->scenario->reset(world);
}

void particles_reset(shmvec_env *env) {
    World world = world_of(env);
    begin(&world);
    observe_all(&world, env->obs);
    env->omitted_info = UINT32_MAX;
}

static double clipped(double action) {
    return action < 0 ? 0 : action > 1 ? 1 : action;
}

static double difference(const shmvec_env *env, double a, double b) {
    a = clipped(a), b = clipped(b);
    return env->action_kind == SHMVEC_NP_FLOAT32 ? (float)a - (float)b : a - b;
}

/* Stores what the agent says, and gives the direction in which it pushes. */
static Point take_action(const shmvec_env *env, const World *world, int agent) {
    static const Point directions[MOVES] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    const Cast *cast = world->cast;
    const bool moves = cast->bodies[agent].moves;
    const int words = cast->bodies[agent].speaks ? cast->words : 0;
    const void *action = SHMVEC_AT(char, env->action, cast->action_at[agent]);
    if (!world->params->continuous_actions) {
        const int32_t choice = *(const int32_t *)action;
        for (int word = 0; word < words; word++) {
            world->state->speech[agent * words + word] = word == (moves ? choice / MOVES : choice);
        }
        return directions[moves ? choice % MOVES : 0];
    }
    const double *levels = action;
    for (int word = 0; word < words; word++) {
        world->state->speech[agent * words + word] = clipped(levels[MOVES * moves + word]) + 0.0;
    }
    world->state->narrow_speech = env->action_kind == SHMVEC_NP_FLOAT32;
    return moves ? (Point){difference(env, levels[2], levels[1]),
                           difference(env, levels[4], levels[3])}
                 : directions[0];
}

static void conclude(shmvec_env *env, World *world) {
    const Cast *cast = world->cast;
    shmvec_agent *records = SHMVEC_AT(shmvec_agent, env->obs, cast->records_at);
    double rewards[MOST_BODIES];
    env->terminated = cast->scenario->score(world, rewards);
    env->truncated = ++world->state->steps >= world->params->max_cycles && !env->terminated;
    FOR_EACH (agent, cast->agents) {
        records[agent].reward = 0.0 + rewards[agent]; /* PettingZoo adds it to a zero */
        if (world->params->benchmark_data && cast->scenario->report) {
            double *reports = SHMVEC_AT(double, env->info, cast->report_at);
            cast->scenario->report(world, agent, reports + agent * cast->report_size);
        }
    }
    observe_all(world, env->obs);
}

static void step_group(const shmvec_block *block, const int32_t *positions, int count) {
    const Cast *cast = block->workspace;
    shmvec_env envs[LANE_COUNT];
    World worlds[LANE_COUNT];
    Points pushes[MOST_BODIES];
    for (int k = 0; k < LANE_COUNT; k++) {
        envs[k] = shmvec_env_at(block, positions[k < count ? k : 0]);
        worlds[k] = world_of(&envs[k]);
        FOR_EACH (agent, cast->agents) {
            const Body *body = &cast->bodies[agent];
            const Point direction = take_action(&envs[k], &worlds[k], agent);
            pushes[agent].x[k] = direction.x * body->thrust + 0.0;
            pushes[agent].y[k] = direction.y * body->thrust + 0.0;
        }
    }
    particles_move(worlds, pushes);
    for (int k = 0; k < count; k++) {
        conclude(&envs[k], &worlds[k]);
        shmvec_store_results(block, positions[k], &envs[k]);
    }
}

void particles_step(const shmvec_block *block) {
    int32_t positions[LANE_COUNT];
    int count = 0;
    for (int32_t i = 0; i < block->count; i++) {
        positions[count] = i;
        count += !block->skip[i];
        if (count == LANE_COUNT || (count > 0 && i == block->count - 1)) {
            step_group(block, positions, count);
            count = 0;
        }
    }
}

/* The length of each agent's observation, as a trial episode shows it. */
static void measure(const Cast *cast, const Params *params, uint32_t *lengths) {
    State state;
    Particle particles[MOST_BODIES];
    shmvec_rng rng = {.increment_low = 1};
    World world = {params, cast, &state, particles, &rng};
    float scratch[32 * MOST_BODIES]; /* no scenario says more of an agent and a landmark together */
    begin(&world);
    FOR_EACH (agent, cast->agents) {
        lengths[agent] = (uint32_t)(cast->scenario->observe(&world, agent, scratch) - scratch);
    }
}

/* How many choices or numbers an agent's action has. */
static uint32_t action_size(const Cast *cast, const Params *params, int agent) {
    const uint32_t moves = cast->bodies[agent].moves ? MOVES : 0;
    const uint32_t words = cast->bodies[agent].speaks ? (uint32_t)cast->words : 0;
    return params->continuous_actions || !moves || !words ? moves + words : moves * words;
}

/* As shmvec/agents/roster.py lays out a Python env: the records, then each run of like agents. */
static void add_spaces(shmvec_opening *opening, Cast *cast, const Params *params) {
    static const char *const names[] = {"0", "1", "2", "3"};
    shmvec_kernel *kernel = opening->kernel;
    const int agents = cast->agents.end;
    uint32_t lengths[MOST_BODIES];
    measure(cast, params, lengths);
    const shmvec_field records = {
        .member = names[0], .type = SHMVEC_UINT8, .flags = SHMVEC_AGENT_RECORDS};
    cast->records_at =
        shmvec_add_array(opening, &kernel->observation, records, agents * sizeof(shmvec_agent));

    for (int first = 0, team = 0, end; first < agents; first = end, team++) {
        const uint32_t length = lengths[first], size = action_size(cast, params, first);
        for (end = first + 1;
             end < agents && lengths[end] == length && action_size(cast, params, end) == size;) {
            end++;
        }
        const uint32_t count = (uint32_t)(end - first);
        const uint32_t width = params->continuous_actions ? size : 1;
        const shmvec_field obs = {
            .member = names[team + 1], .type = SHMVEC_FLOAT32, .shape = {count, length}};
        shmvec_field action = {.type = SHMVEC_INT32, .n = size};
        if (params->continuous_actions) {
            action = (shmvec_field){.type = SHMVEC_FLOAT64, .shape = {count, size}, .high = 1};
        }
        action.member = action.name = names[team];
        const uint32_t obs_at =
            shmvec_add_array(opening, &kernel->observation, obs, count * length);
        const uint32_t action_at =
            shmvec_add_array(opening, &kernel->action, action, count * width);
        for (uint32_t member = 0; member < count; member++) {
            cast->obs_at[first + member] = obs_at + member * length * sizeof(float);
            cast->action_at[first + member] =
                action_at + member * (params->continuous_actions ? size * 8 : 4);
        }
    }
}

void particles_open(shmvec_opening *opening, const Scenario *scenario) {
    const Params *params = opening->params;
    shmvec_kernel *kernel = opening->kernel;
    Cast *cast = opening->workspace = calloc(1, sizeof *cast);
    if (!cast) {
        shmvec_refuse(opening, "There is no memory for the kernel's workspace.");
        return;
    }
    cast->scenario = scenario;
    cast->exp = shmvec_find_link(opening, "exp")->address;
    cast->sin = shmvec_find_link(opening, "sin")->address;
    cast->cos = shmvec_find_link(opening, "cos")->address;
    cast->arctan2 = shmvec_find_link(opening, "arctan2")->address;
    cast->norm_is_fused = *(const bool *)shmvec_find_link(opening, "norm_is_fused")->address;
    scenario->cast(cast, params);
    const uint32_t agents = (uint32_t)cast->agents.end, bodies = (uint32_t)cast->landmarks.end;

    kernel->state.size = sizeof(State);
    kernel->state.count = sizeof state_fields / sizeof *state_fields;
    memcpy((shmvec_field *)kernel->state.fields, state_fields, sizeof state_fields);
    const shmvec_field particles = {
        .member = "particles", .type = SHMVEC_UINT8, .flags = SHMVEC_HIDDEN};
    cast->particles_at =
        shmvec_add_array(opening, &kernel->state, particles, bodies * sizeof(Particle));
    add_spaces(opening, cast, params);
    if (params->benchmark_data) {
        const uint32_t size = scenario->report ? (uint32_t)cast->report_size : 1;
        const shmvec_field report = {
            .member = "benchmark_data", .type = SHMVEC_FLOAT64, .shape = {agents, size}};
        cast->report_at = shmvec_add_array(opening, &kernel->info, report, agents * size);
    }
    kernel->step_ns = 20 + 8 * agents * bodies;

    const size_t deciding = offsetof(Params, terminate_on_success);
    for (size_t i = 0; i < deciding; i++) {
        snprintf(cast->fingerprint + 2 * i, 3, "%02x", ((const uint8_t *)params)[i]);
    }
    opening->fingerprint = cast->fingerprint;
}
