/* Checks layout.h against the running TORCS, by facts that hold for every car on the grid.
 * Plain numbers come first, so that a wrong layout is found before a pointer is followed. */
#include "layout.h"

#include <math.h>
#include <stddef.h>

static bool within(double value, double low, double high) { return value >= low && value <= high; }

/* Whether the pieces form a ring as long as the track, which holds `wanted`. */
static bool ring_holds(const Track *track, const Piece *wanted) {
    const Piece *piece = track->ring;
    double length = 0;
    bool found = false;
    for (int i = 0; i < track->pieces; i++, piece = piece->next) {
        if (!piece || !within(piece->type, RIGHT_TURN, STRAIGHT)) return false;
        length += piece->length;
        found |= piece == wanted;
    }
    return found && piece == track->ring && fabs(length - track->length) < 1;
}

static bool takes_part(const Situation *situation, const Car *car) {
    for (int i = 0; i < situation->car_count; i++)
        if (situation->cars[i] == car) return true;
    return false;
}

const char *layout_fault(const Track *track, const Car *car, const Situation *situation) {
    const Place *place = &car->place;
    if (!within(track->length, 10, 1e6) || !within(track->width, 1, 1e3)) return "track's size";
    if (!within(car->size.x, 1, 10) || !within(car->size.y, 1, 4)) return "car's size";
    if (!within(place->to_left + place->to_right - track->width, -0.1, 0.1)) return "car's place";
    if (!within(situation->time, -2, 0) || !within(car->lap_time, -2, 0)) return "clock";
    if (!within(car->rank, 1, situation->car_count)) return "car's rank";
    if (!within(car->fuel, 0.1, 1e3) || !within(car->engine_speed, 10, 3e3)) return "car's engine";
    if (!ring_holds(track, place->piece)) return "road";
    if (!takes_part(situation, car)) return "list of cars";
    return NULL;
}
