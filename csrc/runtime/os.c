#define _GNU_SOURCE
#include "os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Headers can be older than the Linux that runs the build, as those of conda and manylinux are. */
#ifndef SYS_close_range
#define SYS_close_range 436 /* calls of this age have one number on x86, ARM, POWER and RISC-V */
#endif
#if !defined(SYS_memfd_create) && defined(__x86_64__)
#define SYS_memfd_create 319
#endif

enum { SECOND = 1000000000 };

static volatile sig_atomic_t orphaned;

int64_t shmvec_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

void shmvec_yield(void) {
    sched_yield();
}

int32_t shmvec_core(void) {
    return sched_getcpu();
}

int32_t shmvec_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

bool shmvec_futex_wait(void *word, uint32_t expected, int64_t timeout_ns) {
    if (orphaned) {
        return false; /* the signal came before the sleep */
    }
    struct timespec timeout = {timeout_ns / SECOND, timeout_ns % SECOND};
    long result =
        syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout_ns < 0 ? NULL : &timeout, NULL, 0);
    return result == 0 || errno != EINTR;
}

void shmvec_futex_wake(void *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

int shmvec_memory_file(const char *name) {
    const unsigned close_on_exec = 1; /* MFD_CLOEXEC */
    return (int)syscall(SYS_memfd_create, name, close_on_exec);
}

int shmvec_commit(int descriptor, int64_t offset, int64_t size) {
    errno = posix_fallocate(descriptor, offset, size);
    return errno ? -1 : 0;
}

int shmvec_uncommit(int descriptor, int64_t offset, int64_t size) {
    return fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

int shmvec_duplicate(int descriptor) {
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
}

static uintptr_t map(uintptr_t place, size_t size, int flags, int descriptor) {
    void *address = mmap((void *)place, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    return address == MAP_FAILED ? 0 : (uintptr_t)address;
}

uintptr_t shmvec_map(int descriptor, size_t size) {
    return map(0, size, MAP_SHARED, descriptor);
}

uintptr_t shmvec_map_again(uintptr_t address, size_t size) {
    void *again = mremap((void *)address, 0, size, MREMAP_MAYMOVE);
    return again == MAP_FAILED ? 0 : (uintptr_t)again;
}

void shmvec_unmap(uintptr_t address, size_t size) {
    munmap((void *)address, size);
}

uintptr_t shmvec_copy_pages(uintptr_t source, size_t size) {
    uintptr_t copy = map(0, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
    if (copy) {
        memcpy((void *)copy, (void *)source, size);
    }
    return copy;
}

void shmvec_update_pages(uintptr_t copy, uintptr_t source, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = 0; offset < size; offset += page) {
        void *old = (void *)(copy + offset), *current = (void *)(source + offset);
        if (memcmp(old, current, page) != 0) {
            memcpy(old, current, page);
        }
    }
}

void shmvec_move_pages(uintptr_t copy, uintptr_t target, size_t size) {
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (mremap((void *)copy, size, size, flags, (void *)target) == MAP_FAILED) {
        shmvec_unmap(copy, size);
    }
}

void shmvec_blank_pages(uintptr_t address, size_t size) {
    map(address, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
}

/* The lifeline is a pipe that only the caller can write to, and never does. When the caller ends,
 * however it ends, the kernel signals each reader that asked. PR_SET_PDEATHSIG cannot serve: it
 * fires when the forking thread ends, and under a fork server it watches the wrong process.
 * Returns the descriptor that must stay open, or -1. */
static int signal_on_hangup(int lifeline, int signal_number) {
    /* A signal's target belongs to the open file, so each worker opens the pipe anew. */
    char path[32] = "/proc/self/fd/";
    int length = 14;
    for (int rest = lifeline; rest >= 10; rest /= 10) {
        length++;
    }
    for (int rest = lifeline; length >= 14; rest /= 10) {
        path[length--] = (char)('0' + rest % 10);
    }
    int own = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (own < 0 || fcntl(own, F_SETOWN, getpid()) < 0 || fcntl(own, F_SETSIG, signal_number) < 0 ||
        fcntl(own, F_SETFL, O_ASYNC | O_NONBLOCK) < 0) {
        return -1;
    }
    return own;
}

static bool has_hung_up(int descriptor) {
    struct pollfd state = {.fd = descriptor};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

static int own_lifeline = -1;
static void (*when_orphaned)(void);

/* Before Linux 5.6 the signal also comes whenever another reader of the pipe ends. */
static void on_lifeline_signal(int number) {
    (void)number;
    int before = errno;
    if (has_hung_up(own_lifeline)) {
        when_orphaned();
    }
    errno = before;
}

/* Calls `react`, from a signal handler, once the caller has ended. Returns 0, or -1. */
static int watch_lifeline(int lifeline, void (*react)(void)) {
    const int number = SIGRTMIN + 7;
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, number);
    when_orphaned = react;
    /* A stopped worker runs no handler until it is continued. */
    if ((own_lifeline = signal_on_hangup(lifeline, SIGCONT)) < 0 ||
        sigaction(number, &(struct sigaction){.sa_handler = on_lifeline_signal}, NULL) < 0 ||
        pthread_sigmask(SIG_UNBLOCK, &ours, NULL) != 0 || signal_on_hangup(lifeline, number) < 0) {
        return -1;
    }
    /* Ask the inherited descriptor: one opened after the hang-up does not report it. */
    if (has_hung_up(lifeline)) {
        react();
    }
    return 0;
}

/* Counting up to the limit on descriptors would not do, since that is 2^30 in some containers.
 * Nor would `opendir`, which allocates: another thread may have held the heap's lock at the fork.
 */
static bool close_listed_but(int kept) {
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    if (folder < 0) {
        return false;
    }
    _Alignas(struct dirent64) char entries[4096];
    long size;
    while ((size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            int number = atoi(entry->d_name);
            if (number > STDERR_FILENO && number != kept && number != folder) {
                close(number);
            }
            offset += entry->d_reclen;
        }
    }
    close(folder);
    return size == 0;
}

/* The standard streams stay open too. Linux before 5.9 and some sandboxes refuse close_range. */
static bool close_all_but(int kept) {
    if ((kept == 3 || syscall(SYS_close_range, 3, kept - 1, 0) == 0) &&
        syscall(SYS_close_range, kept + 1, ~0u, 0) == 0) {
        return true;
    }
    close(kept == 3 ? 4 : 3); /* makes room for the listing, if every number is taken */
    return close_listed_but(kept);
}

static void leave(void) {
    _exit(0);
}

static bool is_worker;

/* A kernel may call `exit`. The caller's exit handlers must not run then: OpenBLAS's would wait for
 * threads that the fork left behind. The newest handler runs first, and glibc gives it the status.
 * A kernel has no reason to end its process, so a status of 0 must not pass for success. */
static void skip_exit_handlers(void *unused, int status) {
    (void)unused;
    if (is_worker) {
        _exit(status & 0xff ? status : 70); /* EX_SOFTWARE */
    }
}

/* As `atexit`, but a handler can be run and removed early, by its `owner`. */
extern int __cxa_atexit(void (*handler)(void *, int), void *argument, void *owner);
extern void __cxa_finalize(void *owner);

static void become_worker(int lifeline) {
    is_worker = true;
    /* Python's handlers would wait for an interpreter. A scheduler sends its notices to a job's
     * every process, and one that the caller survives must not end its workers. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            action.sa_handler != SIG_DFL) {
            bool notice = number == SIGHUP || number == SIGUSR1 || number == SIGUSR2;
            signal(number, notice ? SIG_IGN : SIG_DFL);
        }
    }
    signal(SIGINT, SIG_IGN);
    prctl(PR_SET_NAME, "shmvec-worker");

    if (!close_all_but(lifeline) || watch_lifeline(lifeline, leave) < 0) {
        _exit(71); /* EX_OSERR */
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Unlike fork, it runs no atfork handlers, some of which (OpenBLAS's) can deadlock while another
 * thread is busy. It came with glibc 2.34. */
extern pid_t _Fork(void) __attribute__((weak));

int shmvec_fork_bare(int lifeline) {
    sigset_t all, before;
    /* Not in the child, where the handlers' lock may be held for good. */
    __cxa_atexit(skip_exit_handlers, NULL, &all);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = _Fork ? _Fork() : fork();
    if (pid == 0) {
        become_worker(lifeline);
        return 0;
    }
    int fork_errno = errno;
    __cxa_finalize(&all);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = fork_errno;
    return pid;
}

static timer_t last_resort;

static void begin_to_leave(void) {
    if (!orphaned) {
        orphaned = 1;
        timer_settime(last_resort, 0, &(struct itimerspec){.it_value.tv_sec = 1}, NULL);
    }
}

int shmvec_watch_parent(int lifeline) {
    struct sigevent kill_event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (timer_create(CLOCK_MONOTONIC, &kill_event, &last_resort) < 0) {
        return -1;
    }
    return watch_lifeline(lifeline, begin_to_leave);
}

bool shmvec_orphaned(void) {
    return orphaned;
}
