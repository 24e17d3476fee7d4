#include "desk.h"

#include <string.h>

/* The arrays that move, each with the size of an env's element. */
#define EACH_ARRAY(DO)                                                                             \
    DO(state, view->kernel->state.size)                                                            \
    DO(obs, view->kernel->observation.size)                                                        \
    DO(info, view->kernel->info.size)                                                              \
    DO(elapsed, sizeof(uint32_t))                                                                  \
    DO(ended, sizeof(uint8_t))

static size_t whole_lines(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

bool shmvec_take_to_desk(shmvec_desk *desk, shmvec_envs *view, const shmvec_job *block) {
    const size_t first = (size_t)block->first, count = (size_t)block->count;
    size_t needed = 0;
#define COUNT(array, size) needed += whole_lines(count * (size));
    EACH_ARRAY(COUNT)
    if (needed > sizeof desk->room || view->workspace) {
        return false;
    }
    /* Envs keep their numbers, so each array begins before the desk does. */
    char *next = desk->room;
#define TAKE(array, size)                                                                          \
    memcpy(next, (char *)view->array + first * (size), count * (size));                            \
    view->array = (void *)((uintptr_t)next - first * (size));                                      \
    next += whole_lines(count * (size));
    EACH_ARRAY(TAKE)
    desk->warning.state = NULL;
    desk->warning.text[0] = '\0';
    view->warning = &desk->warning;
    return true;
}

static const void *in_arena(const void *state, const shmvec_desk *desk, const shmvec_envs *envs,
                            const shmvec_job *block) {
    const size_t offset = (uintptr_t)state - (uintptr_t)desk->room;
    const char *first = envs->state + (size_t)block->first * envs->kernel->state.size;
    return offset < sizeof desk->room ? first + offset : state;
}

void shmvec_put_back(shmvec_desk *desk, shmvec_envs *view, const shmvec_envs *envs,
                     const shmvec_job *block, shmvec_error *error) {
    const size_t first = (size_t)block->first, count = (size_t)block->count;
#define PUT(array, size)                                                                           \
    memcpy((char *)envs->array + first * (size), (char *)view->array + first * (size),             \
           count * (size));                                                                        \
    view->array = envs->array;
    EACH_ARRAY(PUT)
    view->warning = envs->warning;
    if (error->text[0]) {
        error->state = in_arena(error->state, desk, envs, block);
    }
    if (desk->warning.text[0]) {
        const shmvec_env env = {
            .state = (void *)in_arena(desk->warning.state, desk, envs, block),
            .warning = envs->warning,
        };
        shmvec_warn(&env, "%s", desk->warning.text);
    }
}
