/* The server's side of the SCR protocol. */
#include "link.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in receive(const Link *link, char text[DATAGRAM_BYTES]) {
    struct sockaddr_in sender = {0};
    socklen_t size = sizeof sender;
    ssize_t bytes =
        recvfrom(link->socket, text, DATAGRAM_BYTES - 1, 0, (struct sockaddr *)&sender, &size);
    text[bytes > 0 ? bytes : 0] = '\0';
    return sender;
}

static bool is_handshake(const char *text) { return strncmp(text, "SCR", 3) == 0; }

/* Whether the client has closed its socket. It is on this machine, so its port is then free. */
static bool client_is_gone(const Link *link) {
    int probe = socket(AF_INET, SOCK_DGRAM, 0);
    bool gone = bind(probe, (const struct sockaddr *)&link->client, sizeof link->client) == 0;
    close(probe);
    return gone;
}

/* Reads the first `count` numbers of a group, and tells whether all are there and finite. */
static bool read_group(const char *text, const char *opening, float *values, int count) {
    char *cursor = strstr(text, opening);
    if (!cursor) return false;
    cursor += strlen(opening);
    for (int i = 0; i < count; i++) {
        const char *start = cursor;
        values[i] = strtof(start, &cursor);
        if (cursor == start || !isfinite(values[i])) return false;
    }
    return true;
}

static float number(const char *text, const char *opening, float missing, float low, float high) {
    float value;
    return read_group(text, opening, &value, 1) ? fminf(fmaxf(value, low), high) : missing;
}

void await_client(Link *link, float ray_degrees[RAYS]) {
    char text[DATAGRAM_BYTES];
    do link->client = receive(link, text);
    while (!is_handshake(text));
    if (!read_group(text, "(init ", ray_degrees, RAYS))
        for (int i = 0; i < RAYS; i++) ray_degrees[i] = 10 * i - 90;
    tell(link, "***identified***");
}

Action await_action(Link *link) {
    char text[DATAGRAM_BYTES];
    for (;;) {
        struct sockaddr_in sender = receive(link, text);
        bool from_client = sender.sin_port == link->client.sin_port &&
                           sender.sin_addr.s_addr == link->client.sin_addr.s_addr;
        /* A surplus handshake is no action, or the client would stay one tick behind. */
        if (from_client && !is_handshake(text)) break;
        /* A newcomer gets a fresh race if this one was abandoned, and otherwise no answer. */
        if (!from_client && is_handshake(text) && client_is_gone(link))
            return (Action){.restart = true};
    }
    return (Action){
        .controls.steer = number(text, "(steer ", 0, -1, 1),
        .controls.throttle = number(text, "(accel ", 0, 0, 1),
        .controls.brake = number(text, "(brake ", 0, 0, 1),
        .controls.clutch = number(text, "(clutch ", 0, 0, 1),
        .controls.gear = number(text, "(gear ", 1, -1, 6),
        .focus_degrees = number(text, "(focus ", 0, -360, 360),
        .restart = number(text, "(meta ", 0, -2, 2) == 1,
    };
}

void tell(const Link *link, const char *message) {
    if (link->client.sin_port)
        sendto(link->socket, message, strlen(message) + 1, 0,
               (const struct sockaddr *)&link->client, sizeof link->client);
}
