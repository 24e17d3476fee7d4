#include "disc.h"

#include "impact.h"
#include "island.h"

#include <string.h>

#define BOUNCE_SPEED 1.0f /* metres per second; a slower approach does not rebound */
enum { APART, AT_START, AT_END, ON_FACE };

/* A disc during a call. */
typedef struct Motion {
    const phys_disc_setting *setting;
    phys_disc *disc;
    float inverse_mass, inverse_inertia;
    phys_vec from;                        /* the center where the present stretch of path began */
    phys_vec normals[PHYS_DISC_CONTACTS]; /* of touched faces, towards the disc */
    int touching[PHYS_DISC_CONTACTS], touching_count; /* in the order of solving */
} Motion;

static float mass_of(const phys_disc_setting *setting) {
    return setting->density * PHYS_PI * setting->radius * setting->radius;
}

static const phys_piece *edge_of(const Motion *motion, int contact) {
    return &motion->setting->ground.pieces[motion->disc->contacts[contact].piece];
}

static phys_box box_around(phys_vec from, phys_vec to, float radius) {
    return phys_box_grown(phys_box_with((phys_box){from, from}, to), radius);
}

phys_disc phys_launch_disc(const phys_disc_setting *setting, phys_vec center, phys_vec impulse) {
    return (phys_disc){
        .center = center,
        .velocity = phys_scale(1.0f / mass_of(setting), impulse),
        .fat = phys_box_grown(box_around(center, center, setting->radius), PHYS_BOX_MARGIN),
        .awake = true,
        .placed = true,
    };
}

/* Contacts */

/* Adds those that the fat box has newly met, in the order of the edges' ranks. */
static void find_contacts(const Motion *motion) {
    const phys_ground *ground = &motion->setting->ground;
    phys_disc *disc = motion->disc;
    const int known = disc->contact_count;
    phys_range range = phys_pieces_near(ground, disc->fat);
    for (int i = range.first; i < range.end && disc->contact_count < PHYS_DISC_CONTACTS; i++) {
        bool is_new = phys_boxes_meet(ground->pieces[i].fat, disc->fat);
        for (int k = 0; k < known; k++) {
            is_new &= disc->contacts[k].piece != i;
        }
        if (is_new) {
            int at = disc->contact_count++;
            for (; at > known && edge_of(motion, at - 1)->rank > ground->pieces[i].rank; at--) {
                disc->contacts[at] = disc->contacts[at - 1];
            }
            disc->contacts[at] = (phys_disc_contact){.piece = (uint16_t)i};
            disc->awake = true;
        }
    }
}

static void track(const Motion *motion) {
    phys_disc *disc = motion->disc;
    phys_box swept = box_around(motion->from, disc->center, motion->setting->radius);
    if (phys_keep_around(&disc->fat, swept, phys_sub(disc->center, motion->from))) {
        find_contacts(motion);
    }
}

/* Finds what a contact touches now. Impulses last as long as that stays the same. */
static bool touch(Motion *motion, int index) {
    const phys_vec *ends = edge_of(motion, index)->ends, center = motion->disc->center;
    phys_vec along = phys_sub(ends[1], ends[0]), offset = phys_sub(center, ends[0]);
    float before_end = phys_dot(along, phys_sub(ends[1], center));
    float after_start = phys_dot(along, offset);
    uint8_t feature = after_start <= 0 ? AT_START : before_end <= 0 ? AT_END : ON_FACE;

    phys_vec nearest = ends[feature == AT_END];
    if (feature == ON_FACE) {
        nearest = phys_add(phys_scale(before_end, ends[0]), phys_scale(after_start, ends[1]));
        nearest = phys_scale(1.0f / phys_dot(along, along), nearest);
        phys_vec left = {-along.y, along.x};
        motion->normals[index] = phys_unit(phys_dot(left, offset) < 0 ? phys_neg(left) : left);
    }
    phys_vec gap = phys_sub(center, nearest);
    float reach = PHYS_SKIN + motion->setting->radius;
    feature = phys_dot(gap, gap) > reach * reach ? APART : feature;

    phys_disc_contact *contact = &motion->disc->contacts[index];
    if (feature != contact->feature) {
        *contact = (phys_disc_contact){.piece = contact->piece, .feature = feature};
    }
    return feature != APART;
}

