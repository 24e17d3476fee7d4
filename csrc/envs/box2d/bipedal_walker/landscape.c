/* BipedalWalker's terrain and clouds, drawn in Gymnasium's order. */
#include "landscape.h"

#include <string.h>

#define STEP WALKER_TERRAIN_STEP
#define FRICTION 2.5f

/* The terrain is surveyed from left to right, a stretch of one kind at a time. */
typedef struct {
    WalkerLandscape *landscape;
    shmvec_rng *rng;
    int at; /* the next point */
    double y, slope;
} Survey;

enum { STUMP = 1, STAIRS, PIT };

static bool is_done(const Survey *survey) {
    return survey->at >= WALKER_TERRAIN_LENGTH;
}

/* Counts on past the end, so that a stretch that was cut short can be told from one that fits. */
static void add_point(Survey *survey) {
    if (!is_done(survey)) {
        survey->landscape->terrain_y[survey->at] = survey->y;
    }
    survey->at++;
}

static void add_block(Survey *survey, double left, double right, double y1, double y2) {
    WalkerLandscape *landscape = survey->landscape;
    phys_vec corners[4] = {phys_vec_of(left, y1), phys_vec_of(right, y1), phys_vec_of(right, y2),
                           phys_vec_of(left, y2)};
    landscape->obstacles[landscape->obstacle_count++] = phys_polygon_around(corners, 4);
}

/* Grass is a random walk, drawn back toward the starting height. Its first point is level. */
static void survey_grass(Survey *survey, int length) {
    add_point(survey);
    for (int i = 1; i < length; i++) {
        if (!is_done(survey)) {
            double below = WALKER_TERRAIN_HEIGHT - survey->y;
            survey->slope = 0.8 * survey->slope + 0.01 * ((below > 0) - (below < 0));
            if (survey->at > WALKER_START_PAD) {
                survey->slope += shmvec_uniform(survey->rng, -1, 1) / WALKER_SCALE;
            }
            survey->y += survey->slope;
        }
        add_point(survey);
    }
}

static void survey_stump(Survey *survey) {
    int size = (int)shmvec_integers(survey->rng, 1, 3);
    double x = survey->at * STEP;
    add_block(survey, x, x + size * STEP, survey->y, survey->y + size * STEP);
    for (int i = 0; i < size; i++) {
        add_point(survey);
    }
}

static void survey_pit(Survey *survey) {
    int width = (int)shmvec_integers(survey->rng, 3, 5);
    double x = survey->at * STEP, rim = survey->y, bottom = rim - 4 * STEP;
    add_block(survey, x, x + STEP, rim, bottom);
    add_block(survey, x + STEP * width, x + STEP + STEP * width, rim, bottom);
    for (int i = 0; i < width + 2; i++) {
        survey->y = i == 0 || i == width + 1 ? rim : bottom;
        add_point(survey);
    }
}

static void survey_stairs(Survey *survey) {
    enum { TREAD = 4 };
    int rise = shmvec_random(survey->rng) > 0.5 ? 1 : -1;
    int stairs = (int)shmvec_integers(survey->rng, 3, 5);
    double x = survey->at * STEP, y = survey->y;
    for (int s = 0; s < stairs; s++) {
        add_block(survey, x + s * TREAD * STEP, x + (s + 1) * TREAD * STEP, y + s * rise * STEP,
                  y + (s * rise - 1) * STEP);
    }
    add_point(survey);
    for (int i = 1; i < stairs * TREAD; i++) {
        survey->y = y + (double)(i - rise) / TREAD * rise * STEP;
        add_point(survey);
    }
}

