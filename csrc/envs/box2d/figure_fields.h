/* Describes a state's `bodies` and `joints` to Python, which can then set them beside Box2D's. */
#ifndef SHMVEC_FIGURE_FIELDS_H
#define SHMVEC_FIGURE_FIELDS_H

#include <shmvec/fields.h>

#define HIDDEN_FIELD(State, member) SHMVEC_FIELD(State, member, .flags = SHMVEC_HIDDEN)

#define BODY_FIELDS(State, b)                                                                      \
    HIDDEN_FIELD(State, bodies[b].center.x), HIDDEN_FIELD(State, bodies[b].center.y),              \
        HIDDEN_FIELD(State, bodies[b].angle), HIDDEN_FIELD(State, bodies[b].velocity.x),           \
        HIDDEN_FIELD(State, bodies[b].velocity.y), HIDDEN_FIELD(State, bodies[b].spin),            \
        HIDDEN_FIELD(State, bodies[b].awake), HIDDEN_FIELD(State, bodies[b].contact_count),        \
        HIDDEN_FIELD(State, bodies[b].has_touched)

#define JOINT_FIELDS(State, j)                                                                     \
    HIDDEN_FIELD(State, joints[j].impulse.x), HIDDEN_FIELD(State, joints[j].impulse.y),            \
        HIDDEN_FIELD(State, joints[j].limit_impulse), HIDDEN_FIELD(State, joints[j].motor_impulse)

#endif
