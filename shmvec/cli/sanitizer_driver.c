/* Runs a kernel as a program of its own, for `shmvec check` to build with sanitizers.
 *
 * In the arena, a write past one env's struct lands unnoticed in the next env's. Here each array is
 * an allocation of its exact size, so with one env every such write is caught.
 *
 * Usage: driver ENVS TIME_LIMIT RENDERING SECONDS PARENT. Standard input has the params struct as
 * it is before `configure`, then the default options, state, obs and info structs, then ENVS
 * actions for each step. With RENDERING as 1, the first env is drawn too. The program ends when a
 * call of the kernel has taken SECONDS, and when its parent, whose pid is PARENT, has ended.
 * For a kernel with `open`, the params struct as it is declared comes before all that. */
#include <shmvec/agents.h>
#include <shmvec/engine.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

enum { EXIT_HUNG = 124 };

void __sanitizer_print_stack_trace(void);

extern const shmvec_kernel SHMVEC_KERNEL_SYMBOL;
static shmvec_kernel kernel[1];

static struct itimerval patience;

static void report_hang(int number) {
    (void)number;
    __sanitizer_print_stack_trace();
    _exit(EXIT_HUNG);
}

static void start_timing_a_call(void) {
    setitimer(ITIMER_REAL, &patience, NULL);
}

static void limit_own_life(double seconds, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) { /* it ended before we asked */
        _exit(1);
    }
    long long microseconds = (long long)(seconds * 1e6) + 1; /* zero would mean no limit */
    patience.it_value = (struct timeval){microseconds / 1000000, microseconds % 1000000};
    signal(SIGALRM, report_hang);
}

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

/* A painter that paints nothing. It only reads the kernel's arrays, as the real one would. */
static void read_points(const shmvec_canvas *canvas, shmvec_color color, const shmvec_point *points,
                        int count) {
    (void)canvas, (void)color;
    for (int i = 0; i < count; i++) {
        volatile double sum = points[i].x + points[i].y;
        (void)sum;
    }
}

static void read_lines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                       const shmvec_point *points, int count) {
    (void)closed;
    read_points(canvas, color, points, count);
}

static void no_clear(const shmvec_canvas *canvas, shmvec_color color) {
    (void)canvas, (void)color;
}

static void no_circle(const shmvec_canvas *canvas, shmvec_color color, shmvec_point center,
                      double radius) {
    (void)canvas, (void)color, (void)center, (void)radius;
}

static void no_aaline(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                      shmvec_point to) {
    (void)canvas, (void)color, (void)from, (void)to;
}

static void no_line(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                    shmvec_point to, int width) {
    (void)canvas, (void)color, (void)from, (void)to, (void)width;
}

static const shmvec_painter painter = {
    .clear = no_clear,
    .polygon = read_points,
    .circle = no_circle,
    .line = no_line,
    .aaline = no_aaline,
    .aalines = read_lines,
    .gfx_filled_polygon = read_points,
    .gfx_aapolygon = read_points,
    .gfx_filled_circle = no_circle,
    .gfx_aacircle = no_circle,
};

static void draw(const shmvec_block *block, shmvec_canvas canvas) {
    shmvec_env env = shmvec_env_at(block, 0);
    env.action = env.options = NULL;
    start_timing_a_call();
    kernel->draw(&env, &canvas);
    exit_on(block->error);
}

/* Gives the frame's size, as a canvas without pixels. */
static shmvec_canvas configure(void *params, shmvec_error *error) {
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
    if (kernel->configure != NULL) {
        start_timing_a_call();
        kernel->configure(&setup);
    }
    exit_on(error);
    return (shmvec_canvas){.width = (int32_t)setup.frame_width,
                           .height = (int32_t)setup.frame_height,
                           .stride = 3 * (ptrdiff_t)setup.frame_width,
                           .painter = &painter};
}

