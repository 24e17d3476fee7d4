/* The core beneath an env that is translated whole. Nothing ever asks it to step. */
#include <shmvec/kernel.h>

typedef struct {
    int64_t unused;
} Nothing;

static void rest(shmvec_env *env) {
    (void)env;
}

SHMVEC_KERNEL(.observation = SHMVEC_RECORD(Nothing, SHMVEC_FIELD(Nothing, unused, .n = 1)),
              .action = SHMVEC_RECORD(Nothing, SHMVEC_FIELD(Nothing, unused, .n = 1)),
              .reset = rest, .step = rest, .step_ns = 1);
