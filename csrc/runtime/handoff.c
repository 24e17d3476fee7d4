#include "handoff.h"

#include "os.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Two cache lines, because x86 fetches them in pairs and some ARM cores have lines this long. */
#define APART alignas(128)

/* The counters run freely and are only compared for equality, so they may wrap. */
typedef struct channel {
    APART _Atomic uint32_t posted; /* by the caller; the worker sleeps on it */
    _Atomic uint32_t claimed;      /* by whoever wins a contested job */
    _Atomic int32_t callers_core;  /* at the latest post; only a hint, like `runners_core` */
    shmvec_job job;

    APART _Atomic uint32_t done; /* by whoever ran the job */
    _Atomic uint32_t asleep;     /* by the worker */
    _Atomic int32_t runners_core;
    uint64_t reply;
} channel;

enum { NOBODY = -1, ANYBODY = -2 };

struct shmvec_handoff {
    int32_t count;
    int32_t spin_ns, yields, yield_ns;
    _Atomic bool long_jobs; /* only a hint */
    int64_t long_yield_ns;  /* more than the other workers on a core need for a turn each */
    bool contested;

    APART _Atomic int32_t awaited; /* the channel that the sleeping caller wants to hear from */
    _Atomic uint32_t bell;         /* the caller sleeps on it */

    channel channels[];
};

/* Sleeping is safe on both sides for one reason. The sleeper announces itself and then looks for
 * news; the waker publishes its news and then looks for a sleeper. All four accesses are
 * sequentially consistent, so at least one of the two sees the other's write. */

size_t shmvec_handoff_size(int32_t channels) {
    return sizeof(shmvec_handoff) + (size_t)channels * sizeof(channel);
}

void shmvec_handoff_init(shmvec_handoff *handoff, int32_t channels, bool contested, int32_t spin_ns,
                         int32_t yields, int32_t yield_ns, uint32_t origin) {
    handoff->count = channels;
    handoff->contested = contested;
    handoff->spin_ns = spin_ns;
    handoff->yields = yields;
    handoff->yield_ns = yield_ns;
    handoff->long_yield_ns = 500000 + (int64_t)100000 * channels / shmvec_cores();
    atomic_init(&handoff->awaited, NOBODY);
    atomic_init(&handoff->bell, origin);
    for (channel *each = handoff->channels; each < handoff->channels + channels; each++) {
        atomic_init(&each->posted, origin);
        atomic_init(&each->claimed, origin);
        atomic_init(&each->done, origin);
    }
}

/* How long one wait has gone on. */
typedef struct patience {
    int64_t start, waited;
    int32_t spins, yields;
} patience;

/* A yield to a busy stranger gives away a whole time slice, whereas a sleeper that is woken goes
 * first. So after a long yield this process sleeps instead, for 30 times what it lost. */
static bool yield_if_cheap(const shmvec_handoff *handoff, int64_t now) {
    static _Atomic int64_t not_before;
    if (now < atomic_load_explicit(&not_before, memory_order_relaxed)) {
        return false;
    }
    shmvec_yield();
    int64_t lost = shmvec_now_ns() - now;
    if (lost > handoff->long_yield_ns) {
        int64_t pause = 30 * (lost < 10000000 ? lost : 10000000);
        atomic_store_explicit(&not_before, now + pause, memory_order_relaxed);
    }
    return true;
}

/* Lets a moment pass. Returns false once it is time to sleep instead.
 * To spin on the core where the other side last ran would most likely only hold it up. */
