/* Lays out the window: the ground and the car as the camera sees them, then the instruments. */
#include "view.h"

#define ZOOM 2.7
#define GRASS_SIDE (PLAYFIELD / GRASS_ROWS)
/* Gymnasium leaves out a patch unless one of its corners is within this of the window. */
#define PATCH_MARGIN (GRASS_SIDE * 1.4142135623730951 * ZOOM * TRACK_SCALE)
#define SIGHT 615.0       /* pixels from the middle of the view to beyond its corners */
#define MAX_PIXEL 32000.0 /* keeps 16.16 fixed point from overflowing */

enum { BLACK = 0x000000, WHITE = 0xffffff, RED = 0xff0000, GREEN = 0x00ff00, BLUE = 0x0000ff };
enum { VIOLET = 0x3300ff, HULL_RED = 0xcc0000, TREAD_GREY = 0x4d4d4d, MUD = 0x666600 };

/* It follows the hull, which it shows upright in the lower middle of the window. */
typedef struct Camera {
    shmvec_turn turn;
    double zoom;
    shmvec_point shift;
    shmvec_point focus; /* in metres: all that shows is within `sight` of it */
    double sight;
} Camera;

static Camera aim(const phys_body *hull, double time) {
    Camera camera = {.turn = shmvec_turn_by(-hull->angle)};
    camera.zoom = 0.1 * TRACK_SCALE * fmax(1 - time, 0) + ZOOM * TRACK_SCALE * fmin(time, 1);
    double x = hull->pose.origin.x, y = hull->pose.origin.y;
    shmvec_point scroll =
        shmvec_rotate((shmvec_point){-x * camera.zoom, -y * camera.zoom}, camera.turn);
    camera.shift = (shmvec_point){WINDOW_WIDTH / 2 + scroll.x, WINDOW_HEIGHT / 4 + scroll.y};

    double ahead = ((PANEL_HEIGHT + WINDOW_HEIGHT) / 2 - WINDOW_HEIGHT / 4) / camera.zoom;
    camera.focus = (shmvec_point){x + ahead * camera.turn.sin, y + ahead * camera.turn.cos};
    camera.sight = SIGHT / camera.zoom;
    return camera;
}

static inline shmvec_point project(const Camera *camera, shmvec_point point) {
    shmvec_point turned = shmvec_rotate(point, camera->turn);
    return (shmvec_point){turned.x * camera->zoom + camera->shift.x,
                          turned.y * camera->zoom + camera->shift.y};
}

static inline shmvec_point project_vec(const Camera *camera, phys_vec point) {
    return project(camera, (shmvec_point){point.x, point.y});
}

/* False for NaN too. */
static inline bool in_range(shmvec_point point) {
    return fabs(point.x) < MAX_PIXEL && fabs(point.y) < MAX_PIXEL;
}

static shmvec_color color_of(const double *channels, double shade) {
    return SHMVEC_RGB((int)(channels[0] + shade), (int)(channels[1] + shade),
                      (int)(channels[2] + shade));
}

/* The ground */

static void add_patch(Scene *scene, const Camera *camera, const shmvec_point corners[4],
                      shmvec_color color, double margin) {
    Patch *patch = &scene->patches[scene->patch_count];
    bool near = false;
    unsigned outside = 15; /* a bit for each side of the view that all corners are beyond */
    for (int i = 0; i < 4; i++) {
        shmvec_point point = project(camera, corners[i]);
        if (!in_range(point)) {
            return;
        }
        near |= point.x >= -margin && point.x <= WINDOW_WIDTH + margin && point.y >= -margin &&
                point.y <= WINDOW_HEIGHT + margin;
        raster_pixel pixel = patch->corners[i] = raster_truncate(point);
        outside &= (unsigned)((pixel.x < 0) | (pixel.x >= WINDOW_WIDTH) << 1 |
                              (pixel.y < PANEL_HEIGHT) << 2 | (pixel.y >= WINDOW_HEIGHT) << 3);
    }
    patch->color = color;
    scene->patch_count += near && !outside;
}

static void add_field(Scene *scene, const Camera *camera, shmvec_color color) {
    if (fmax(fabs(camera->focus.x), fabs(camera->focus.y)) + camera->sight < PLAYFIELD) {
        scene->backdrop = color;
        return;
    }
    const double side = PLAYFIELD;
    scene->backdrop = BLACK;
    add_patch(scene, camera,
              (shmvec_point[]){{side, side}, {side, -side}, {-side, -side}, {-side, side}}, color,
              INFINITY);
}

