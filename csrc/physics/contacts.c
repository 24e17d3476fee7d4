#include "contacts.h"

#include <string.h>

static bool has_contact(const phys_member *member, int count, int piece) {
    bool found = false;
    for (int i = 0; i < count; i++) {
        found |= member->contacts[i].piece == piece;
    }
    return found;
}

void phys_find_contacts(const phys_member *member) {
    phys_body *body = member->body;
    phys_contact *contacts = member->contacts;
    const phys_ground *ground = &member->world->ground;
    const int known = body->contact_count;
    phys_range range = phys_pieces_near(ground, body->fat);
    for (int i = range.first; i < range.end; i++) {
        const phys_piece *piece = &ground->pieces[i];
        if (!phys_boxes_meet(piece->fat, body->fat) || has_contact(member, known, i)) {
            continue;
        }
        if (body->contact_count == member->rig->contact_capacity) {
            member->world->fault = PHYS_TOO_MANY_CONTACTS;
            return;
        }
        int at = body->contact_count++;
        for (; at > known && phys_piece_of(member, &contacts[at - 1])->rank > piece->rank; at--) {
            contacts[at] = contacts[at - 1];
        }
        contacts[at] = (phys_contact){.piece = (uint16_t)i,
                                      .friction = sqrtf(piece->friction * member->part->friction)};
        body->awake = true;
    }
}

void phys_update_contact(const phys_member *member, phys_contact *contact) {
    phys_body *body = member->body;
    const phys_piece *piece = phys_piece_of(member, contact);
    const phys_polygon *shape = &member->part->shape;
    phys_manifold now =
        piece->polygon == PHYS_EDGE
            ? phys_touch_edge(piece, shape, body->pose)
            : phys_touch_polygon(&member->world->ground.polygons[piece->polygon], shape, body->pose,
                                 phys_body_comes_first(body, piece));
    contact->dismissed = false;
    if (now.count == 0 && contact->manifold.count == 0) {
        return;
    }

    /* A point that is still the same one keeps its impulses. */
    const phys_contact before = *contact;
    contact->manifold = now;
    for (int i = 0; i < 2; i++) {
        contact->push[i] = contact->grip[i] = 0;
        for (int j = before.manifold.count - 1; j >= 0 && i < now.count; j--) {
            if (before.manifold.features[j] == now.features[i]) {
                contact->push[i] = before.push[j];
                contact->grip[i] = before.grip[j];
            }
        }
    }
    if (now.count == 0 || before.manifold.count == 0) {
        body->grounded = now.count > 0;
        body->has_touched |= body->grounded;
    }
}

void phys_update_contacts(const phys_member *member) {
    phys_body *body = member->body;
    for (int i = body->contact_count - 1; i >= 0; i--) {
        phys_contact *contact = &member->contacts[i];
        if (phys_boxes_meet(phys_piece_of(member, contact)->fat, body->fat)) {
            phys_update_contact(member, contact);
            continue;
        }
        if (contact->manifold.count > 0) {
            body->grounded = false;
        }
        body->contact_count--;
        memmove(contact, contact + 1, (size_t)(body->contact_count - i) * sizeof *contact);
    }
}
