// Receives messages from the checked processes. It never waits for one of them, so a stopped or
// killed sender holds up nobody else.
#include "cli/listener.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <unistd.h>

#include "cli/status.h"

enum { MOST_CONNECTIONS = 256, READ_SIZE = 64 << 10 };

static bool share_counters(Listener *listener)
{
    listener->segment = shmget(IPC_PRIVATE, sizeof(Counters), 0600);
    if (listener->segment < 0)
        return false;
    Counters *counters = shmat(listener->segment, NULL, 0);
    // Linux lets processes attach a removed segment, and frees it when the last one has gone.
    shmctl(listener->segment, IPC_RMID, NULL);
    if ((intptr_t)counters == -1)
        return false;
    listener->counters = counters;
    return getrandom(&counters->run, sizeof counters->run, 0) == sizeof counters->run;
}

static bool start_listening(Listener *listener)
{
    struct sockaddr_un address;
    socklen_t length = channel_address(listener->counters->run, &address);
    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return listener->socket >= 0 &&
           bind(listener->socket, (struct sockaddr *)&address, length) == 0 &&
           listen(listener->socket, SOMAXCONN) == 0;
}

bool listener_open(Listener *listener, MessageHandler *handle, void *context)
{
    *listener = (Listener){.socket = -1, .handle = handle, .context = context};
    if (!share_counters(listener) || !start_listening(listener))
        return complain("cannot make the channel to the program: %s", strerror(errno));
    char channel[40];
    snprintf(channel, sizeof channel, "%d:%" PRIu64, listener->segment, listener->counters->run);
    setenv(CHANNEL_VARIABLE, channel, true);
    return true;
}

static void hang_up(Connection *connection)
{
    close(connection->socket);
    LIST_FREE(&connection->received);
}

void listener_close(Listener *listener)
{
    FOR_EACH_ITEM(connection, &listener->connections)
        hang_up(connection);
    LIST_FREE(&listener->connections);
    if (listener->socket >= 0)
        close(listener->socket);
    if (listener->counters)
        shmdt(listener->counters);
}

// Anyone on the machine can reach an abstract socket, so only the user's own processes are heard.
static void accept_connection(Listener *listener)
{
    int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
        LIST_ADD(&listener->connections, (Connection){.socket = socket, .sender = peer.pid});
    else
        close(socket);
}

static void answer(Listener *listener, const Connection *connection)
{
    Message message;
    if (!message_decode(&connection->received, &message)) {
        listener->counters->lost_messages++;
        return;
    }
    Tally tally = listener->handle(listener->context, connection->sender, &message);
    finding_free(message.finding);
    send(connection->socket, &tally, sizeof tally, MSG_NOSIGNAL);
}

// Returns whether more is to come.
static bool receive(Listener *listener, Connection *connection)
{
    Bytes *bytes = &connection->received;
    while (bytes->count <= MAX_MESSAGE_BYTES) {
        bytes->capacity = bytes->count + READ_SIZE;
        bytes->items = reallocate(bytes->items, bytes->capacity);
        ssize_t size = recv(connection->socket, bytes->items + bytes->count, READ_SIZE, 0);
        if (size < 0)
            return errno == EAGAIN;
        if (size == 0) {
            answer(listener, connection);
            return false;
        }
        bytes->count += (size_t)size;
    }
    return false;
}

void listener_serve(Listener *listener, int other, int milliseconds)
{
    struct pollfd watched[MOST_CONNECTIONS + 2];
    size_t count = listener->connections.count;
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){listener->connections.items[i].socket, POLLIN};
    watched[count] = (struct pollfd){count < MOST_CONNECTIONS ? listener->socket : -1, POLLIN};
    watched[count + 1] = (struct pollfd){other, POLLIN};
    if (poll(watched, count + 2, milliseconds) <= 0)
        return;

    listener->connections.count = 0;
    for (size_t i = 0; i < count; i++) {
        Connection *connection = &listener->connections.items[i];
        if (!watched[i].revents || receive(listener, connection))
            listener->connections.items[listener->connections.count++] = *connection;
        else
            hang_up(connection);
    }
    if (watched[count].revents)
        accept_connection(listener);
}

bool listener_has_clients(const Listener *listener)
{
    struct shmid_ds status;
    return listener->connections.count > 0 ||
           (shmctl(listener->segment, IPC_STAT, &status) == 0 && status.shm_nattch > 1);
}