static void add_grass(Scene *scene, const Camera *camera, shmvec_color color) {
    for (int column = -GRASS_ROWS; column < GRASS_ROWS; column += 2) {
        double left = GRASS_SIDE * column, right = left + GRASS_SIDE;
        if (right < camera->focus.x - camera->sight || left > camera->focus.x + camera->sight) {
            continue;
        }
        for (int row = -GRASS_ROWS; row < GRASS_ROWS; row += 2) {
            double low = GRASS_SIDE * row, high = low + GRASS_SIDE;
            if (high >= camera->focus.y - camera->sight && low <= camera->focus.y + camera->sight) {
                add_patch(scene, camera,
                          (shmvec_point[]){{right, low}, {left, low}, {left, high}, {right, high}},
                          color, PATCH_MARGIN);
            }
        }
    }
}

static void add_road(Scene *scene, const Camera *camera, const Track *track, const double *color) {
    for (int i = 0; i < track->length; i++) {
        if (!track_may_reach(track, i, camera->focus, camera->sight)) {
            continue;
        }
        const Tile *tile = &track->tiles[i];
        shmvec_point corners[4];
        track_strip(track, i, -TRACK_WIDTH, TRACK_WIDTH, corners);
        double shade = tile->touched ? 0 : 0.01 * (i % 3) * 255;
        add_patch(scene, camera, corners, color_of(color, shade), PATCH_MARGIN);
        if (tile->kerbed) {
            track_strip(track, i, tile->kerb_side * TRACK_WIDTH,
                        tile->kerb_side * (TRACK_WIDTH + KERB_WIDTH), corners);
            add_patch(scene, camera, corners, i % 2 == 0 ? WHITE : RED, PATCH_MARGIN);
        }
    }
}

/* The car */

static void add_skids(Scene *scene, const Camera *camera, const Car *car) {
    for (int64_t n = raster_max(car->marks_made - MAX_SKIDS, 0) + 1; n <= car->marks_made; n++) {
        const SkidMark *mark = &car->marks[n % MAX_SKIDS];
        Skid *skid = &scene->skids[scene->skid_count++];
        skid->color = mark->on_road ? BLACK : MUD;
        for (skid->count = 0; skid->count < mark->count; skid->count++) {
            shmvec_point point = project_vec(camera, mark->points[skid->count]);
            if (!in_range(point)) {
                break;
            }
            skid->points[skid->count] = raster_truncate(point);
        }
    }
}

static void add_figure(Scene *scene, const shmvec_point *points, int count, shmvec_color color) {
    Figure figure = {.count = count, .color = color, .bottom = INT32_MAX, .top = INT32_MIN};
    for (int i = 0; i < count; i++) {
        if (!in_range(points[i])) {
            return;
        }
        figure.corners[i] = raster_truncate(points[i]);
        figure.bottom = (int32_t)raster_min(figure.bottom, figure.corners[i].y);
        figure.top = (int32_t)raster_max(figure.top, figure.corners[i].y);
    }
    scene->figures[scene->figure_count++] = figure;
}

static void add_part(Scene *scene, const Camera *camera, const phys_body *body,
                     phys_outline outline, shmvec_color color) {
    shmvec_point points[MAX_FIGURE_CORNERS];
    for (int i = 0; i < outline.count; i++) {
        points[i] = project_vec(camera, phys_to_world(body->pose, outline.vertices[i]));
    }
    add_figure(scene, points, outline.count, color);
}

/* A grey stretch of the tyre, 1.2 radians long, shows the wheel rolling while it is on top. */
static void add_tread(Scene *scene, const Camera *camera, const phys_body *body, double phase) {
    double ends[2];
    bool seen = false;
    for (int i = 0; i < 2; i++) {
        double angle = i == 0 ? phase : phase + 1.2;
        bool below = sin(angle) > 0;
        ends[i] = WHEEL_RADIUS * (below ? car_sign(cos(angle)) : cos(angle)) * CAR_UNIT;
        seen |= !below;
    }
    if (seen) {
        const double side = WHEEL_HALF_WIDTH * CAR_UNIT;
        const phys_vec corners[] = {phys_vec_of(-side, ends[0]), phys_vec_of(side, ends[0]),
                                    phys_vec_of(side, ends[1]), phys_vec_of(-side, ends[1])};
        add_part(scene, camera, body, (phys_outline){corners, 4}, TREAD_GREY);
    }
}