static bool linger(const shmvec_handoff *handoff, patience *so_far, _Atomic int32_t *peers_core) {
    bool spinning = so_far->waited < handoff->spin_ns &&
                    atomic_load_explicit(peers_core, memory_order_relaxed) != shmvec_core();
    if (spinning) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#endif
        if (++so_far->spins % 16 != 0) {
            return true;
        }
    }
    int64_t now = shmvec_now_ns();
    if (so_far->start == 0) {
        so_far->start = now;
    }
    so_far->waited = now - so_far->start;
    if (spinning) {
        return true;
    }
    /* On a crowded core one yield can last a time slice, so the count alone is no bound. */
    const int64_t longest_ns = 5000000;
    const int64_t times = atomic_load_explicit(&handoff->long_jobs, memory_order_relaxed) ? 5 : 1;
    if ((so_far->yields >= handoff->yields && so_far->waited >= times * handoff->yield_ns) ||
        so_far->waited >= longest_ns) {
        return false;
    }
    so_far->yields++;
    return yield_if_cheap(handoff, now);
}

void shmvec_expect_long_jobs(shmvec_handoff *handoff, bool long_jobs) {
    /* Reading first keeps the cache line shared. */
    if (atomic_load_explicit(&handoff->long_jobs, memory_order_relaxed) != long_jobs) {
        atomic_store_explicit(&handoff->long_jobs, long_jobs, memory_order_relaxed);
    }
}

shmvec_job *shmvec_job_of(shmvec_handoff *handoff, int32_t index) {
    return &handoff->channels[index].job;
}

void shmvec_post(shmvec_handoff *handoff, int32_t index) {
    channel *to = &handoff->channels[index];
    atomic_store_explicit(&to->callers_core, shmvec_core(), memory_order_relaxed);
    /* Releases the job and the actions to the load of `posted` in shmvec_take or shmvec_claim. */
    atomic_fetch_add(&to->posted, 1);
    if (atomic_load(&to->asleep)) {
        shmvec_futex_wake(&to->posted);
    }
}

/* A worker that last ran on the caller's core goes last, when the other cores are taken, and so it
 * gets this one as the caller waits. Woken first, it would move to a core that another then needs,
 * and the two would take turns there while this one idles. */
void shmvec_post_each(shmvec_handoff *handoff) {
    int32_t core = shmvec_core(), last = -1;
    for (int32_t index = 0; index < handoff->count; index++) {
        _Atomic int32_t *its_core = &handoff->channels[index].runners_core;
        if (last < 0 && atomic_load_explicit(its_core, memory_order_relaxed) == core) {
            last = index;
        } else {
            shmvec_post(handoff, index);
        }
    }
    if (last >= 0) {
        shmvec_post(handoff, last);
    }
}

void shmvec_post_all(shmvec_handoff *handoff, uint8_t op, int32_t obs_slot, int32_t outcome_slot) {
    for (int32_t index = 0; index < handoff->count; index++) {
        shmvec_job *job = shmvec_job_of(handoff, index);
        job->op = op;
        job->obs_slot = obs_slot;
        job->outcome_slot = outcome_slot;
    }
    shmvec_post_each(handoff);
}

bool shmvec_busy(shmvec_handoff *handoff, int32_t index) {
    channel *of = &handoff->channels[index];
    /* Acquires the results from the store of `done` in shmvec_complete. */
    return atomic_load(&of->done) != atomic_load_explicit(&of->posted, memory_order_relaxed);
}

uint32_t shmvec_jobs_done(shmvec_handoff *handoff, int32_t index) {
    return atomic_load(&handoff->channels[index].done);
}

uint64_t shmvec_reply(shmvec_handoff *handoff, int32_t index) {
    return handoff->channels[index].reply;
}

/* The awaited channel if it is idle, or with ANYBODY the first idle one that is wanted; else -1. */
static int32_t find_idle(shmvec_handoff *handoff, int32_t awaited, const uint8_t *wanted) {
    if (awaited != ANYBODY) {
        return shmvec_busy(handoff, awaited) ? -1 : awaited;
    }
    for (int32_t index = 0; index < handoff->count; index++) {
        if (wanted[index] && !shmvec_busy(handoff, index)) {
            return index;
        }
    }
    return -1;
}

