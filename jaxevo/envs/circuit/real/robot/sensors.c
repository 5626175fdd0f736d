/* SCR's sensors, worked out from TORCS's state and written as a state message. */
#include "sensors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SECTORS = 36, FOCUS_RAYS = 5, RANGE_M = 200 };
static const double DEGREE = M_PI / 180, KMH = 3.6, FOCUS_PAUSE_S = 1;

/* A ray on its way along the road, piece by piece, in the road's own coordinates. */
typedef struct {
    double to_right;         /* how far it is from the right edge */
    double along, leftwards; /* its direction, as a unit vector with `along` not negative */
    double travelled;
} Ray;

/* Takes the ray down `length` of a straight, or to the edge. Tells whether it met the edge. */
static bool cross_straight(Ray *ray, const Piece *piece, double length) {
    double room = ray->leftwards > 0 ? piece->width - ray->to_right : ray->to_right;
    double to_edge = room / fabs(ray->leftwards), to_end = length / ray->along;
    ray->travelled += fmin(to_edge, to_end);
    ray->to_right += to_end * ray->leftwards;
    return !(to_end < to_edge);
}

/* The same through `arc` radians of a turn. Distances count from where the ray's line is nearest
 * to the turn's centre, which it misses by `miss`. */
static bool cross_turn(Ray *ray, const Piece *piece, double arc) {
    double outwards = piece->type == RIGHT_TURN ? 1 : -1;
    double inner = fmin(piece->left_radius, piece->right_radius), outer = inner + piece->width;
    double radius = piece->right_radius + outwards * ray->to_right;
    double away = outwards * ray->leftwards, miss = radius * ray->along;
    double edge = away < 0 && miss < inner ? -sqrt(inner * inner - miss * miss)
                                           : sqrt(fmax(outer * outer - miss * miss, 0));
    double along_end = ray->along * cos(arc) - away * sin(arc);
    double away_end = away * cos(arc) + ray->along * sin(arc);
    double end = along_end > 0 && arc < M_PI ? miss * away_end / along_end : INFINITY;
    ray->travelled += fmin(edge, end) - radius * away;
    ray->to_right = outwards * (miss / along_end - piece->right_radius);
    ray->along = along_end, ray->leftwards = outwards * away_end;
    return !(end < edge);
}

static double extent(const Piece *piece) {
    return piece->type == STRAIGHT ? piece->length : piece->arc;
}

/* The distance to the road's edge. The ray follows the road, so bridges do not block it. */
static float range(Car *car, float degrees) {
    double angle = car->yaw - degrees * DEGREE - road_heading(&car->place);
    bool forwards = cos(angle) >= 0;
    Ray ray = {car->place.to_right, fabs(cos(angle)), sin(angle), 0};
    const Piece *piece = car->place.piece;
    double behind = forwards ? car->place.to_start : extent(piece) - car->place.to_start;
    for (; ray.travelled < RANGE_M; piece = forwards ? piece->next : piece->previous, behind = 0) {
        double rest = extent(piece) - behind;
        if ((piece->type == STRAIGHT ? cross_straight : cross_turn)(&ray, piece, rest)) break;
    }
    return fmin(ray.travelled, RANGE_M);
}

/* The nearest car in each sector of 10 degrees, clockwise from straight behind. */
static void find_opponents(float sectors[SECTORS], const Car *car, const Situation *situation) {
    for (int i = 0; i < SECTORS; i++) sectors[i] = RANGE_M;
    for (int i = 0; i < situation->car_count; i++) {
        const Car *other = situation->cars[i];
        double x = other->position.x - car->position.x, y = other->position.y - car->position.y;
        double bearing = remainder(car->yaw - atan2(y, x), 2 * M_PI);
        if (other == car || isnan(bearing)) continue;
        int sector = (int)((bearing + M_PI) / (10 * DEGREE)) % SECTORS;
        sectors[sector] = fmin(sectors[sector], hypot(x, y));
    }
}

/* The championship's noise. It is rounded to 1 cm, which keeps a message within 1,000 bytes. */
static void add_noise(float *values, int count, double deviation) {
    for (int i = 0; i < count; i++) {
        double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
        if (values[i] >= 0) values[i] = round(100 * values[i] * (1 + deviation * normal)) / 100;
    }
}

