/* Runs a kernel as a program of its own, for `shmvec check` to build with sanitizers.
 *
 * In the arena, a write past one env's struct lands unnoticed in the next env's. Here each array is
 * an allocation of its exact size, so with one env every such write is caught.
 *
 * Usage: driver ENVS TIME_LIMIT. Standard input has the params struct as it is before `configure`,
 * then the default options, state, obs and info structs, then ENVS actions for each step. */
#include <shmvec/kernel.h>

#include <stdlib.h>
#include <string.h>

extern const shmvec_kernel SHMVEC_KERNEL_SYMBOL;
static const shmvec_kernel *const kernel = &SHMVEC_KERNEL_SYMBOL;

static void *allocate(size_t count, size_t size) {
    void *memory = NULL;
    if (posix_memalign(&memory, 64, count * size) != 0) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memset(memory, 0, count * size);
}

/* Reads one struct, and gives an array of `count` copies. */
static void *read_copies(size_t count, size_t size) {
    char *copies = allocate(count, size);
    if (fread(copies, 1, size, stdin) != size) {
        fputs("the input is too short\n", stderr);
        exit(1);
    }
    for (size_t i = 1; i < count; i++) {
        memcpy(copies + i * size, copies, size);
    }
    return copies;
}

static void exit_on(const shmvec_error *error) {
    if (error->text[0] != '\0') {
        fprintf(stderr, "the kernel reported: %s\n", error->text);
        exit(1);
    }
}

static void configure(void *params, shmvec_error *error) {
    shmvec_setup setup = {.params = params,
                          .error = error,
                          .frame_width = kernel->frame_width,
                          .frame_height = kernel->frame_height};
    for (uint32_t i = 0; i < kernel->observation.count; i++) {
        setup.observation[i] = kernel->observation.fields[i];
    }
    for (uint32_t i = 0; i < kernel->action.count; i++) {
        setup.action[i] = kernel->action.fields[i];
    }
    kernel->configure(&setup);
    exit_on(error);
}

static void run(const shmvec_block *block, void (*many)(const shmvec_block *),
                void (*one)(shmvec_env *)) {
    memset(block->truncated, 0, block->count);
    memset(block->reward_kind, 0, block->count);
    memset(block->omitted_info, 0, block->count * sizeof *block->omitted_info);
    if (many != NULL) {
        many(block);
    } else {
        shmvec_each(block, one);
    }
    exit_on(block->error);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    int count = atoi(argv[1]);
    long time_limit = atol(argv[2]);
    if (kernel->block_size != 0 && (uint32_t)count > kernel->block_size) {
        count = (int)kernel->block_size;
    }
    void *params = read_copies(1, kernel->params.size);
    void *actions = allocate(count, kernel->action.size);
    uint8_t *skip = allocate(count, 1);
    long *steps = allocate(count, sizeof *steps);

    shmvec_block block = {
        .count = count,
        .skip = skip,
        .params = params,
        .action = actions,
        .rng = allocate(count, sizeof(shmvec_rng)),
        .reward = allocate(count, sizeof(double)),
        .terminated = allocate(count, 1),
        .truncated = allocate(count, 1),
        .reward_kind = allocate(count, 1),
        .omitted_info = allocate(count, sizeof(uint32_t)),
        .action_kind = SHMVEC_NP_FLOAT32,
        .error = allocate(1, sizeof(shmvec_error)),
        .action_size = kernel->action.size,
        .state_size = kernel->state.size,
        .obs_size = kernel->observation.size,
        .info_size = kernel->info.size,
    };
    block.options = read_copies(1, kernel->options.size);
    block.state = read_copies(count, block.state_size);
    block.obs = read_copies(count, block.obs_size);
    block.info = read_copies(count, block.info_size);
    for (int i = 0; i < count; i++) {
        block.rng[i] = (shmvec_rng){.state_high = 0x9E3779B97F4A7C15u, .increment_low = 2 * i + 1};
    }
    if (kernel->configure != NULL) {
        configure(params, block.error);
    }

    run(&block, kernel->reset_block, kernel->reset);
    while (fread(actions, block.action_size, count, stdin) == (size_t)count) {
        memset(skip, 0, count);
        run(&block, kernel->step_block, kernel->step);
        for (int i = 0; i < count; i++) {
            skip[i] = !block.terminated[i] && !block.truncated[i] && ++steps[i] != time_limit;
            steps[i] *= skip[i];
        }
        run(&block, kernel->reset_block, kernel->reset);
    }
    return 0;
}
