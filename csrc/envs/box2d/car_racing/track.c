/* Track generation. A point steers from checkpoint to checkpoint around the origin for five laps,
 * and the last full lap becomes the track, if its ends meet. Everything is float64, and the order
 * of the operations is Gymnasium's. */
#include "track.h"

#define PI 3.141592653589793
#define TRACK_RADIUS (900 / TRACK_SCALE)
#define TURN_RATE 0.31 /* the most radians per step */

enum { CHECKPOINTS = 12, LAPS = 5, MAX_STEPS = 2500, KERB_RUN = 4 };

typedef struct Checkpoint {
    double bearing, x, y; /* a bearing is an angle about the origin */
} Checkpoint;

typedef struct Waypoint {
    double bearing, heading, x, y;
} Waypoint;

/* The waypoints between the last two passes of the starting line. */
typedef struct Lap {
    const Waypoint *points;
    int length;
} Lap;

static void place_checkpoints(Checkpoint *checkpoints, shmvec_rng *rng) {
    for (int i = 0; i < CHECKPOINTS; i++) {
        double noise = shmvec_uniform(rng, 0, 2 * PI / CHECKPOINTS);
        double radius = shmvec_uniform(rng, TRACK_RADIUS / 3, TRACK_RADIUS);
        if (i == 0 || i == CHECKPOINTS - 1) { /* the starting straight is always the same */
            noise = 0;
            radius = 1.5 * TRACK_RADIUS;
        }
        double bearing = 2 * PI * i / CHECKPOINTS + noise;
        checkpoints[i] = (Checkpoint){bearing, radius * cos(bearing), radius * sin(bearing)};
    }
}

static double steer(double heading, double offset) {
    double pull = offset * TRACK_SCALE, turn = fmin(TURN_RATE, fabs(0.001 * pull));
    return pull > 0.3 ? heading - turn : pull < -0.3 ? heading + turn : heading;
}

/* The lap's length is negative if the drive did not pass the starting line twice. */
static Lap drive(const Checkpoint *checkpoints, Waypoint *path) {
    const double starting_line = -PI / CHECKPOINTS;
    double x = 1.5 * TRACK_RADIUS, y = 0, heading = 0, last_bearing = 0;
    int target = 0, laps = 0, passes[2] = {-1, -1};
    bool below_axis = false;

    for (int step = 0; step < MAX_STEPS && laps < LAPS; step++) {
        double bearing = atan2(y, x);
        if (below_axis && bearing > 0) {
            laps++;
            below_axis = false;
        } else if (bearing < 0) {
            below_axis = true;
            bearing += 2 * PI;
        }
        while (bearing > checkpoints[target].bearing) {
            target = (target + 1) % CHECKPOINTS;
            bearing -= target == 0 ? 2 * PI : 0;
        }
        if (bearing > starting_line && last_bearing <= starting_line) {
            passes[0] = passes[1];
            passes[1] = step;
        }
        last_bearing = bearing;

        shmvec_turn right = {cos(heading), sin(heading)};
        double offset =
            right.cos * (checkpoints[target].x - x) + right.sin * (checkpoints[target].y - y);
        while (heading - bearing > 1.5 * PI) {
            heading -= 2 * PI;
        }
        while (heading - bearing < -1.5 * PI) {
            heading += 2 * PI;
        }
        double next_heading = steer(heading, offset);
        x -= right.sin * TRACK_STEP;
        y += right.cos * TRACK_STEP;
        path[step] = (Waypoint){bearing, heading * 0.5 + next_heading * 0.5, x, y};
        heading = next_heading;
    }
    return passes[0] < 0 ? (Lap){path, -1} : (Lap){path + passes[0], passes[1] - 1 - passes[0]};
}

static bool ends_meet(Lap lap) {
    const Waypoint *first = lap.points, *last = lap.points + lap.length - 1;
    double dx = cos(first->heading) * (first->x - last->x);
    double dy = sin(first->heading) * (first->y - last->y);
    return sqrt(dx * dx + dy * dy) <= TRACK_STEP;
}

static int before(Lap lap, int index, int steps) {
    return (index - steps + lap.length) % lap.length;
}

static double turn_at(Lap lap, int index) {
    return lap.points[index].heading - lap.points[before(lap, index, 1)].heading;
}

/* A kerb lines the outside of every run of sharp turns in one direction. */
static void lay_kerbs(Track *track, Lap lap) {
    for (int i = 0; i < lap.length; i++) {
        int sharp_turns = 0;
        for (int back = 0; back < KERB_RUN; back++) {
            double turn = turn_at(lap, before(lap, i, back));
            sharp_turns += (turn > TURN_RATE * 0.2) - (turn < -TURN_RATE * 0.2);
        }
        double turn = turn_at(lap, i);
        track->tiles[i] = (Tile){.kerbed = sharp_turns == KERB_RUN || sharp_turns == -KERB_RUN,
                                 .kerb_side = (int8_t)((turn < 0) - (turn > 0))};
    }
    /* In place and in this order: a kerb that wraps around the start is extended twice. */
    for (int i = 0; i < lap.length; i++) {
        for (int back = 1; back < KERB_RUN; back++) {
            track->tiles[before(lap, i, back)].kerbed |= track->tiles[i].kerbed;
        }
    }
}

bool track_generate(Track *track, shmvec_rng *rng) {
    Waypoint path[MAX_STEPS];
    Lap lap;
    do {
        Checkpoint checkpoints[CHECKPOINTS];
        place_checkpoints(checkpoints, rng);
        lap = drive(checkpoints, path);
    } while (lap.length < 0 || (lap.length > 0 && !ends_meet(lap)));

    track->length = lap.length;
    if (lap.length < KERB_RUN || lap.length > MAX_TILES) {
        return false;
    }
    for (int i = 0; i < lap.length; i++) {
        const Waypoint *point = &lap.points[i];
        track->stations[i] = (Station){point->bearing,
                                       point->heading,
                                       point->x,
                                       point->y,
                                       {cos(point->heading), sin(point->heading)}};
    }
    lay_kerbs(track, lap);
    return true;
}
