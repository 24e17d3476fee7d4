/* Prints the nanoseconds of a bare round trip between two processes.
 * Usage: round_trip spin|yield|futex SECONDS */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct counters {
    _Alignas(128) atomic_uint asked;
    _Alignas(128) atomic_uint answered;
} counters;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void publish(atomic_uint *counter, unsigned value, char way) {
    atomic_store_explicit(counter, value, memory_order_release);
    if (way == 'f') {
        syscall(SYS_futex, counter, FUTEX_WAKE, 1, NULL, NULL, 0);
    }
}

static void await(atomic_uint *counter, unsigned value, char way) {
    while (atomic_load_explicit(counter, memory_order_acquire) != value) {
        if (way == 'y') {
            sched_yield();
        } else if (way == 'f') {
            syscall(SYS_futex, counter, FUTEX_WAIT, value - 1, NULL, NULL, 0);
        }
    }
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: round_trip spin|yield|futex SECONDS\n", stderr);
        return 2;
    }
    const char way = arguments[1][0];
    counters *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0) {
        perror("round_trip");
        return 1;
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (unsigned trip = 1;; trip++) {
            await(&shared->asked, trip, way);
            publish(&shared->answered, trip, way);
        }
    }
    const double start = now(), end = start + atof(arguments[2]);
    unsigned trip = 0;
    do {
        publish(&shared->asked, ++trip, way);
        await(&shared->answered, trip, way);
    } while (trip % 64 || now() < end);
    printf("%f\n", 1e9 * (now() - start) / trip);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return 0;
}
