/* The few fields of TORCS 1.3.7 (x86-64) that the robot needs, by their byte offsets.
 *
 * No TORCS header is used, so layout.c checks these offsets against the running binary. */
#pragma once

#include <stdbool.h>

/* A member of a union, placed `offset` bytes from its start. */
#define AT(offset, member) struct { char before_##offset[offset]; member; }

enum { MODULE_RECORDS = 10 };
enum { RIGHT_TURN = 1, LEFT_TURN = 2, STRAIGHT = 3 };

typedef struct { float x, y, z; } Vector;

/* A stretch of road, straight or of one radius. The pieces of a track form a ring. */
typedef union Piece {
    AT(12, int type);
    AT(24, float length);
    AT(28, float width);
    AT(48, float right_radius);
    AT(52, float left_radius);
    AT(56, float arc);
    AT(232, union Piece *next);
    AT(240, union Piece *previous);
} Piece;

typedef union {
    AT(48, int pieces);
    AT(56, float length);
    AT(60, float width);
    AT(144, Piece *ring);
} Track;

/* Where a car is, relative to the road. */
typedef union {
    Piece *piece;
    AT(12, float to_start); /* in radians on a turn */
    AT(16, float to_right);
    AT(20, float to_middle);
    AT(24, float to_left);
} Place;

typedef struct { float spin; char rest[84]; } Wheel;
typedef struct { float steer, throttle, brake, clutch; int gear; } Controls;

typedef union {
    AT(160, Vector size);
    AT(328, Vector position);
    AT(340, float roll);
    AT(344, float pitch);
    AT(348, float yaw);
    AT(352, Vector velocity);
    AT(424, Vector world_velocity);
    AT(544, Place place);
    AT(704, double lap_time);
    AT(712, double last_lap_time);
    AT(748, int rank);
    AT(788, float from_start);
    AT(920, Wheel wheels[4]);
    AT(1344, int gear);
    AT(1348, float fuel);
    AT(1352, float engine_speed);
    AT(1496, int damage);
    AT(1536, Controls controls);
} Car;

typedef union {
    int car_count;
    AT(40, double time);
    AT(56, Car **cars);
} Situation;

typedef struct {
    void (*new_track)(int index, Track *, void *car_parameters, void **setup, Situation *);
    void (*new_race)(int index, Car *, Situation *);
    void (*end_race)(int index, Car *, Situation *);
    void (*drive)(int index, Car *, Situation *);
    int (*pit_stop)(int index, Car *, Situation *);
    void (*shut_down)(int index);
    int index;
} Callbacks;

typedef struct {
    char *name, *description;
    int (*init)(int index, Callbacks *);
    unsigned framework;
    int index, rest[2];
} Record;

/* From TORCS's librobottools, under their C++ names. */
float road_heading(Place *) __asm__("_Z19RtTrackSideTgAngleLP10tTrkLocPos");
float road_height(Place *) __asm__("_Z14RtTrackHeightLP10tTrkLocPos");

/* Names the first part of a car on the grid that contradicts this layout, or gives NULL. */
const char *layout_fault(const Track *, const Car *, const Situation *);
