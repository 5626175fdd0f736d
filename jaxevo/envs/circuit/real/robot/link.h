#pragma once

#include <netinet/in.h>

#include "sensors.h"

/* One car's conversation with its client, over a UDP socket that the launcher has bound. */
typedef struct {
    int socket;
    struct sockaddr_in client; /* its port is 0 until the handshake */
} Link;

typedef struct {
    Controls controls;
    float focus_degrees;
    bool restart;
} Action;

/* Waits for a handshake, and answers it. */
void await_client(Link *, float ray_degrees[RAYS]);

/* Waits for the client's next action, however long that takes. */
Action await_action(Link *);

/* Sends a NUL-ended message to the client, if there is one. */
void tell(const Link *, const char *message);
