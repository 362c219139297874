// The launcher's end of the channel that report/protocol.h describes.
#pragma once

#include "report/protocol.h"

typedef struct {
    int socket;
    pid_t sender;
    Bytes received;
} Connection;

typedef Tally MessageHandler(void *context, pid_t sender, const Message *message);

typedef struct {
    int segment, socket;
    Counters *counters;
    LIST(Connection) connections;
    MessageHandler *handle;
    void *context;
} Listener;

// Also names the channel in the environment. Complains and returns false if it cannot be made.
bool listener_open(Listener *listener, MessageHandler *handle, void *context);
void listener_close(Listener *listener);

// Handles what arrives within `milliseconds` (-1 for no limit). Returns early once `other` is
// readable or anything has arrived.
void listener_serve(Listener *listener, int other, int milliseconds);

// Whether a process that has used CUDA is still running.
bool listener_has_clients(const Listener *listener);
