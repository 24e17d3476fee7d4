#define _GNU_SOURCE
#include "rescue.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

typedef struct attempt {
    sigjmp_buf way_out;
    volatile int signal;
    struct _Unwind_Exception *volatile thrown;
} attempt;

static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction earlier[NSIG];
static pthread_key_t current; /* this thread's attempt, if it is within one */
static pid_t watching;        /* the process whose handlers are known to be in place */

/* What is not the emulator's fault goes where it would have gone. */
static void on_crash(int number, siginfo_t *details, void *context) {
    attempt *own = pthread_getspecific(current);
    if (own && (details->si_code > 0 || details->si_pid == getpid())) {
        own->signal = number;
        siglongjmp(own->way_out, 1);
    }
    const struct sigaction *before = &earlier[number];
    if (before->sa_handler == SIG_DFL || before->sa_handler == SIG_IGN) {
        sigaction(number, before, NULL);
        if (details->si_code <= 0) { /* a fault comes again by itself */
            raise(number);
        }
    } else if (before->sa_flags & SA_SIGINFO) {
        before->sa_sigaction(number, details, context);
    } else {
        before->sa_handler(number);
    }
}

/* With `over_others` unset, it leaves a handler alone, since that may lead back to this one. */
static void install(bool over_others) {
    const struct sigaction ours = {.sa_sigaction = on_crash,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < sizeof CRASHES / sizeof *CRASHES; i++) {
        struct sigaction present;
        sigaction(CRASHES[i], NULL, &present);
        if (over_others || present.sa_handler == SIG_DFL) {
            earlier[CRASHES[i]] = present;
            sigaction(CRASHES[i], &ours, NULL);
        }
    }
}

static void begin_watching(void) {
    pthread_key_create(&current, NULL);
    install(true);
}

static void watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const pid_t process = getpid();
    if (__atomic_load_n(&watching, __ATOMIC_ACQUIRE) != process) {
        pthread_once(&once, begin_watching);
        install(false); /* a worker starts without handlers */
        __atomic_store_n(&watching, process, __ATOMIC_RELEASE);
    }
}

/* The unwinder asks this whether `catching` takes an exception, and then has it do so. */
__attribute__((used)) static _Unwind_Reason_Code take_exception(int version, _Unwind_Action phase,
                                                                _Unwind_Exception_Class language,
                                                                struct _Unwind_Exception *thrown,
                                                                struct _Unwind_Context *context) {
    (void)version, (void)language, (void)context;
    if (phase & _UA_SEARCH_PHASE) {
        return _URC_HANDLER_FOUND;
    }
    attempt *own = pthread_getspecific(current);
    own->thrown = thrown;
    siglongjmp(own->way_out, 1);
}

/* C's way to write `try`. Without it, an exception ends in abort(), which is caught as well. */
__attribute__((noinline)) static void catching(void (*work)(shmvec_env *), shmvec_env *env) {
    work(env);
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__ volatile(".cfi_personality 0x1b, take_exception"); /* a relative, 4-byte address */
#endif
}

/* By the Itanium C++ ABI: the object follows its header, a type's name is its second word, a name
 * in std begins with "St", and `what` is the third virtual function of std::exception. */
static void report_exception(const ale_library *ale, void *header, shmvec_env *env) {
    void *object = (struct _Unwind_Exception *)header + 1;
    ale->begin_catch(header);
    const char **type = ale->caught_type();
    const char *name = type ? type[1] : "unknown";
    if (strncmp(name, "St", 2) == 0) {
        name = (*(const char *(***)(void *))object)[2](object);
    }
    shmvec_fail(env, "the emulator threw an exception: %s", name);
    ale->end_catch();
}

bool run_rescued(const ale_library *ale, void (*work)(shmvec_env *), shmvec_env *env) {
    attempt own;
    own.signal = 0;
    own.thrown = NULL;
    watch();
    if (sigsetjmp(own.way_out, 0) == 0) {
        pthread_setspecific(current, &own);
        catching(work, env);
    }
    pthread_setspecific(current, NULL);
    if (own.thrown) {
        report_exception(ale, own.thrown, env);
    } else if (own.signal) {
        shmvec_fail(env, "the emulator crashed: %s", strsignal(own.signal));
    }
    return !own.thrown && !own.signal;
}
