#include "building.h"

enum { THINGS = 3 * MG_COLORS, TRIES_BEFORE_DOUBT = 1000 };

void mg_give_up(shmvec_env *env, const char *reason) {
    shmvec_fail(env, "its level cannot be generated, since %s. Give it other arguments.", reason);
}

int mg_random(shmvec_env *env, int low, int high) {
    if (low >= high) {
        mg_give_up(env, "the grid is too small");
        return low;
    }
    return (int)shmvec_integers(env->rng, low, high);
}

int mg_take(shmvec_env *env, unsigned *set) {
    unsigned rest = *set;
    for (int skipped = mg_random(env, 0, __builtin_popcount(rest)); skipped > 0; skipped--) {
        rest &= rest - 1;
    }
    *set ^= rest & -rest;
    return __builtin_ctz(rest);
}

mg_cell mg_random_thing(shmvec_env *env, int kinds) {
    static const mg_cell things[] = {MG_KEY, MG_BALL, MG_BOX};
    const mg_cell kind = things[mg_random(env, 0, kinds)];
    return (mg_cell)(kind + mg_random(env, 0, MG_COLORS));
}

int mg_thing_number(mg_cell thing, int kinds) {
    return mg_color_of(thing) * kinds + (mg_kind_of(thing) - MG_KEY) / (MG_BALL - MG_KEY);
}

void mg_put(shmvec_env *env, int x, int y, mg_cell cell) {
    if (mg_inside(env->params, (mg_point){x, y})) {
        *mg_at(env, (mg_point){x, y}) = cell;
    } else {
        mg_give_up(env, "a part of it lies outside the grid");
    }
}

void mg_fill(shmvec_env *env, mg_area area, mg_cell cell) {
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            mg_put(env, x, y, cell);
        }
    }
}

void mg_walls(shmvec_env *env, mg_area area) {
    mg_fill(env, (mg_area){area.x, area.y, area.width, 1}, MG_GREY_WALL);
    mg_fill(env, (mg_area){area.x, area.y + area.height - 1, area.width, 1}, MG_GREY_WALL);
    mg_fill(env, (mg_area){area.x, area.y, 1, area.height}, MG_GREY_WALL);
    mg_fill(env, (mg_area){area.x + area.width - 1, area.y, 1, area.height}, MG_GREY_WALL);
}

void mg_enclose(shmvec_env *env) {
    const mg_params *params = env->params;
    mg_walls(env, (mg_area){0, 0, params->width, params->height});
}

static bool will_do(const shmvec_env *env, mg_point at, mg_rejection *rejects) {
    return *mg_at(env, at) == MG_EMPTY && !mg_same(at, mg_state_of(env)->agent) &&
           !(rejects && rejects(env, at));
}

static bool any_will_do(const shmvec_env *env, mg_point low, mg_point high, mg_rejection *rejects) {
    for (int y = low.y; y < high.y; y++) {
        for (int x = low.x; x < high.x; x++) {
            if (will_do(env, (mg_point){x, y}, rejects)) {
                return true;
            }
        }
    }
    return false;
}

bool mg_find(shmvec_env *env, mg_search search, mg_point *found) {
    const mg_params *params = env->params;
    mg_point low = {0, 0}, high = {params->width, params->height};
    if (search.area.width) { /* one that begins outside the grid is moved in, and not cut off */
        low = (mg_point){search.area.x > 0 ? search.area.x : 0,
                         search.area.y > 0 ? search.area.y : 0};
        high.x = low.x + search.area.width < high.x ? low.x + search.area.width : high.x;
        high.y = low.y + search.area.height < high.y ? low.y + search.area.height : high.y;
    }
    if (low.x >= high.x || low.y >= high.y) {
        return false;
    }
    for (int64_t tries = 1;; tries++) {
        found->x = (int32_t)shmvec_integers(env->rng, low.x, high.x);
        found->y = (int32_t)shmvec_integers(env->rng, low.y, high.y);
        if (will_do(env, *found, search.rejects)) {
            return true;
        }
        if (search.most_tries
                ? tries == search.most_tries
                : tries == TRIES_BEFORE_DOUBT && !any_will_do(env, low, high, search.rejects)) {
            return false;
        }
    }
}

mg_point mg_place(shmvec_env *env, mg_cell cell, mg_search search) {
    mg_point at = {0, 0};
    if (mg_failed(env) || !mg_find(env, search, &at)) {
        mg_give_up(env, "no free cell was found");
    }
    *mg_at(env, at) = cell;
    return at;
}

void mg_place_agent(shmvec_env *env, mg_search search) {
    mg_state *state = env->state;
    state->agent = (mg_point){-1, -1};
    state->agent = mg_place(env, MG_EMPTY, search);
    state->agent_dir = (int16_t)mg_random(env, 0, 4);
}

void mg_start_at(shmvec_env *env, mg_start start) {
    if (start.pos[0] < 0) {
        mg_place_agent(env, (mg_search){0});
    } else {
        mg_state_of(env)->agent = (mg_point){start.pos[0], start.pos[1]};
        mg_state_of(env)->agent_dir = (int16_t)start.dir;
        mg_state_of(env)->pos_form = MG_INT_TUPLE;
    }
}

void mg_start_eastward(shmvec_env *env, int x, int y) {
    mg_start_at(env, (mg_start){{x, y}, MG_EAST});
    mg_state_of(env)->pos_form = MG_ARRAY;
}

void mg_place_distinct(shmvec_env *env, int count, mg_rejection *rejects) {
    if (count > THINGS) {
        mg_give_up(env, "only 18 objects differ in type or colour");
        return;
    }
    unsigned placed = 0;
    for (int number = 0; number < count;) {
        const mg_cell thing = mg_random_thing(env, 3);
        const unsigned bit = 1u << mg_thing_number(thing, 3);
        if (!(placed & bit)) {
            placed |= bit;
            mg_set_spot(env, number++, mg_place(env, thing, (mg_search){.rejects = rejects}));
        }
    }
}
