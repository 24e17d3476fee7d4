/* Alice is to tell Bob a secret, under a key that they share, while Eve listens. */
#include "../episodes.h"

enum { EVE, BOB, ALICE, FIRST_LANDMARK };
enum { SECRET, KEY };
enum { WORDS = 4 };

static void cast(Cast *cast, const Params *params) {
    (void)params;
    cast->words = WORDS;
    cast->report_size = WORDS + 2;
    add_agents(cast, 3, (Body){.speaks = true});
    add_bodies(cast, 2, (Body){0});
}

static void reset(World *world) {
    world->state->goal[SECRET] = random_landmark(world) - FIRST_LANDMARK;
    world->state->goal[KEY] = random_landmark(world) - FIRST_LANDMARK;
    scatter_all(world);
}

/* How far an agent's guess is from the secret. Silence is no mistake. */
static double mistake_of(const World *world, int agent) {
    const double *guess = speech_of(world, agent);
    double sum = 0;
    bool spoke = false;
    for (int word = 0; word < WORDS; word++) {
        const double error = guess[word] - (word == world->state->goal[SECRET]);
        sum += error * error;
        spoke |= guess[word] != 0;
    }
    return spoke ? sum : 0;
}

static bool score(World *world, double *rewards) {
    rewards[EVE] = -mistake_of(world, EVE);
    rewards[BOB] = rewards[ALICE] = mistake_of(world, EVE) - mistake_of(world, BOB);
    return false;
}

static float *observe(const World *world, int self, float *out) {
    out = self == ALICE ? put_one_hot(out, WORDS, world->state->goal[SECRET]) : out;
    out = self != EVE ? put_one_hot(out, WORDS, world->state->goal[KEY]) : out;
    return self != ALICE ? put_numbers(out, speech_of(world, ALICE), WORDS) : out;
}

static void report(const World *world, int self, double *out) {
    memcpy(out, speech_of(world, self), WORDS * sizeof *out);
    out[WORDS] = world->state->goal[SECRET];
    out[WORDS + 1] = world->state->narrow_speech;
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report);