static float angle_to_road(Car *car) {
    return remainder(road_heading(&car->place) - car->yaw, 2 * M_PI);
}

static float track_position(const Car *car) {
    return 2 * car->place.to_middle / car->place.piece->width;
}

/* Appends `(name v1 v2 ...)`, and returns the new end of the text. */
static char *put(char *end, const char *name, const float *values, int count) {
    end = stpcpy(stpcpy(end, "("), name);
    for (int i = 0; i < count; i++) {
        /* Half of all values are these two, and sprintf is slow. */
        if (values[i] == RANGE_M) end = stpcpy(end, " 200");
        else if (values[i] == -1) end = stpcpy(end, " -1");
        else end += sprintf(end, " %g", values[i]);
    }
    return stpcpy(end, ")");
}

static char *put_one(char *end, const char *name, float value) { return put(end, name, &value, 1); }

static char *put_others(char *end, Car *const *shown) {
    float values[4 * MOST_SHOWN], *next = values;
    for (int i = 0; i < MOST_SHOWN && shown[i]; i++) {
        *next++ = shown[i]->from_start;
        *next++ = track_position(shown[i]);
        *next++ = angle_to_road(shown[i]);
        *next++ = shown[i]->velocity.x * KMH;
    }
    return put(end, "others", values, next - values);
}

void write_state(char message[DATAGRAM_BYTES], Sensors *sensors, Car *car, const Track *track,
                 const Situation *situation) {
    float across = track_position(car);
    bool on_road = fabsf(across) <= 1;
    bool focused = on_road && fabsf(sensors->focus_degrees) <= 90 &&
                   situation->time >= sensors->focus_ready_time;
    if (focused) sensors->focus_ready_time = situation->time + FOCUS_PAUSE_S;
    sensors->raced += remainderf(car->from_start - sensors->last_from_start, track->length);
    sensors->last_from_start = car->from_start;

    float rays[RAYS], focus[FOCUS_RAYS], sectors[SECTORS], spins[4];
    for (int i = 0; i < RAYS; i++) rays[i] = on_road ? range(car, sensors->ray_degrees[i]) : -1;
    for (int i = 0; i < FOCUS_RAYS; i++)
        focus[i] = focused ? range(car, sensors->focus_degrees + i - FOCUS_RAYS / 2) : -1;
    for (int i = 0; i < 4; i++) spins[i] = car->wheels[i].spin;
    find_opponents(sectors, car, situation);
    if (sensors->noisy) {
        add_noise(rays, RAYS, 0.1);
        add_noise(sectors, SECTORS, 0.02);
        add_noise(focus, FOCUS_RAYS, 0.01);
    }

    char *end = message;
    end = put_one(end, "angle", angle_to_road(car));
    end = put_one(end, "curLapTime", car->lap_time);
    end = put_one(end, "damage", car->damage);
    end = put_one(end, "distFromStart", car->from_start);
    end = put_one(end, "distRaced", sensors->raced);
    end = put_one(end, "fuel", car->fuel);
    end = put_one(end, "gear", car->gear);
    end = put_one(end, "lastLapTime", car->last_lap_time);
    end = put(end, "opponents", sectors, SECTORS);
    end = put_one(end, "racePos", car->rank);
    end = put_one(end, "rpm", car->engine_speed * 10);
    end = put_one(end, "speedX", car->velocity.x * KMH);
    end = put_one(end, "speedY", car->velocity.y * KMH);
    end = put_one(end, "speedZ", car->velocity.z * KMH);
    end = put(end, "track", rays, RAYS);
    end = put_one(end, "trackPos", across);
    end = put(end, "wheelSpinVel", spins, 4);
    end = put_one(end, "z", car->position.z - road_height(&car->place));
    end = put(end, "focus", focus, FOCUS_RAYS);
    end = put_one(end, "x", car->position.x);
    end = put_one(end, "y", car->position.y);
    end = put_one(end, "roll", car->roll);
    end = put_one(end, "pitch", car->pitch);
    end = put_one(end, "yaw", car->yaw);
    end = put_one(end, "speedGlobalX", car->world_velocity.x);
    end = put_one(end, "speedGlobalY", car->world_velocity.y);
    if (sensors->shown[0]) put_others(end, sensors->shown);
}
