/* Drives the hand-off with threads for workers, so that ThreadSanitizer can see both sides.
 * The payloads are plain memory: only the hand-off orders the accesses to them. */
#include "runtime/handoff.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 3, ROUNDS = 3000, PAGE = 4096 };
enum style { ALL, FIRST_READY, CONTESTED, STYLES };

/* Long enough to be reached only if a wake-up is lost. */
static const int64_t TIMEOUT_NS = 60000000000;

static shmvec_handoff *handoff;
static struct {
    uint64_t action, result, runs;
} rows[LANES];

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "The hand-off %s.\n", what);
        exit(1);
    }
}

static void run(int32_t lane) {
    rows[lane].result = 3 * rows[lane].action + (uint64_t)shmvec_job_of(handoff, lane)->first;
    rows[lane].runs++;
    shmvec_complete(handoff, lane, rows[lane].action);
}

static void *serve(void *argument) {
    const int32_t lane = (int32_t)(intptr_t)argument;
    for (;;) {
        const shmvec_job *job = shmvec_take(handoff, lane);
        if (job && job->op == SHMVEC_OP_EXIT) {
            return NULL;
        }
        if (job) {
            run(lane);
        }
    }
}

static void post(int32_t lane) {
    *shmvec_job_of(handoff, lane) = (shmvec_job){.op = SHMVEC_OP_STEP, .first = lane};
    rows[lane].action++;
    shmvec_post(handoff, lane);
}

static void collect(int32_t lane) {
    uint64_t action = rows[lane].action;
    require(rows[lane].runs == action, "ran a job twice or not at all");
    require(rows[lane].result == 3 * action + (uint64_t)lane, "gave a stale result");
    require(shmvec_reply(handoff, lane) == action, "gave a stale reply");
}

static void round_of(enum style style) {
    uint8_t wanted[LANES];
    for (int32_t lane = 0; lane < LANES; lane++) {
        wanted[lane] = 1;
        post(lane);
    }
    for (int32_t lane = 0; style == CONTESTED && lane < LANES; lane++) {
        if (rand() % 2 && shmvec_claim(handoff, lane)) {
            run(lane);
        }
    }
    require(style == FIRST_READY || shmvec_await_all(handoff, TIMEOUT_NS) >= 0, "lost a wake-up");
    for (int32_t count = 0; count < LANES; count++) {
        int32_t lane = style == FIRST_READY ? shmvec_await_any(handoff, wanted, TIMEOUT_NS) : count;
        require(lane >= 0, "lost a wake-up");
        wanted[lane] = 0;
        collect(lane);
    }
}

static void drive(enum style style, int32_t spin_ns) {
    size_t size = (shmvec_handoff_size(LANES) / PAGE + 1) * PAGE;
    handoff = memset(aligned_alloc(PAGE, size), 0, size);
    memset(rows, 0, sizeof rows);
    shmvec_handoff_init(handoff, LANES, style == CONTESTED, spin_ns, 0, 0, UINT32_MAX - ROUNDS / 2);
    pthread_t threads[LANES];
    for (intptr_t lane = 0; lane < LANES; lane++) {
        require(pthread_create(&threads[lane], NULL, serve, (void *)lane) == 0, "got no thread");
    }
    for (int round = 0; round < ROUNDS; round++) {
        round_of(style);
    }
    shmvec_post_all(handoff, SHMVEC_OP_EXIT, 0, 0);
    for (int32_t lane = 0; lane < LANES; lane++) {
        pthread_join(threads[lane], NULL);
    }
    free(handoff);
}

int main(void) {
    for (enum style style = ALL; style < STYLES; style++) {
        drive(style, 0); /* sleeps at once */
        drive(style, 5000);
    }
    printf("The hand-off passed %d jobs.\n", 2 * STYLES * ROUNDS * LANES);
}