/* Adds the contacts that touch to those to be solved, newest first. */
static void gather_touching(Motion *motion, int except) {
    for (int i = motion->disc->contact_count - 1; i >= 0; i--) {
        if (i != except && touch(motion, i)) {
            motion->touching[motion->touching_count++] = i;
        }
    }
}

static void drop_parted_contacts(const Motion *motion) {
    phys_disc *disc = motion->disc;
    uint8_t kept = 0;
    for (int i = 0; i < disc->contact_count; i++) {
        if (phys_boxes_meet(edge_of(motion, i)->fat, disc->fat)) {
            disc->contacts[kept++] = disc->contacts[i];
        }
    }
    disc->contact_count = kept;
}

/* Solving */

/* A touch, seen from the disc's present center. */
typedef struct Touch {
    bool on_face;
    phys_vec anchor, normal; /* a point of the edge, and the way from it to the disc */
    float distance;
} Touch;

static Touch touch_at(const Motion *motion, int index) {
    uint8_t feature = motion->disc->contacts[index].feature;
    phys_vec anchor = edge_of(motion, index)->ends[feature == AT_END];
    phys_vec offset = phys_sub(motion->disc->center, anchor);
    phys_vec normal = feature == ON_FACE ? motion->normals[index] : phys_unit(offset);
    return (Touch){feature == ON_FACE, anchor, normal, phys_dot(offset, normal)};
}

/* The reciprocal of the mass that an impulse meets, at `arm` from the center. */
static float give(const Motion *motion, phys_vec arm, phys_vec direction) {
    float lever = phys_cross(arm, direction);
    return motion->inverse_mass + motion->inverse_inertia * lever * lever;
}

typedef struct Constraint {
    phys_vec arm, normal;
    float push_mass, grip_mass, friction, rebound;
} Constraint;

/* All that an iteration changes. */
typedef struct Iterate {
    phys_vec velocity;
    float spin;
    struct {
        float push, grip;
    } impulses[PHYS_DISC_CONTACTS];
} Iterate;

static float speed_along(const Iterate *now, phys_vec arm, phys_vec direction) {
    phys_vec turning = {-now->spin * arm.y, now->spin * arm.x};
    return phys_dot(phys_add(now->velocity, turning), direction);
}

static void strike(const Motion *motion, Iterate *now, phys_vec arm, phys_vec impulse) {
    now->velocity = phys_add(now->velocity, phys_scale(motion->inverse_mass, impulse));
    now->spin += motion->inverse_inertia * phys_cross(arm, impulse);
}

static Constraint constraint_of(const Motion *motion, int index, const Iterate *now) {
    const phys_disc_setting *setting = motion->setting;
    const phys_vec center = motion->disc->center;
    Touch at = touch_at(motion, index);
    if (!at.on_face && at.distance <= FLT_EPSILON) {
        at.normal = (phys_vec){1, 0};
    }
    phys_vec on_edge = at.on_face ? phys_add(center, phys_scale(PHYS_SKIN - at.distance, at.normal))
                                  : phys_add(at.anchor, phys_scale(PHYS_SKIN, at.normal));
    phys_vec on_disc = phys_sub(center, phys_scale(setting->radius, at.normal));
    phys_vec arm = phys_sub(phys_midpoint(on_edge, on_disc), center);
    float approach = speed_along(now, arm, at.normal);
    return (Constraint){
        .arm = arm,
        .normal = at.normal,
        .push_mass = 1.0f / give(motion, arm, at.normal),
        .grip_mass = 1.0f / give(motion, arm, phys_right(at.normal)),
        .friction = sqrtf(edge_of(motion, index)->friction * setting->friction),
        .rebound = approach < -BOUNCE_SPEED ? -setting->restitution * approach : 0,
    };
}

