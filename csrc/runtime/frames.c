#include "frames.h"

#include "block.h"
#include "raster/painter.h"

uint64_t shmvec_draw_frames(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error) {
    const shmvec_frames *frames = &envs->frames;
    const shmvec_painter painter = raster_painter_with(frames->older_rules);
    for (int32_t i = job->first; i < job->first + job->count; i++) {
        shmvec_order order = frames->orders[i];
        shmvec_block block = shmvec_block_at(envs, job, (size_t)order.env, 1, error);
        shmvec_env env = shmvec_env_at(&block, 0);
        env.action = env.options = NULL;
        uint8_t *pixels = frames->cells + (size_t)order.cell * frames->cell_size;
        shmvec_canvas canvas = raster_canvas(pixels, frames->width, frames->height);
        canvas.painter = &painter;
        envs->kernel->draw(&env, &canvas);
    }
    return error->text[0] ? SHMVEC_SAW_FAILURE : 0;
}
