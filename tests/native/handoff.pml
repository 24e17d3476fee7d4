/* A model of csrc/runtime/handoff.c, and of the take-over in pool.c. A statement is one access to
 * shared memory. No sleep has a timeout here, so a lost wake-up is a deadlock.
 *
 * -DCONTESTED lets the caller claim jobs, -DANY makes it take the first ready channel, and -DKILL
 * has a worker die at any point and be replaced. Each -DBREAK_... removes one safeguard. */
#ifndef CHANNELS
#define CHANNELS 2
#endif
#ifndef JOBS
#define JOBS 2
#endif
#define NOBODY 100
#define ANYBODY 101
#define ORIGIN 255 /* the counters are bytes, and wrap at once */
#define NEXT(counter) ((counter + 1) % 256)
#define IDLE(channel) (done[channel] == posted[channel])

byte posted[CHANNELS] = ORIGIN, claimed[CHANNELS] = ORIGIN, done[CHANNELS] = ORIGIN;
bool asleep[CHANNELS];
byte awaited = NOBODY, bell;

/* The kernel's queues of sleepers. */
bool worker_queued[CHANNELS], caller_queued;

/* Only for the assertions: who is writing the channel's rows of the ring, and how often it was done. */
byte writers[CHANNELS], results[CHANNELS], jobs[CHANNELS];
bool finished;

#ifdef KILL
bool dead; /* the worker of channel 0 */
#endif

inline claim(channel) {
    seen_posted = posted[channel];
#ifdef BREAK_CLAIM /* a load and a store in place of the exchange */
    won = NEXT(claimed[channel]) == seen_posted;
    if :: won -> claimed[channel] = seen_posted :: else fi;
    seen_posted = 0
#else
    d_step {
        won = NEXT(claimed[channel]) == seen_posted;
        if :: won -> claimed[channel] = seen_posted :: else fi;
        seen_posted = 0
    }
#endif
}

inline run_and_complete(channel) {
    d_step { assert(!IDLE(channel) && writers[channel] == 0 && results[channel] == 0); writers[channel]++ };
#ifdef BREAK_ORDER /* done before the results */
    done[channel] = posted[channel];
    d_step { writers[channel]--; results[channel]++ };
#else
    d_step { writers[channel]--; results[channel]++ };
    done[channel] = posted[channel];
#endif
    if
    :: awaited == channel || awaited == ANYBODY ->
#ifndef BREAK_BELL
        bell = NEXT(bell);
#endif
        caller_queued = false
    :: else
    fi
}

inline serve(channel) {
    do
    :: seen = done[channel];
        do
        :: atomic { posted[channel] != seen -> now = posted[channel] };
#ifdef CONTESTED
            claim(channel);
            if :: won -> break :: else -> seen = now fi
#else
            break
#endif
        :: posted[channel] == seen ->
            asleep[channel] = true;
#ifdef BREAK_LOOK /* no look for news after the announcement, here or in the futex */
            worker_queued[channel] = true;
#else
            worker_queued[channel] = posted[channel] == seen;
#endif
            !worker_queued[channel] || finished;
            if :: finished -> goto leave :: else fi;
            asleep[channel] = false
        od;
        run_and_complete(channel)
    od
}

proctype worker(byte own; bool mortal) {
    byte seen, now, seen_posted;
    bool won;
#ifdef KILL
    { serve(own) } unless { mortal && dead };
#else
    serve(own);
#endif
leave:
    skip
}

inline post(channel) {
    d_step { assert(writers[channel] == 0); jobs[channel]++ };
#ifdef BREAK_WAKE /* looks for a sleeper before it publishes */
    won = asleep[channel];
    posted[channel] = NEXT(posted[channel]);
#else
    posted[channel] = NEXT(posted[channel]);
    won = asleep[channel];
#endif
    if :: won -> worker_queued[channel] = false :: else fi
}

/* The caller reads the slot, and may then give it to another job. */
inline collect(channel) {
    d_step { assert(writers[channel] == 0 && results[channel] == 1); results[channel] = 0; wanted[channel] = 0 }
}

inline find_idle(which) {
    idle = NOBODY;
    for (each : 0 .. CHANNELS - 1) {
        if
        :: (which == each || which == ANYBODY) && wanted[each] && IDLE(each) -> idle = each; break
        :: else
        fi
    }
}

inline take_over() {
    for (each : 0 .. CHANNELS - 1) {
        claim(each);
        if :: won -> run_and_complete(each) :: else fi
    }
}

inline await_idle(which) {
    do
    :: find_idle(which);
        if :: idle != NOBODY -> break :: else fi;
        seen_bell = bell;
        awaited = which;
        find_idle(which);
        if
        :: idle == NOBODY ->
            caller_queued = bell == seen_bell;
#ifdef KILL /* only a death is found by the timeout */
            !caller_queued || (dead && !replaced);
            caller_queued = false
#else
            !caller_queued
#endif
        :: else
        fi;
        awaited = NOBODY;
#ifdef KILL
        if
        :: dead && !replaced ->
            d_step { replaced = true; writers[0] = 0; worker_queued[0] = false };
            if :: !IDLE(0) -> results[0] = 0 :: else fi;
#ifndef BREAK_REOPEN
            claimed[0] = done[0];
#endif
            asleep[0] = false;
            run worker(0, false)
        :: else
        fi
#endif
    od
}

#ifdef KILL
active proctype killer() { dead = true }
#endif

init {
    byte index, each, idle, seen_bell, seen_posted, left = CHANNELS * JOBS;
    bool won, replaced, wanted[CHANNELS];
    atomic { for (index : 0 .. CHANNELS - 1) { run worker(index, index == 0) } };
    do
    :: left == 0 -> break
    :: else ->
        for (index : 0 .. CHANNELS - 1) {
            if :: !wanted[index] && jobs[index] < JOBS -> wanted[index] = 1; post(index) :: else fi
        };
#ifdef CONTESTED
        take_over();
#endif
#ifdef ANY
        await_idle(ANYBODY);
        collect(idle);
        left--
#else
        for (index : 0 .. CHANNELS - 1) { await_idle(index); collect(index); left-- }
#endif
    od;
    finished = true
}