static void iterate(const Motion *motion, const Constraint *constraints, Iterate *now) {
    for (int i = 0; i < motion->touching_count; i++) {
        const Constraint *c = &constraints[i];
        float push = now->impulses[i].push, grip = now->impulses[i].grip;
        phys_vec tangent = phys_right(c->normal);

        float limit = c->friction * push;
        float new_grip = grip - c->grip_mass * speed_along(now, c->arm, tangent);
        new_grip = phys_max(-limit, phys_min(new_grip, limit));
        strike(motion, now, c->arm, phys_scale(new_grip - grip, tangent));

        float excess = speed_along(now, c->arm, c->normal) - c->rebound;
        float new_push = phys_max(push - c->push_mass * excess, 0);
        strike(motion, now, c->arm, phys_scale(new_push - push, c->normal));
        now->impulses[i].push = new_push;
        now->impulses[i].grip = new_grip;
    }
}

/* With `warm`, impulses start from the last step's and are kept for the next. */
static void solve_velocity(const Motion *motion, bool warm) {
    phys_disc *disc = motion->disc;
    Constraint constraints[PHYS_DISC_CONTACTS];
    Iterate now = {.velocity = disc->velocity, .spin = disc->spin};
    for (int i = 0; i < motion->touching_count; i++) {
        constraints[i] = constraint_of(motion, motion->touching[i], &now);
    }
    for (int i = 0; warm && i < motion->touching_count; i++) {
        const phys_disc_contact *contact = &disc->contacts[motion->touching[i]];
        phys_vec normal = constraints[i].normal;
        now.impulses[i].push = contact->push;
        now.impulses[i].grip = contact->grip;
        strike(motion, &now, constraints[i].arm,
               phys_add(phys_scale(contact->push, normal),
                        phys_scale(contact->grip, phys_right(normal))));
    }

    /* The iteration soon stands still or goes round a short cycle, whose laps can be skipped. */
    enum { LAP = 4 };
    for (int left = motion->setting->velocity_iterations; left > 0;) {
        Iterate before = now;
        for (int i = 0; i < LAP && left > 0; i++, left--) {
            iterate(motion, constraints, &now);
        }
        left = memcmp(&before, &now, sizeof now) == 0 ? left % LAP : left;
    }

    disc->velocity = now.velocity;
    disc->spin = now.spin;
    for (int i = 0; warm && i < motion->touching_count; i++) {
        disc->contacts[motion->touching[i]].push = now.impulses[i].push;
        disc->contacts[motion->touching[i]].grip = now.impulses[i].grip;
    }
}

/* Lifts the disc out of the ground. True if no overlap beyond `allowed` is left. */
static bool solve_position(const Motion *motion, int iterations, float stiffness, float allowed) {
    const float max_shift = 0.2f;
    phys_vec *center = &motion->disc->center;
    for (int round = 0; round < iterations; round++) {
        float deepest = 0;
        for (int i = 0; i < motion->touching_count; i++) {
            Touch at = touch_at(motion, motion->touching[i]);
            float gap = at.distance - PHYS_SKIN - motion->setting->radius;
            phys_vec point = at.on_face ? *center : phys_midpoint(at.anchor, *center);
            float error = phys_max(-max_shift, phys_min(stiffness * (gap + PHYS_SLOP), 0));
            float impulse = -error / give(motion, phys_sub(point, *center), at.normal);
            *center =
                phys_add(*center, phys_scale(motion->inverse_mass, phys_scale(impulse, at.normal)));
            deepest = phys_min(deepest, gap);
        }
        if (deepest >= -allowed) {
            return true;
        }
    }
    return false;
}

static void coast(phys_disc *disc, float dt) {
    phys_coast_point(&disc->center, &disc->velocity, &disc->spin, dt);
}

static void doze(phys_disc *disc, float dt, bool settled) {
    bool stirs = disc->spin * disc->spin > PHYS_STILL_SPIN * PHYS_STILL_SPIN ||
                 phys_dot(disc->velocity, disc->velocity) > PHYS_STILL_SPEED * PHYS_STILL_SPEED;
    disc->still_time = stirs ? 0 : disc->still_time + dt;
    if (settled && disc->still_time >= PHYS_SLEEP_AFTER) {
        disc->awake = false;
        disc->velocity = (phys_vec){0, 0};
        disc->spin = disc->still_time = 0;
    }
}

