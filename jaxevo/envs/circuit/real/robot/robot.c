/* A TORCS robot module that serves each of its cars over SCR, in lockstep with the client.
 *
 * It is compiled with MODULE defined as its name. Under the name of one of TORCS's own modules it
 * stands in for that module, which goes on driving while the client only watches.
 *
 * The launcher (process.py) sets:
 *   JAXEVO_SOCKET_<module>_<index>  the descriptor of that car's bound socket
 *   JAXEVO_DRIVER_<module>          the module to stand in for, if any
 *   JAXEVO_STOCK_SETUP              if that module's cars must do without their own setups
 *   JAXEVO_NOISE                    the seed of the first race's sensor noise, if there is to be any
 *   JAXEVO_SHOW_OTHERS              if states are to say where the other cars are
 *   JAXEVO_FORK                     if restarts may fork, which a window rules out */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link.h"

#define QUOTE(word) #word
#define NAME_OF(macro) QUOTE(macro)
#define NAME NAME_OF(MODULE)

enum { WRONG_LAYOUT = 70, RESTART_WANTED = 71 }; /* exit statuses, which process.py knows too */
enum { SEATS = MODULE_RECORDS + 1 };             /* modules count their cars from 0 or from 1 */

typedef struct {
    Link link;
    Sensors sensors;
    Car *car;
    double lap_time_told, time_told;
    bool out;
    int (*init_driver)(int index, Callbacks *);
    Callbacks driver; /* all NULL if the client drives */
} Seat;

static Seat seats[SEATS];
static Track *track;
static Situation *race;
static long restarts;

/* Keeps this process on the grid for good, and lets one copy of it after another race from there.
 * A restart then takes a millisecond, repeats exactly, and leaks no memory. Returns in a copy. */
static void fork_races(void) {
    for (;; restarts++) {
        int status = -1;
        pid_t copy = fork();
        if (copy == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return;
        }
        if (copy < 0 || waitpid(copy, &status, 0) < 0) _exit(EXIT_FAILURE);
        if (WIFSIGNALED(status)) _exit(128 + WTERMSIG(status));
        if (WEXITSTATUS(status) != RESTART_WANTED) _exit(WEXITSTATUS(status));
    }
}

static void begin_race(Seat *seat, Car *car, Situation *situation) {
    const char *fault = layout_fault(track, car, situation);
    if (fault) {
        fprintf(stderr, "the %s is not where the robot expects it\n", fault);
        _exit(WRONG_LAYOUT);
    }
    if (getenv("JAXEVO_FORK")) {
        unsetenv("JAXEVO_FORK");
        fork_races();
    }
    race = situation;
    seat->car = car;
    seat->sensors = (Sensors){
        .focus_degrees = INFINITY,
        .focus_ready_time = -INFINITY,
        .last_from_start = car->from_start,
        .noisy = getenv("JAXEVO_NOISE") != NULL,
    };
    if (seat->sensors.noisy) srand48(atol(getenv("JAXEVO_NOISE")) + restarts);
    for (int i = 0, shown = 0; getenv("JAXEVO_SHOW_OTHERS") && i < race->car_count; i++)
        if (race->cars[i] != car && shown < MOST_SHOWN) seat->sensors.shown[shown++] = race->cars[i];
    await_client(&seat->link, seat->sensors.ray_degrees);
}

static void tell_state(Seat *seat) {
    char message[DATAGRAM_BYTES];
    write_state(message, &seat->sensors, seat->car, track, race);
    tell(&seat->link, message);
    seat->lap_time_told = seat->car->lap_time;
    seat->time_told = race->time;
}

/* Whether TORCS is about to take the car off the track: wrecked, dry, or by the next tick too slow. */
static bool is_doomed(const Car *car) {
    return car->damage > 10000 || car->fuel <= 0 || car->lap_time + 0.02 > 84.5 + track->length / 10;
}

/* TORCS stops asking about such a car while the others race on, so its client must be told. */
static void dismiss_cars_that_are_out(void) {
    for (Seat *seat = seats; seat < seats + SEATS; seat++) {
        if (!seat->car || seat->driver.drive || seat->out) continue;
        double silence = race->time - seat->time_told;
        seat->out = silence == 0 ? is_doomed(seat->car) : silence > 1;
        if (seat->out) tell(&seat->link, "***shutdown***");
    }
}

static void drive(int index, Car *car, Situation *situation) {
    Seat *seat = &seats[index];
    if (seat->out) return;
    if (!seat->car) begin_race(seat, car, situation);
    tell_state(seat);
    Action action = await_action(&seat->link);
    if (action.restart) {
        for (int i = 0; i < SEATS; i++) tell(&seats[i].link, "***restart***");
        _exit(RESTART_WANTED);
    }
    seat->sensors.focus_degrees = action.focus_degrees;
    if (seat->driver.drive) seat->driver.drive(index, car, situation);
    else car->controls = action.controls;
    dismiss_cars_that_are_out();
}

static void new_track(int index, Track *new, void *parameters, void **setup, Situation *situation) {
    Callbacks *driver = &seats[index].driver;
    track = new;
    if (driver->new_track) driver->new_track(index, new, parameters, setup, situation);
    if (!driver->new_track || getenv("JAXEVO_STOCK_SETUP")) *setup = NULL;
}

static void shut_down(int index) {
    Seat *seat = &seats[index];
    /* The race may end between the last lap's end and the next tick, which would lose its time. */
    if (seat->car && !seat->out && seat->car->lap_time < seat->lap_time_told) tell_state(seat);
    if (!seat->out) tell(&seat->link, "***shutdown***");
    seat->car = NULL;
    seat->out = false;
    if (seat->driver.shut_down) seat->driver.shut_down(index);
}

static void do_nothing(int index, Car *car, Situation *situation) {}
static int leave_pit_at_once(int index, Car *car, Situation *situation) { return 0; }

static int init(int index, Callbacks *callbacks) {
    Seat *seat = &seats[index];
    char variable[100];
    snprintf(variable, sizeof variable, "JAXEVO_SOCKET_" NAME "_%d", index);
    if (!getenv(variable)) return -1;
    seat->link = (Link){.socket = atoi(getenv(variable))};
    if (seat->init_driver) {
        seat->init_driver(index, callbacks);
        seat->driver = *callbacks;
    } else {
        callbacks->new_race = callbacks->end_race = do_nothing;
        callbacks->pit_stop = leave_pit_at_once;
        callbacks->index = index;
    }
    callbacks->new_track = new_track;
    callbacks->drive = drive;
    callbacks->shut_down = shut_down;
    return 0;
}

static int stand_in(const char *file, Record *records) {
    void *module = dlopen(file, RTLD_LAZY);
    int (*describe)(Record *) = module ? dlsym(module, NAME) : NULL;
    if (!describe || describe(records)) return -1;
    for (Record *record = records; record < records + MODULE_RECORDS; record++) {
        if (!record->name || record->index < 0 || record->index >= SEATS) continue;
        seats[record->index].init_driver = record->init;
        record->init = init;
    }
    return 0;
}

__attribute__((visibility("default"))) int MODULE(Record *records) {
    const char *driver = getenv("JAXEVO_DRIVER_" NAME);
    if (driver) return stand_in(driver, records);
    for (int i = 0; i < MODULE_RECORDS; i++)
        records[i] = (Record){strdup(NAME), strdup("SCR server"), init, .index = i};
    return 0;
}
