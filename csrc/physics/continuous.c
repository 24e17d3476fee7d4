/* Continuous collision. A body that struck the ground during the step goes back to that moment, is
 * solved alone against what it touches there, and coasts on; that may end in another impact.
 *
 * Box2D takes a world's impacts in order of time. But joints play no part here and the ground does
 * not move, so each body's impacts depend on that body alone, and those of all bodies of all worlds
 * can be solved side by side. */
#include "continuous.h"

#include "contacts.h"
#include "impact.h"
#include "island.h"

#define QUEUE_SIZE 64

/* The rest of a body's step: from its last center and angle at `time` to its present ones at 1. */
typedef struct Flight {
    phys_member member;
    float time;
    phys_island island;
} Flight;

/* An impact needs a gap below PHYS_IMPACT_GAP plus the tolerance. The rest is room for rounding,
 * which stays below a tenth of it while coordinates and angles are in the range given here. */
#define CLEARANCE 0.0085f
#define MAX_COORDINATE 256.0f
#define MAX_ANGLE 64.0f

/* Where the vertices are at both ends of a flight, and how far they may stray from the chords. */
typedef struct Envelope {
    phys_vec points[2 * PHYS_MAX_VERTICES];
    int count;
    phys_box box;
    float margin;
} Envelope;

static void envelop(Envelope *envelope, const phys_part *part, const phys_body *body) {
    const phys_polygon *shape = &part->shape;
    phys_pose from = phys_last_pose(part, body);
    float radius_squared = 0;
    envelope->count = 2 * shape->count;
    envelope->box = (phys_box){body->center, body->center};
    for (int i = 0; i < shape->count; i++) {
        phys_vec start = phys_to_world(from, shape->vertices[i]);
        phys_vec end = phys_to_world(body->pose, shape->vertices[i]);
        envelope->points[2 * i] = start;
        envelope->points[2 * i + 1] = end;
        envelope->box = phys_box_with(phys_box_with(envelope->box, start), end);
        phys_vec arm = phys_sub(shape->vertices[i], part->mass.center);
        radius_squared = phys_max(radius_squared, phys_dot(arm, arm));
    }
    /* A path with acceleration r turn^2 stays within an eighth of that of its chord. */
    float turn = body->angle - body->last_angle;
    bool in_range = fabsf(body->angle) < MAX_ANGLE &&
                    fabsf(body->center.x) + fabsf(body->center.y) < MAX_COORDINATE;
    envelope->margin = in_range ? CLEARANCE + sqrtf(radius_squared) * turn * turn / 8 : INFINITY;
}

static bool stays_beyond(const Envelope *envelope, phys_vec anchor, phys_vec normal) {
    float least = FLT_MAX;
    for (int i = 0; i < envelope->count; i++) {
        least = phys_min(least, phys_dot(normal, phys_sub(envelope->points[i], anchor)));
    }
    return least > envelope->margin;
}

/* A quick proof that the search for an impact would find none. */
static bool stays_clear(const Envelope *envelope, const phys_piece *piece) {
    phys_box tight = phys_box_grown(piece->fat, envelope->margin - PHYS_BOX_MARGIN - PHYS_SKIN);
    if (!phys_boxes_meet(tight, envelope->box)) {
        return true;
    }
    return piece->polygon == PHYS_EDGE &&
           stays_beyond(envelope, piece->ends[0], phys_neg(piece->normal));
}

static float impact_time(const Flight *flight, const phys_piece *piece) {
    const phys_member *member = &flight->member;
    const phys_body *body = member->body;
    phys_sweep sweep = {body->last_center, body->center, body->last_angle, body->angle,
                        member->part->mass.center};
    float share;
    if (!phys_find_impact(phys_piece_outline(&member->world->ground, piece),
                          phys_outline_of(&member->part->shape), sweep,
                          phys_body_comes_first(body, piece), &share)) {
        return 1;
    }
    return flight->time + (1.0f - flight->time) * share;
}

/* Takes the body back to an impact. If the shapes do not touch there, it leaves all as it was. */
static bool go_to_impact(Flight *flight, phys_contact *contact, float time) {
    phys_body *body = flight->member.body;
    float share = (time - flight->time) / (1.0f - flight->time);
    phys_vec center = phys_lerp(body->last_center, body->center, share);
    float angle = (1.0f - share) * body->last_angle + share * body->angle;
    phys_pose end = body->pose;
    body->pose = phys_pose_about(center, phys_rotation_by(angle), flight->member.part->mass.center);
    phys_update_contact(&flight->member, contact);
    contact->impacts++;
    if (contact->manifold.count == 0) {
        contact->dismissed = true;
        body->pose = end;
        return false;
    }
    body->center = center;
    body->angle = angle;
    flight->time = time;
    return true;
}