static int32_t await_idle(shmvec_handoff *handoff, int32_t awaited, const uint8_t *wanted,
                          patience *so_far, int64_t timeout_ns) {
    _Atomic int32_t *peers_core = &handoff->channels[awaited == ANYBODY ? 0 : awaited].runners_core;
    for (;;) {
        int32_t idle = find_idle(handoff, awaited, wanted);
        if (idle >= 0 || so_far->waited >= timeout_ns) {
            return idle;
        }
        if (linger(handoff, so_far, peers_core) || so_far->waited >= timeout_ns) {
            continue;
        }
        uint32_t bell = atomic_load(&handoff->bell);
        atomic_store(&handoff->awaited, awaited); /* pairs with shmvec_complete */
        bool undisturbed = find_idle(handoff, awaited, wanted) >= 0 ||
                           shmvec_futex_wait(&handoff->bell, bell, timeout_ns - so_far->waited);
        atomic_store(&handoff->awaited, NOBODY);
        if (!undisturbed) {
            return -1;
        }
    }
}

int64_t shmvec_await_all(shmvec_handoff *handoff, int64_t timeout_ns) {
    patience so_far = {0};
    uint64_t replies = 0;
    /* The channel posted last tends to finish last, so this order usually sleeps only once. */
    for (int32_t index = handoff->count - 1; index >= 0; index--) {
        if (await_idle(handoff, index, NULL, &so_far, timeout_ns) < 0) {
            return -1;
        }
        replies |= handoff->channels[index].reply;
    }
    return (int64_t)replies;
}

int32_t shmvec_await_any(shmvec_handoff *handoff, const uint8_t *wanted, int64_t timeout_ns) {
    return await_idle(handoff, ANYBODY, wanted, &(patience){0}, timeout_ns);
}

void shmvec_reopen(shmvec_handoff *handoff, int32_t index) {
    channel *of = &handoff->channels[index];
    atomic_store(&of->claimed, atomic_load(&of->done));
    atomic_store(&of->asleep, 0);
}

bool shmvec_claim(shmvec_handoff *handoff, int32_t index) {
    channel *of = &handoff->channels[index];
    /* Acquires the job from shmvec_post. A stale `posted` makes the exchange fail. */
    uint32_t posted = atomic_load(&of->posted);
    uint32_t unclaimed = posted - 1;
    return atomic_load(&of->claimed) == unclaimed &&
           atomic_compare_exchange_strong(&of->claimed, &unclaimed, posted);
}

const shmvec_job *shmvec_take(shmvec_handoff *handoff, int32_t index) {
    channel *own = &handoff->channels[index];
    uint32_t seen = atomic_load(&own->done);
    patience so_far = {0};
    for (;;) {
        uint32_t posted = atomic_load(&own->posted); /* acquires the job from shmvec_post */
        if (posted != seen) {
            if (!handoff->contested || shmvec_claim(handoff, index)) {
                return &own->job;
            }
            seen = posted;
            so_far = (patience){0};
        } else if (!linger(handoff, &so_far, &own->callers_core)) {
            atomic_store(&own->asleep, 1); /* pairs with shmvec_post */
            bool undisturbed =
                atomic_load(&own->posted) != seen || shmvec_futex_wait(&own->posted, seen, -1);
            atomic_store(&own->asleep, 0);
            if (!undisturbed) {
                return NULL;
            }
        }
    }
}

void shmvec_complete(shmvec_handoff *handoff, int32_t index, uint64_t reply) {
    channel *own = &handoff->channels[index];
    own->reply = reply;
    atomic_store_explicit(&own->runners_core, shmvec_core(), memory_order_relaxed);
    /* Releases the results to shmvec_busy. `posted` stands still until the caller sees this. */
    atomic_store(&own->done, atomic_load_explicit(&own->posted, memory_order_relaxed));
    int32_t awaited = atomic_load(&handoff->awaited); /* pairs with await_idle */
    if (awaited == index || awaited == ANYBODY) {
        atomic_fetch_add(&handoff->bell, 1);
        shmvec_futex_wake(&handoff->bell);
    }
}
