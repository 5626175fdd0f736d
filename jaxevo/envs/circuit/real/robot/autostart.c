/* Preloaded into a TORCS with a window, to take it past its menus and into the race.
 *
 * TORCS can start a race from its command line only without a window. So this notes what the
 * buttons on the way would call, as TORCS makes them, and calls it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define MAKE_BUTTON "_Z20GfuiMenuButtonCreatePvPKcS1_S_PFvS_E"

typedef void Push(void *data);
typedef int MakeButton(void *menu, const char *text, const char *tip, void *data, Push *);

EXPORT MakeButton make_button __asm__(MAKE_BUTTON);
EXPORT int show_splash_screen(void) __asm__("_Z12SplashScreenv");
int show_main_menu(void) __asm__("_Z16TorcsMainMenuRunv");
void glutTimerFunc(unsigned delay_ms, void (*)(int), int argument);

static struct {
    const char *text;
    Push *push;
    void *data;
} route[] = {{"Race"}, {"jaxevo"}, {"New Race"}};
static const int STEPS = sizeof route / sizeof *route;

int make_button(void *menu, const char *text, const char *tip, void *data, Push *push) {
    for (int i = 0; i < STEPS; i++)
        if (strcmp(text, route[i].text) == 0) route[i].push = push, route[i].data = data;
    return ((MakeButton *)dlsym(RTLD_NEXT, MAKE_BUTTON))(menu, text, tip, data, push);
}

static void take_step(int step) {
    if (step == STEPS || !route[step].push) return;
    route[step].push(route[step].data);
    glutTimerFunc(0, take_step, step + 1);
}

int show_splash_screen(void) {
    glutTimerFunc(0, take_step, 0);
    return show_main_menu();
}