static void make_terrain(WalkerLandscape *landscape, shmvec_rng *rng, bool hardcore) {
    Survey survey = {landscape, rng, .y = WALKER_TERRAIN_HEIGHT};
    landscape->obstacle_count = 0;
    survey_grass(&survey, WALKER_START_PAD);
    /* The next stretch is drawn whenever one ends, even at the very last point. */
    for (bool after_grass = true; survey.at <= WALKER_TERRAIN_LENGTH;) {
        int length = (int)shmvec_integers(rng, WALKER_GRASS / 2, WALKER_GRASS);
        int obstacle = hardcore && after_grass ? (int)shmvec_integers(rng, STUMP, PIT + 1) : 0;
        if (is_done(&survey)) {
            break;
        }
        if (obstacle == STUMP) {
            survey_stump(&survey);
        } else if (obstacle == STAIRS) {
            survey_stairs(&survey);
        } else if (obstacle == PIT) {
            survey_pit(&survey);
        } else {
            survey_grass(&survey, length);
        }
        after_grass = !obstacle;
    }
}

/* Ranks go to the obstacles first. The pieces are added from left to right, which is quickest. */
static void make_pieces(WalkerLandscape *landscape) {
    const uint16_t *edge_ranks = landscape->ranks + landscape->obstacle_count;
    int count = 0, obstacle = 0;
    for (int i = 0; i < WALKER_EDGES; i++) {
        phys_vec from = phys_vec_of(i * STEP, landscape->terrain_y[i]);
        phys_vec to = phys_vec_of((i + 1) * STEP, landscape->terrain_y[i + 1]);
        phys_insert_piece(landscape->pieces, count++,
                          phys_edge_piece(from, to, FRICTION, edge_ranks[i]));
        for (; obstacle < landscape->obstacle_count &&
               (landscape->obstacles[obstacle].vertices[0].x <= to.x || i == WALKER_EDGES - 1);
             obstacle++) {
            phys_insert_piece(landscape->pieces, count++,
                              phys_polygon_piece(landscape->obstacles, obstacle, FRICTION,
                                                 landscape->ranks[obstacle]));
        }
    }
}

static void make_clouds(WalkerLandscape *landscape, shmvec_rng *rng) {
    double outline[WALKER_CLOUD_CORNERS][2];
    for (int i = 0; i < WALKER_CLOUD_CORNERS; i++) {
        double angle = 3.14 * 2 * i / 5;
        outline[i][0] = 15 * STEP * sin(angle);
        outline[i][1] = 5 * STEP * cos(angle);
    }
    for (int cloud = 0; cloud < WALKER_CLOUDS; cloud++) {
        double center[2] = {shmvec_uniform(rng, 0, WALKER_TERRAIN_LENGTH) * STEP,
                            WALKER_HEIGHT * 3 / 4};
        for (int i = 0; i < WALKER_CLOUD_CORNERS; i++) {
            for (int axis = 0; axis < 2; axis++) {
                landscape->clouds[cloud][i][axis] =
                    center[axis] + outline[i][axis] + shmvec_uniform(rng, 0, 5 * STEP);
            }
        }
    }
}

/* Ranks come back last in, first out. Gymnasium destroys the terrain from its last piece to its
 * first, and then the bodies from first to last. */
static void return_ranks(WalkerLandscape *landscape) {
    uint16_t bodies[WALKER_BODIES];
    for (int b = 0; b < WALKER_BODIES; b++) {
        bodies[WALKER_BODIES - 1 - b] = (uint16_t)walker_body_rank(landscape, b);
    }
    memmove(landscape->ranks + WALKER_BODIES, landscape->ranks,
            (size_t)walker_piece_count(landscape) * sizeof *bodies);
    memcpy(landscape->ranks, bodies, sizeof bodies);
}

void walker_make_landscape(WalkerLandscape *landscape, shmvec_rng *rng, bool hardcore, bool first) {
    if (first) {
        for (int i = 0; i < WALKER_MAX_PIECES + WALKER_BODIES; i++) {
            landscape->ranks[i] = (uint16_t)i;
        }
    } else {
        return_ranks(landscape);
    }
    make_terrain(landscape, rng, hardcore);
    make_pieces(landscape);
    make_clouds(landscape, rng);
}