/* The runtime's part for a kernel with several agents, before or after a call. */
static void keep_agents(const shmvec_block *block, bool resets, bool before) {
    for (uint32_t index = 0; index < kernel->observation.count; index++) {
        const shmvec_field *field = &kernel->observation.fields[index];
        const uint32_t count = field->size / sizeof(shmvec_agent);
        for (int i = 0; (field->flags & SHMVEC_AGENT_RECORDS) && i < block->count; i++) {
            shmvec_agent *agents =
                SHMVEC_AT(shmvec_agent, shmvec_env_at(block, i).obs, field->offset);
            if (!block->skip[i] && before) {
                shmvec_seat_agents_(agents, count, resets);
            } else if (!block->skip[i]) {
                block->terminated[i] = !shmvec_settle_agents_(
                    agents, count, !resets && block->terminated[i], !resets && block->truncated[i]);
            }
        }
    }
}

static void run(const shmvec_block *block, bool resets) {
    void (*many)(const shmvec_block *) = resets ? kernel->reset_block : kernel->step_block;
    keep_agents(block, resets, true);
    memset(block->truncated, 0, block->count);
    memset(block->reward_kind, 0, block->count);
    memset(block->omitted_info, 0, block->count * sizeof *block->omitted_info);
    start_timing_a_call();
    if (many != NULL) {
        many(block);
    } else {
        shmvec_each(block, resets ? kernel->reset : kernel->step);
    }
    exit_on(block->error);
    keep_agents(block, resets, false);
}

/* Makes `kernel` what `open` makes of the declaration, and gives the workspace. */
static void *open_engine(void) {
    *kernel = SHMVEC_KERNEL_SYMBOL;
    if (kernel->open == NULL) {
        return NULL;
    }
    shmvec_record *records[] = {&kernel->params,      &kernel->options, &kernel->state,
                                &kernel->observation, &kernel->action,  &kernel->info};
    for (int i = 0; i < 6; i++) {
        const uint32_t count = records[i]->count;
        shmvec_field *fields = allocate(count + SHMVEC_MAX_OPENED_FIELDS, sizeof *fields);
        for (uint32_t field = 0; field < count; field++) {
            fields[field] = records[i]->fields[field];
        }
        records[i]->fields = fields;
    }
    shmvec_opening opening = {.kernel = kernel,
                              .params = read_copies(1, kernel->params.size),
                              .error = allocate(1, sizeof(shmvec_error))};
    start_timing_a_call();
    kernel->open(&opening);
    exit_on(opening.error);
    return opening.workspace;
}

int main(int argc, char **argv) {
    if (argc != 6) {
        return 2;
    }
    limit_own_life(atof(argv[4]), atoi(argv[5]));
    void *workspace = open_engine();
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
        .rendering = atoi(argv[3]),
        .error = allocate(1, sizeof(shmvec_error)),
        .action_size = kernel->action.size,
        .state_size = kernel->state.size,
        .obs_size = kernel->observation.size,
        .info_size = kernel->info.size,
        .workspace = workspace,
    };
    block.options = read_copies(1, kernel->options.size);
    block.state = read_copies(count, block.state_size);
    block.obs = read_copies(count, block.obs_size);
    block.info = read_copies(count, block.info_size);
    for (int i = 0; i < count; i++) {
        block.rng[i] = (shmvec_rng){.state_high = 0x9E3779B97F4A7C15u, .increment_low = 2 * i + 1};
    }
    shmvec_canvas canvas = configure(params, block.error);
    if (block.rendering) {
        canvas.pixels = allocate(canvas.height, canvas.stride);
        block.scenery_size = kernel->scenery_size;
        block.scenery = block.scenery_size ? allocate(count, block.scenery_size) : NULL;
    }
    /* A large frame is drawn less often, in case the kernel writes each pixel itself. */
    const long steps_per_frame = 1 + (long)canvas.width * canvas.height / 65536;

    run(&block, true);
    for (long t = 0; fread(actions, block.action_size, count, stdin) == (size_t)count; t++) {
        const bool draws = block.rendering && t % steps_per_frame == 0;
        if (draws && steps[0] == 0) {
            draw(&block, canvas);
        }
        memset(skip, 0, count);
        run(&block, false);
        if (draws) {
            draw(&block, canvas);
        }
        for (int i = 0; i < count; i++) {
            skip[i] = !block.terminated[i] && !block.truncated[i] && ++steps[i] != time_limit;
            steps[i] *= skip[i];
        }
        run(&block, true);
    }
    return 0;
}
