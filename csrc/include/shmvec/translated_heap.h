/* The objects of a translated env that have an identity or no fixed size: lists, dicts, sets,
 * instances, generators, and arrays with several names.
 *
 * They lie in the env's state, and refer to each other by offset. A negative offset leads into the
 * constant tables, which all envs share. An object is a head and a run of cells of one size. Room
 * is taken from the end, and nothing moves until a call is over. */
#ifndef SHMVEC_TRANSLATED_HEAP_H
#define SHMVEC_TRANSLATED_HEAP_H

#include "translated_math.h"

typedef struct shmvec_head {
    int32_t pool;   /* the number of its layout; -1 once it has moved to `cells` */
    int32_t origin; /* which Python object it stands for; -1 if C has made it */
    int32_t length, room, cells;
    int32_t tally;  /* the size of a set; for others, the number of changes to the length */
    int64_t clears; /* how often a set has been emptied */
} shmvec_head;

typedef struct shmvec_marks {
    int32_t used;
    int32_t settled;   /* what lies beyond was made in this call, and needs no undoing */
    int32_t limit;     /* of `used`, before garbage is collected */
    int32_t originals; /* a list of the objects that Python has too, and that C may change */
} shmvec_marks;

/* A cell's size, and where it holds references, ending in -1. */
typedef const int32_t *shmvec_layout;

typedef struct shmvec_heap {
    shmvec_call *call;
    shmvec_marks *marks;
    char *base;
    int32_t size; /* of the half that objects may fill; the other is for collecting */
} shmvec_heap;

static inline char *shmvec_address(shmvec_heap heap, int32_t offset) {
    return offset < 0 ? (char *)heap.call->tables - offset : heap.base + offset;
}

static inline shmvec_head *shmvec_head_of(shmvec_heap heap, int32_t object) {
    return (shmvec_head *)shmvec_address(heap, object);
}

static inline char *shmvec_cells(shmvec_heap heap, int32_t object) {
    return shmvec_address(heap, shmvec_head_of(heap, object)->cells);
}

/* The elements of an array always follow its head. */
static inline int32_t shmvec_array_at(shmvec_heap heap, const void *elements) {
    const char *head = (const char *)elements - sizeof(shmvec_head);
    const uintptr_t offset = (uintptr_t)head - (uintptr_t)heap.base;
    return offset < (uintptr_t)heap.size ? (int32_t)offset : (int32_t)(heap.call->tables - head);
}

static inline void shmvec_will_change(shmvec_heap heap, const void *at, size_t size) {
    if ((const char *)at < heap.base + heap.marks->settled) {
        shmvec_remember(heap.call, at, size);
    }
}

/* Gives 0 if there is no room. */
static inline int32_t shmvec_take(shmvec_heap heap, int64_t bytes) {
    const int32_t start = heap.marks->used;
    if (bytes > heap.size - start) {
        return 0;
    }
    heap.marks->used += (int32_t)(bytes + 7) / 8 * 8;
    memset(heap.base + start, 0, (size_t)bytes);
    return start;
}

static inline int32_t shmvec_new(shmvec_heap heap, int32_t pool, int64_t size, int64_t length) {
    const int64_t head = sizeof(shmvec_head);
    const int32_t object = length <= heap.size ? shmvec_take(heap, head + size * length) : 0;
    if (object) {
        *shmvec_head_of(heap, object) =
            (shmvec_head){pool, -1, length, length, object + head, 0, 0};
    }
    return object;
}

/* Opens a blank cell at a position from 0 to the length. Fails if there is no room. */
static inline bool shmvec_insert(shmvec_heap heap, int32_t object, int64_t size, int64_t at) {
    shmvec_head *head = shmvec_head_of(heap, object);
    shmvec_will_change(heap, head, sizeof *head);
    if (head->length == head->room) {
        const int32_t room = head->room + head->room / 2 + 4;
        const int32_t cells = shmvec_take(heap, room * size);
        if (!cells) {
            return false;
        }
        memcpy(heap.base + cells, heap.base + head->cells, head->length * size);
        head->cells = cells;
        head->room = room;
    }
    char *cell = heap.base + head->cells + at * size;
    shmvec_will_change(heap, cell, (head->length - at + 1) * size);
    if (at < head->length) {
        memmove(cell + size, cell, (head->length - at) * size);
    }
    memset(cell, 0, size);
    head->length++;
    head->tally++;
    return true;
}

static inline void shmvec_remove(shmvec_heap heap, int32_t object, int64_t size, int64_t at,
                                 int64_t count) {
    shmvec_head *head = shmvec_head_of(heap, object);
    char *cell = heap.base + head->cells + at * size;
    const int64_t after = head->length - at - count;
    shmvec_will_change(heap, head, sizeof *head);
    if (at == 0 && after > 0) {
        head->cells += count * size;
        head->room -= count;
    } else if (after > 0) {
        shmvec_will_change(heap, cell, after * size);
        memmove(cell, cell + count * size, after * size);
    }
    head->length -= count;
    head->tally++;
}

/* Copies an object to the other half, unless it is there, and points the reference at its future
 * place. */
static inline void shmvec_rescue(shmvec_heap heap, const shmvec_layout *layouts, int32_t *reference,
                                 int32_t *end) {
    if (*reference <= 0) {
        return;
    }
    shmvec_head *old = shmvec_head_of(heap, *reference);
    if (old->pool >= 0) {
        shmvec_head *copy = (shmvec_head *)(heap.base + heap.size + *end);
        const int32_t bytes = old->length * layouts[old->pool][0];
        *copy = *old;
        memcpy(copy + 1, heap.base + old->cells, bytes);
        copy->room = old->length;
        copy->cells = *end + sizeof *copy;
        *old = (shmvec_head){.pool = -1, .cells = *end};
        *end += sizeof *copy + (bytes + 7) / 8 * 8;
    }
    *reference = old->cells;
}

/* Cheney's collector. `roots` has the offsets of the state's references, ending in -1. */
__attribute__((noinline, unused)) static void
shmvec_collect(shmvec_heap heap, const shmvec_layout *layouts, const int32_t *roots) {
    shmvec_marks *marks = heap.marks;
    const int32_t first = sizeof(shmvec_head);
    int32_t end = first;
    shmvec_remember(heap.call, heap.base, marks->settled);
    shmvec_rescue(heap, layouts, &marks->originals, &end);
    for (; *roots >= 0; roots++) {
        shmvec_rescue(heap, layouts, (int32_t *)(heap.call->state + *roots), &end);
    }
    for (int32_t at = first; at < end;) {
        shmvec_head *head = (shmvec_head *)(heap.base + heap.size + at);
        const shmvec_layout layout = layouts[head->pool];
        for (const int32_t *member = layout + 1; *member >= 0; member++) {
            for (int32_t i = 0; i < head->length; i++) {
                char *cell = (char *)(head + 1) + i * layout[0];
                shmvec_rescue(heap, layouts, (int32_t *)(cell + *member), &end);
            }
        }
        at += sizeof *head + (head->length * layout[0] + 7) / 8 * 8;
    }
    memcpy(heap.base + first, heap.base + heap.size + first, end - first);
    marks->used = end;
    const int32_t slack = (heap.size - end) / 4;
    marks->limit = end + (end + 2048 < slack ? end + 2048 : slack);
}

/* Ends a call. */
static inline void shmvec_settle(shmvec_heap heap, const shmvec_layout *layouts,
                                 const int32_t *roots) {
    if (heap.marks->used > heap.marks->limit) {
        shmvec_collect(heap, layouts, roots);
    }
    heap.marks->settled = heap.marks->used;
}

#endif
