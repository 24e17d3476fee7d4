/* How islands are grouped into packs and batches. */
#include "island.h"

#include <string.h>

/* A radix sort over only those digits in which the islands differ: often there are none. */
void phys_sort_by_likeness(phys_island **islands, int count) {
    if (count <= F32_LANES) {
        return;
    }
    uint32_t differing = 0;
    for (int i = 1; i < count; i++) {
        differing |= islands[i]->likeness ^ islands[0]->likeness;
    }
    while (differing) {
        int shift = __builtin_ctz(differing);
        differing &= ~(15u << shift);
        int starts[17] = {0};
        for (int i = 0; i < count; i++) {
            starts[(islands[i]->likeness >> shift & 15) + 1]++;
        }
        for (int digit = 1; digit < 16; digit++) {
            starts[digit] += starts[digit - 1];
        }
        phys_island *sorted[PHYS_MAX_WORLDS];
        for (int i = 0; i < count; i++) {
            sorted[starts[islands[i]->likeness >> shift & 15]++] = islands[i];
        }
        memcpy(islands, sorted, (size_t)count * sizeof *sorted);
    }
}

void phys_form_batch(phys_batch *batch, const phys_scheme *scheme, phys_island *const *islands,
                     int count) {
    /* Batches of even size, as a last one with a lone pack would mostly wait. */
    int packs_left = (count + F32_LANES - 1) / F32_LANES;
    int batches_left = (packs_left + PHYS_PACKS - 1) / PHYS_PACKS;
    int packs_wanted = (packs_left + batches_left - 1) / batches_left;

    batch->islands = islands;
    batch->count = count;
    batch->layer_count = 0;
    uint8_t layers[PHYS_PACKS][PHYS_MAX_BODIES] = {{0}};
    int pack = 0;
    for (int slots = 0; pack < packs_wanted; pack++) {
        int deepest = batch->layer_count;
        for (int b = 0; b < scheme->body_count; b++) {
            uint8_t most = 0;
            for (int lane = 0; lane < phys_lanes_used(batch, pack); lane++) {
                uint8_t touching = phys_island_in(batch, pack, lane)->bodies[b].touching_count;
                most = touching > most ? touching : most;
            }
            layers[pack][b] = most;
            slots += most;
            deepest = most > deepest ? most : deepest;
        }
        if (slots > PHYS_SLOTS) {
            break;
        }
        batch->layer_count = deepest;
    }
    batch->pack_count = pack;
    batch->count = count < pack * F32_LANES ? count : pack * F32_LANES;

    uint8_t filled = 0;
    for (int layer = 0; layer < batch->layer_count; layer++) {
        batch->layer_starts[layer] = filled;
        for (pack = 0; pack < batch->pack_count; pack++) {
            for (int b = 0; b < scheme->body_count; b++) {
                if (layer < layers[pack][b]) {
                    batch->slots[filled++] =
                        (struct phys_slot){(uint8_t)pack, (uint8_t)b, (uint8_t)layer};
                }
            }
        }
    }
    batch->layer_starts[batch->layer_count] = filled;
}
