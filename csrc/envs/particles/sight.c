#include "sight.h"

/* Puts the others of a group in the order of their distance. Returns how many are in sight. */
static int sort_by_distance(int *order, const World *world, int self, Group group,
                            const bool *hidden) {
    double distances[MOST_BODIES];
    int count = 0;
    FOR_EACH (body, group) {
        if (body == self || (hidden && hidden[body])) {
            continue;
        }
        const double own = norm(world, offset_of(world, body, self));
        if (!world->params->has_radius || own <= world->params->radius) {
            int place = count++;
            for (; place > 0 && distances[place - 1] > own; place--) {
                distances[place] = distances[place - 1];
                order[place] = order[place - 1];
            }
            distances[place] = own;
            order[place] = body;
        }
    }
    return count;
}

void particles_look(View *view, const World *world, int self, Group group, int most,
                    const bool *hidden) {
    const bool is_limited = most > 0 || world->params->has_radius;
    view->nearest_first = is_limited && !world->params->masked;
    view->count = 0;
    FOR_EACH (body, group) {
        if (body != self) {
            view->bodies[view->count++] = is_limited || (hidden && hidden[body]) ? ~body : body;
        }
    }
    if (!is_limited) {
        return;
    }
    int order[MOST_BODIES];
    int seen = sort_by_distance(order, world, self, group, hidden);
    seen = most > 0 && most < seen ? most : seen;
    if (view->nearest_first) {
        view->count = most > 0 ? most : view->count;
        for (int place = 0; place < view->count; place++) {
            view->bodies[place] = place < seen ? order[place] : -1;
        }
        return;
    }
    for (const int *body = order; body < order + seen; body++) {
        view->bodies[*body - group.first - (group.first <= self && self < *body)] = *body;
    }
}

float *put_offsets(float *out, const World *world, int self, const View *view) {
    FOR_EACH_PLACE (body, view) {
        out = put_point(out, body < 0 ? (Point){0, 0} : offset_of(world, body, self));
    }
    return out;
}

float *put_velocities_of_prey(float *out, const World *world, const View *view, int first_prey) {
    FOR_EACH_PLACE (body, view) {
        if (body >= first_prey) {
            out = put_point(out, world->particles[body].velocity);
        } else if (view->nearest_first || ~body >= first_prey) {
            out = put_zeros(out, 2);
        }
    }
    return out;
}
