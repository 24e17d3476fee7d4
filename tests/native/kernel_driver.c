/* Runs a kernel without Python: `kernel_driver LIBRARY SYMBOL < recording > results`.
 * compare_kernels.py makes the recording, on a machine whose structs have the same layout. */
#include "runtime/envs.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool take(void *into, size_t size) {
    return fread(into, 1, size, stdin) == size;
}

static int refuse(const char *why) {
    fprintf(stderr, "%s\n", why);
    return 1;
}

int main(int count, char **arguments) {
    void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    const shmvec_kernel *kernel = library ? dlsym(library, arguments[2]) : NULL;
    if (!kernel) {
        return refuse(count == 3 ? dlerror() : "Give a library and a symbol.");
    }
    struct {
        uint64_t address, size;
    } recorded;
    shmvec_envs envs;
    if (!take(&recorded, sizeof recorded) || !take(&envs, sizeof envs)) {
        return refuse("The recording is cut short.");
    }
    char *arena = aligned_alloc(128, recorded.size);
    if (!arena || !take(arena, recorded.size)) {
        return refuse("Cannot load the arena.");
    }
    void *pointers[] = {&envs.shared_params, &envs.own_params, &envs.default_options,
                        &envs.options,       &envs.action,     &envs.state,
                        &envs.obs,           &envs.info,       &envs.rng,
                        &envs.elapsed,       &envs.time_limit, &envs.ended,
                        &envs.omitted_info,  &envs.selected,   &envs.obs_ring,
                        &envs.outcome_ring};
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++) {
        uint64_t address;
        memcpy(&address, pointers[i], sizeof address);
        memcpy(pointers[i], &(char *){arena + (address - recorded.address)}, sizeof address);
    }
    envs.kernel = kernel;

    const size_t rows = (size_t)envs.count;
    shmvec_error error = {0};
    shmvec_job job;
    while (take(&job, sizeof job) && take(envs.action, rows * kernel->action.size)) {
        if (shmvec_run(&envs, &job, &error) & SHMVEC_SAW_FAILURE) {
            return refuse(error.text);
        }
        const char *outcomes = envs.outcome_ring + job.outcome_slot * envs.outcome_slot_size;
        fwrite(envs.obs, kernel->observation.size, rows, stdout);
        fwrite(outcomes + envs.reward, sizeof(double), rows, stdout);
        fwrite(outcomes + envs.terminated, 1, rows, stdout);
    }
}