/* The contact that was struck is solved first, then the others that touch, newest first. */
static void form_island(Flight *flight, int struck) {
    const phys_member *member = &flight->member;
    phys_island *island = &flight->island;
    *island = (phys_island){.parts = member->part,
                            .bodies = member->body,
                            .contacts = member->contacts,
                            .touching = {{(uint8_t)struck}}};
    uint8_t count = 1;
    for (int i = member->body->contact_count - 1; i >= 0; i--) {
        if (i == struck) {
            continue;
        }
        phys_update_contact(member, &member->contacts[i]);
        if (member->contacts[i].manifold.count == 0) {
            continue;
        }
        if (count == PHYS_MAX_TOUCHING) {
            member->world->fault = PHYS_TOO_MANY_TOUCHING;
            break;
        }
        island->touching[0][count++] = (uint8_t)i;
    }
    member->body->touching_count = count;
    island->likeness = (uint32_t)count << 2 | member->contacts[struck].manifold.count;
}

/* Stops the flight at its first impact, if it has one. */
static bool stop_at_impact(Flight *flight) {
    const phys_member *member = &flight->member;
    const int count = member->body->contact_count;
    Envelope envelope;
    envelop(&envelope, member->part, member->body);
    float times[PHYS_MAX_CONTACTS];
    for (int i = 0; i < count; i++) {
        const phys_contact *contact = &member->contacts[i];
        const phys_piece *piece = phys_piece_of(member, contact);
        bool spared = contact->dismissed || contact->impacts >= PHYS_MAX_IMPACTS ||
                      stays_clear(&envelope, piece);
        times[i] = spared ? 1 : impact_time(flight, piece);
    }
    for (;;) {
        int first = 0;
        float earliest = 1;
        for (int i = count - 1; i >= 0; i--) {
            first = times[i] < earliest ? i : first;
            earliest = phys_min(times[i], earliest);
        }
        if (earliest > PHYS_TOO_LATE) {
            return false;
        }
        if (go_to_impact(flight, &member->contacts[first], earliest)) {
            form_island(flight, first);
            return true;
        }
        times[first] = 1;
    }
}

/* Solves the flights' impacts, and keeps those that meet another. */
static int rebound(const phys_rig *rig, Flight *flights, int count) {
    const phys_scheme scheme = {.body_count = 1,
                                .velocity_iterations = rig->velocity_iterations,
                                .position_iterations = 20,
                                .stiffness = 0.75f,
                                .overlap_allowed = 1.5f * PHYS_SLOP};
    phys_island *islands[QUEUE_SIZE];
    for (int i = 0; i < count; i++) {
        islands[i] = &flights[i].island;
    }
    phys_sort_by_likeness(islands, count);
    phys_solve_positions(&scheme, islands, count);
    phys_update_poses(&scheme, islands, count);
    phys_solve_velocities(&scheme, islands, count);
    for (int i = 0; i < count; i++) {
        phys_body *body = flights[i].member.body;
        body->last_center = body->center;
        body->last_angle = body->angle;
        body->last_rotation = body->pose.rotation;
        phys_coast(body, (1.0f - flights[i].time) * rig->dt);
    }
    phys_update_poses(&scheme, islands, count);

    int kept = 0;
    for (int i = 0; i < count; i++) {
        phys_track(&flights[i].member);
        if (stop_at_impact(&flights[i])) {
            flights[kept++] = flights[i];
        }
    }
    return kept;
}

void phys_resolve_impacts(const phys_rig *rig, phys_world *worlds, int count) {
    Flight flights[QUEUE_SIZE];
    int queued = 0;
    for (int w = 0; w < count; w++) {
        for (int b = 0; b < rig->body_count && !worlds[w].fault; b++) {
            const phys_body *body = &worlds[w].bodies[b];
            if (body->contact_count == 0 || !body->awake) {
                continue;
            }
            Flight *flight = &flights[queued];
            flight->member = phys_member_of(rig, &worlds[w], b);
            flight->time = 0;
            for (int i = 0; i < body->contact_count; i++) {
                flight->member.contacts[i].impacts = 0;
            }
            queued += stop_at_impact(flight);
            while (queued == QUEUE_SIZE) {
                queued = rebound(rig, flights, queued);
            }
        }
    }
    while (queued > 0) {
        queued = rebound(rig, flights, queued);
    }
}