static void add_car(Scene *scene, const Camera *camera, const Car *car, const CarModel *model) {
    for (int i = 0; i < WHEELS; i++) {
        add_part(scene, camera, &car->bodies[1 + i], phys_outline_of(&model->wheel), BLACK);
        add_tread(scene, camera, &car->bodies[1 + i], car->wheels[i].phase);
    }
    for (int i = 0; i < HULL_PIECES; i++) {
        add_part(scene, camera, &car->bodies[HULL], phys_outline_of(&model->hull[i]), HULL_RED);
    }
}

/* The instruments. Gymnasium draws them after flipping the window, so their y points down. */

#define GRID_X (WINDOW_WIDTH / 40.0)
#define GRID_Y (WINDOW_HEIGHT / 40.0)

static void add_box(Scene *scene, double x0, double y0, double x1, double y1, shmvec_color color) {
    if (in_range((shmvec_point){x0, y0}) && in_range((shmvec_point){x1, y1})) {
        scene->boxes[scene->box_count++] = (Box){(int32_t)fmin(x0, x1), (int32_t)fmax(x0, x1),
                                                 WINDOW_HEIGHT - 1 - (int32_t)fmax(y0, y1),
                                                 WINDOW_HEIGHT - 1 - (int32_t)fmin(y0, y1), color};
    }
}

static void add_upright_gauge(Scene *scene, int place, double gain, double value,
                              shmvec_color color) {
    if (fabs(value) > 1e-4) {
        add_box(scene, place * GRID_X, WINDOW_HEIGHT - (GRID_Y + GRID_Y * (gain * value)),
                (place + 1) * GRID_X, WINDOW_HEIGHT - GRID_Y, color);
    }
}

static void add_level_gauge(Scene *scene, int place, double gain, double value,
                            shmvec_color color) {
    if (fabs(value) > 1e-4) {
        add_box(scene, place * GRID_X, WINDOW_HEIGHT - 4 * GRID_Y, (place + gain * value) * GRID_X,
                WINDOW_HEIGHT - 2 * GRID_Y, color);
    }
}

static void add_panel(Scene *scene, const Car *car, const CarModel *model) {
    const phys_body *hull = &car->bodies[HULL];
    double vx = hull->velocity.x, vy = hull->velocity.y;
    add_box(scene, 0, WINDOW_HEIGHT - PANEL_HEIGHT, WINDOW_WIDTH, WINDOW_HEIGHT, BLACK);
    add_upright_gauge(scene, 5, 0.02, sqrt(vx * vx + vy * vy), WHITE);
    for (int i = 0; i < WHEELS; i++) {
        add_upright_gauge(scene, 7 + i, 0.01, car->wheels[i].omega, i < 2 ? BLUE : VIOLET);
    }
    add_level_gauge(scene, 20, -10.0, phys_joint_angle(&model->rig.hinges[0], car->bodies), GREEN);
    add_level_gauge(scene, 30, -0.8, hull->spin, RED);
}

static int glyph_of(char character) {
    return character == '\0' ? GLYPHS : character >= '0' && character <= '9' ? character - '0' : 10;
}

static void add_score(Scene *scene, const Font *font, double score) {
    enum { CENTER_X = 60, CENTER_Y = 750 };
    char text[MAX_LETTERS + 1];
    snprintf(text, sizeof text, "%04.0f", score);
    int32_t pen = 0;
    for (const char *at = text; *at; at++) {
        int glyph = glyph_of(*at);
        scene->letters[scene->letter_count++] =
            (Letter){font->glyphs + glyph * GLYPH_WIDTH * GLYPH_HEIGHT, pen / 64};
        pen += font->advances[glyph * (GLYPHS + 1) + glyph_of(at[1])];
    }
    int32_t width = pen / 64, left = CENTER_X - width / 2, top = CENTER_Y - font->height / 2;
    for (int i = 0; i < scene->letter_count; i++) {
        scene->letters[i].left += left;
    }
    add_box(scene, left, top, left + width - 1, top + font->height - 1, BLACK);
}

void view_compose(const View *view, Scene *scene) {
    const Camera camera = aim(&view->car->bodies[HULL], view->time);
    scene->patch_count = scene->skid_count = scene->figure_count = 0;
    scene->box_count = scene->letter_count = 0;
    add_field(scene, &camera, color_of(view->palette.field, 0));
    add_grass(scene, &camera, color_of(view->palette.grass, 0));
    add_road(scene, &camera, view->track, view->palette.road);
    if (view->shows_skids) {
        add_skids(scene, &camera, view->car);
    }
    add_car(scene, &camera, view->car, view->model);
    add_panel(scene, view->car, view->model);
    add_score(scene, &view->font, view->score);
}
