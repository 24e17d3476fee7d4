/* Which bodies an agent sees, and writing them into its observation. */
#ifndef SHMVEC_PARTICLES_SIGHT_H
#define SHMVEC_PARTICLES_SIGHT_H

#include "particles.h"

/* An observation's places for the bodies of a group. An empty place holds a negative number. */
typedef struct {
    int count;
    bool nearest_first; /* if not, each body has its own place, and ~body marks it as empty */
    int bodies[MOST_BODIES];
} View;

#define FOR_EACH_PLACE(body, view)                                                                 \
    for (int place_ = 0, body; place_ < (view)->count && (body = (view)->bodies[place_], true);    \
         place_++)

/* The others of a group, or the `most` nearest unless that is 0, within the radius if there is
 * one. `hidden` may be NULL, or marks by body those that cannot be seen. */
void particles_look(View *view, const World *world, int self, Group group, int most,
                    const bool *hidden);

static inline void look_at_agents(View *view, const World *world, int self, const bool *hidden) {
    particles_look(view, world, self, world->cast->agents, world->params->num_agent_neighbors,
                   hidden);
}

static inline void look_at_landmarks(View *view, const World *world, int self) {
    particles_look(view, world, self, world->cast->landmarks, world->params->num_landmark_neighbors,
                   NULL);
}

/* Each returns the end of what it wrote. An empty place gets zeros. */

float *put_offsets(float *out, const World *world, int self, const View *view);

/* Those of the agents from `first_prey` on. Other agents have a place only if the nearest come
 * first, and it is empty. */
float *put_velocities_of_prey(float *out, const World *world, const View *view, int first_prey);

static inline float *put_point(float *out, Point point) {
    out[0] = (float)point.x;
    out[1] = (float)point.y;
    return out + 2;
}

static inline float *put_numbers(float *out, const double *numbers, int count) {
    for (int i = 0; i < count; i++) {
        out[i] = (float)numbers[i];
    }
    return out + count;
}

/* `hot` at the index, if that is one of them, and `cold` elsewhere. */
static inline float *put_marked(float *out, int count, int index, double hot, double cold) {
    for (int i = 0; i < count; i++) {
        out[i] = (float)(i == index ? hot : cold);
    }
    return out + count;
}

static inline float *put_one_hot(float *out, int count, int index) {
    return put_marked(out, count, index, 1, 0);
}

static inline float *put_zeros(float *out, int count) {
    return put_one_hot(out, count, -1);
}

static inline float *put_motion(float *out, const World *world, int self) {
    return put_point(put_point(out, world->particles[self].velocity), world->particles[self].at);
}

static inline float *put_landmarks(float *out, const World *world, int self) {
    View view;
    look_at_landmarks(&view, world, self);
    return put_offsets(out, world, self, &view);
}

#endif