/* Continuous collision, as in continuous.c */

typedef struct Impacts {
    float time; /* of the last one in this step */
    uint8_t count[PHYS_DISC_CONTACTS];
    bool dismissed[PHYS_DISC_CONTACTS];
} Impacts;

static float impact_time(const Motion *motion, const Impacts *impacts, int index) {
    const phys_piece *edge = edge_of(motion, index);
    const phys_vec to = motion->disc->center;
    const float radius = motion->setting->radius;
    /* Rounding is far smaller than the skin that these two quick tests leave to spare. */
    float before = phys_dot(edge->normal, phys_sub(motion->from, edge->ends[0]));
    float after = phys_dot(edge->normal, phys_sub(to, edge->ends[0]));
    bool clear =
        phys_min(before, after) > radius || phys_max(before, after) < -radius ||
        !phys_boxes_meet(edge->fat, box_around(motion->from, to, radius - PHYS_BOX_MARGIN));
    float share;
    if (clear || impacts->dismissed[index] || impacts->count[index] >= PHYS_MAX_IMPACTS ||
        !phys_find_disc_impact((phys_outline){edge->ends, 2}, motion->from, to, radius, &share)) {
        return 1;
    }
    return impacts->time + (1.0f - impacts->time) * share;
}

/* Takes the disc back to its first impact. Gives the contact that it struck, or -1. */
static int go_to_impact(Motion *motion, Impacts *impacts) {
    phys_disc *disc = motion->disc;
    const phys_vec end = disc->center;
    for (;;) {
        int first = -1;
        float earliest = 1;
        for (int i = disc->contact_count - 1; i >= 0; i--) {
            float time = impact_time(motion, impacts, i);
            first = time < earliest ? i : first;
            earliest = phys_min(time, earliest);
        }
        if (earliest > PHYS_TOO_LATE) {
            return -1;
        }
        float share = (earliest - impacts->time) / (1.0f - impacts->time);
        disc->center = phys_lerp(motion->from, end, share);
        impacts->count[first]++;
        if (touch(motion, first)) {
            impacts->time = earliest;
            return first;
        }
        impacts->dismissed[first] = true;
        disc->center = end;
    }
}

static void resolve_impacts(Motion *motion) {
    Impacts impacts = {0};
    for (int struck; (struck = go_to_impact(motion, &impacts)) >= 0;) {
        motion->touching[0] = struck;
        motion->touching_count = 1;
        gather_touching(motion, struck);
        memset(impacts.dismissed, 0, sizeof impacts.dismissed);
        solve_position(motion, 20, 0.75f, 1.5f * PHYS_SLOP);
        motion->from = motion->disc->center;
        solve_velocity(motion, false);
        coast(motion->disc, (1.0f - impacts.time) * motion->setting->dt);
        track(motion);
    }
}

static void step(Motion *motion) {
    const phys_disc_setting *setting = motion->setting;
    phys_disc *disc = motion->disc;
    if (disc->placed) {
        disc->placed = false;
        find_contacts(motion);
    }
    drop_parted_contacts(motion);
    motion->touching_count = 0;
    gather_touching(motion, -1);

    motion->from = disc->center;
    disc->velocity = phys_add(disc->velocity, phys_scale(setting->dt, setting->gravity));
    if (motion->touching_count > 0) {
        solve_velocity(motion, true);
    }
    coast(disc, setting->dt);
    doze(disc, setting->dt,
         solve_position(motion, setting->position_iterations, 0.2f, 3.0f * PHYS_SLOP));
    track(motion);
    if (disc->awake && disc->contact_count > 0) {
        resolve_impacts(motion);
    }
}

void phys_step_disc(const phys_disc_setting *setting, phys_disc *disc, uint32_t steps) {
    float mass = mass_of(setting), radius = setting->radius;
    Motion motion = {.setting = setting,
                     .disc = disc,
                     .inverse_mass = 1.0f / mass,
                     .inverse_inertia = 1.0f / (mass * (0.5f * radius * radius))};
    for (; steps > 0 && disc->awake; steps--) {
        step(&motion);
    }
}
