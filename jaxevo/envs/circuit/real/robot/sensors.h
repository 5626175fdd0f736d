#pragma once

#include "layout.h"

enum { RAYS = 19, MOST_SHOWN = 7, DATAGRAM_BYTES = 1500 };

/* What one car's sensors are set to, and what they remember between ticks. */
typedef struct {
    float ray_degrees[RAYS]; /* negative looks left */
    float focus_degrees;     /* outside -90 to 90, no focus is wanted */
    double focus_ready_time;
    float raced, last_from_start;
    bool noisy;              /* draws from drand48 */
    Car *shown[MOST_SHOWN];  /* other cars that a replay needs, up to the first NULL */
} Sensors;

/* Writes one tick's state message. */
void write_state(char message[DATAGRAM_BYTES], Sensors *, Car *, const Track *, const Situation *);
