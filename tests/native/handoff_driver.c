/* Drives the hand-off with threads for workers, so that ThreadSanitizer can see both sides.
 * The payloads are plain memory: only the hand-off orders the accesses to them. */
#include "runtime/handoff.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHANNELS = 3, ROUNDS = 3000, PAGE = 4096 };
enum style { ALL, FIRST_READY, CONTESTED, STYLES };

/* Long enough to be reached only if a wake-up is lost. */
static const int64_t TIMEOUT_NS = 60000000000;

static shmvec_handoff *handoff;
static struct {
    uint64_t action, result, runs;
} rows[CHANNELS];

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "The hand-off %s.\n", what);
        exit(1);
    }
}

static void run(int32_t channel) {
    rows[channel].result =
        3 * rows[channel].action + (uint64_t)shmvec_job_of(handoff, channel)->first;
    rows[channel].runs++;
    shmvec_complete(handoff, channel, rows[channel].action);
}

static void *serve(void *argument) {
    const int32_t channel = (int32_t)(intptr_t)argument;
    for (;;) {
        const shmvec_job *job = shmvec_take(handoff, channel);
        if (job && job->op == SHMVEC_OP_EXIT) {
            return NULL;
        }
        if (job) {
            run(channel);
        }
    }
}

static void post(int32_t channel) {
    *shmvec_job_of(handoff, channel) = (shmvec_job){.op = SHMVEC_OP_STEP, .first = channel};
    rows[channel].action++;
    shmvec_post(handoff, channel);
}

static void collect(int32_t channel) {
    uint64_t action = rows[channel].action;
    require(rows[channel].runs == action, "ran a job twice or not at all");
    require(rows[channel].result == 3 * action + (uint64_t)channel, "gave a stale result");
    require(shmvec_reply(handoff, channel) == action, "gave a stale reply");
}

static void round_of(enum style style) {
    uint8_t wanted[CHANNELS];
    for (int32_t channel = 0; channel < CHANNELS; channel++) {
        wanted[channel] = 1;
        post(channel);
    }
    for (int32_t channel = 0; style == CONTESTED && channel < CHANNELS; channel++) {
        if (rand() % 2 && shmvec_claim(handoff, channel)) {
            run(channel);
        }
    }
    require(style == FIRST_READY || shmvec_await_all(handoff, TIMEOUT_NS) >= 0, "lost a wake-up");
    for (int32_t count = 0; count < CHANNELS; count++) {
        int32_t channel =
            style == FIRST_READY ? shmvec_await_any(handoff, wanted, TIMEOUT_NS) : count;
        require(channel >= 0, "lost a wake-up");
        wanted[channel] = 0;
        collect(channel);
    }
}

static void drive(enum style style, int32_t spin_ns) {
    size_t size = (shmvec_handoff_size(CHANNELS) / PAGE + 1) * PAGE;
    handoff = memset(aligned_alloc(PAGE, size), 0, size);
    memset(rows, 0, sizeof rows);
    shmvec_handoff_init(handoff, CHANNELS, style == CONTESTED, spin_ns, 0, 0,
                        UINT32_MAX - ROUNDS / 2);
    pthread_t threads[CHANNELS];
    for (intptr_t channel = 0; channel < CHANNELS; channel++) {
        require(pthread_create(&threads[channel], NULL, serve, (void *)channel) == 0,
                "got no thread");
    }
    for (int round = 0; round < ROUNDS; round++) {
        round_of(style);
    }
    shmvec_post_all(handoff, SHMVEC_OP_EXIT, 0, 0);
    for (int32_t channel = 0; channel < CHANNELS; channel++) {
        pthread_join(threads[channel], NULL);
    }
    free(handoff);
}

int main(void) {
    for (enum style style = ALL; style < STYLES; style++) {
        drive(style, 0); /* sleeps at once */
        drive(style, 5000);
    }
    printf("The hand-off passed %d jobs.\n", 2 * STYLES * ROUNDS * CHANNELS);
}
