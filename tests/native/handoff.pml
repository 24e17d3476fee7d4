/* A model of csrc/runtime/handoff.c, and of the take-over in pool.c. A statement is one access to
 * shared memory. No sleep has a timeout here, so a lost wake-up is a deadlock.
 *
 * -DCONTESTED lets the caller claim jobs, -DANY makes it take the first ready lane, and -DKILL
 * has a worker die at any point and be replaced. Each -DBREAK_... removes one safeguard. */
#ifndef LANES
#define LANES 2
#endif
#ifndef JOBS
#define JOBS 2
#endif
#define NOBODY 100
#define ANYBODY 101
#define ORIGIN 255 /* the counters are bytes, and wrap at once */
#define NEXT(counter) ((counter + 1) % 256)
#define IDLE(lane) (done[lane] == posted[lane])

byte posted[LANES] = ORIGIN, claimed[LANES] = ORIGIN, done[LANES] = ORIGIN;
bool asleep[LANES];
byte awaited = NOBODY, bell;

/* The kernel's queues of sleepers. */
bool worker_queued[LANES], caller_queued;

/* Only for the assertions: who is writing the lane's rows of the ring, and how often it was done. */
byte writers[LANES], results[LANES], jobs[LANES];
bool finished;

#ifdef KILL
bool dead; /* the worker of lane 0 */
#endif

inline claim(lane) {
    seen_posted = posted[lane];
#ifdef BREAK_CLAIM /* a load and a store in place of the exchange */
    won = NEXT(claimed[lane]) == seen_posted;
    if :: won -> claimed[lane] = seen_posted :: else fi;
    seen_posted = 0
#else
    d_step {
        won = NEXT(claimed[lane]) == seen_posted;
        if :: won -> claimed[lane] = seen_posted :: else fi;
        seen_posted = 0
    }
#endif
}

inline run_and_complete(lane) {
    d_step { assert(!IDLE(lane) && writers[lane] == 0 && results[lane] == 0); writers[lane]++ };
#ifdef BREAK_ORDER /* done before the results */
    done[lane] = posted[lane];
    d_step { writers[lane]--; results[lane]++ };
#else
    d_step { writers[lane]--; results[lane]++ };
    done[lane] = posted[lane];
#endif
    if
    :: awaited == lane || awaited == ANYBODY ->
#ifndef BREAK_BELL
        bell = NEXT(bell);
#endif
        caller_queued = false
    :: else
    fi
}

inline serve(lane) {
    do
    :: seen = done[lane];
        do
        :: atomic { posted[lane] != seen -> now = posted[lane] };
#ifdef CONTESTED
            claim(lane);
            if :: won -> break :: else -> seen = now fi
#else
            break
#endif
        :: posted[lane] == seen ->
            asleep[lane] = true;
#ifdef BREAK_LOOK /* no look for news after the announcement, here or in the futex */
            worker_queued[lane] = true;
#else
            worker_queued[lane] = posted[lane] == seen;
#endif
            !worker_queued[lane] || finished;
            if :: finished -> goto leave :: else fi;
            asleep[lane] = false
        od;
        run_and_complete(lane)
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

inline post(lane) {
    d_step { assert(writers[lane] == 0); jobs[lane]++ };
#ifdef BREAK_WAKE /* looks for a sleeper before it publishes */
    won = asleep[lane];
    posted[lane] = NEXT(posted[lane]);
#else
    posted[lane] = NEXT(posted[lane]);
    won = asleep[lane];
#endif
    if :: won -> worker_queued[lane] = false :: else fi
}

/* The caller reads the slot, and may then give it to another job. */
inline collect(lane) {
    d_step { assert(writers[lane] == 0 && results[lane] == 1); results[lane] = 0; wanted[lane] = 0 }
}

inline find_idle(which) {
    idle = NOBODY;
    for (each : 0 .. LANES - 1) {
        if
        :: (which == each || which == ANYBODY) && wanted[each] && IDLE(each) -> idle = each; break
        :: else
        fi
    }
}

inline take_over() {
    for (each : 0 .. LANES - 1) {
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
    byte index, each, idle, seen_bell, seen_posted, left = LANES * JOBS;
    bool won, replaced, wanted[LANES];
    atomic { for (index : 0 .. LANES - 1) { run worker(index, index == 0) } };
    do
    :: left == 0 -> break
    :: else ->
        for (index : 0 .. LANES - 1) {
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
        for (index : 0 .. LANES - 1) { await_idle(index); collect(index); left-- }
#endif
    od;
    finished = true
}
