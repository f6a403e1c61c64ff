// A keeper: a forked process that runs one command at a time and outlives its whole tree.
//
// Orphans go to their keeper, which is how a daemon is traced to its command while others run. It has one
// thread and no open files, so programs inherit nothing, and it kills its tree even if the runner is killed.
#include "posix.h"

#ifdef __APPLE__
#define vfork fork // which is all that it is there, and deprecated
#endif

enum { LINK_FD = 3, MAX_INHERITED = 8192, PATIENCE_MS = 3000 };
static int alarms[2];
static bool adopts;

static void on_child(int number) {
    int saved = errno;
    (void)!write(alarms[1], &number, 1);
    errno = saved;
}

static void tell(News news) {
    news.adopts = adopts;
    file_write(LINK_FD, &news, sizeof news);
}

static bool receive_order(Order *order, int streams[3]) {
    Descriptors control = {0};
    struct iovec part = {order, sizeof *order};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    // A sleeper in recvmsg would also be woken each time the runner reads some news.
    poll(&(struct pollfd){.fd = LINK_FD, .events = POLLIN}, 1, -1);
    ssize_t size;
    do size = recvmsg(LINK_FD, &message, 0);
    while (size < 0 && errno == EINTR);
    if (size <= 0 || !read_exactly(LINK_FD, (char *)order + size, sizeof *order - (size_t)size)) return false;
    memcpy(streams, CMSG_DATA(&control.header), 3 * sizeof(int));
    return !order->size || control.header.cmsg_len == CMSG_LEN(3 * sizeof(int));
}

// Returns an error number. glibc's posix_spawn would reset every signal, in more calls than a small test makes.
// The error comes through a pipe, since an emulator's vfork shares no memory.
static int start(pid_t *started, const char *program, char **argv, char **env, const int streams[3]) {
    int report[2], error = 0;
    if (pipe(report)) return errno;
    for (int i = 0; i < 2; i++) fcntl(report[i], F_SETFD, FD_CLOEXEC);
    pid_t pid = vfork();
    if (!pid) {
        bool ready = !setpgid(0, 0);
        for (int i = 0; i < 3 && ready; i++) ready = dup2(streams[i], i) == i && !close(streams[i]);
        if (ready) execve(program, argv, env);
        int cause = errno;
        _exit(write(report[1], &cause, sizeof cause) < 0);
    }
    if (pid < 0) error = errno;
    close(report[1]);
    if (pid > 0 && read_exactly(report[0], &error, sizeof error)) waitpid(pid, NULL, 0);
    close(report[0]);
    *started = pid;
    return error;
}

static News spawn(const Order *order, Frame *fields, const int streams[3]) {
    char *directory = take_field(fields), *program = take_field(fields);
    if (chdir(directory)) return (News){.what = NO_DIRECTORY, .value = errno};
    char **argv = allocate((order->arguments + order->variables + 2) * sizeof(char *));
    char **env = argv + order->arguments + 1;
    for (uint32_t i = 0; i < order->arguments; i++) argv[i] = take_field(fields);
    for (uint32_t i = 0; i < order->variables; i++) env[i] = take_field(fields);
    pid_t pid = 0;
    int error, waited = 0;
    // A keeper that is being forked holds the runner's files for a moment, which makes a new program busy.
    while ((error = start(&pid, program, argv, env, streams)) == ETXTBSY && waited++ < PATIENCE_MS) pause_ms(1);
    free(argv);
    return (News){.what = error ? NOT_SPAWNED : RUNNING, .value = error ? error : pid};
}

static bool has_ended(pid_t pid, int *status) {
    for (pid_t reaped; (reaped = waitpid(-1, status, WNOHANG)) > 0;)
        if (reaped == pid) return true;
    return false;
}

static void kill_survivors(pid_t group) {
    kill(-group, SIGKILL);
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        pid_t reaped;
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) {}
        if (reaped < 0) return;
        kill_descendants(getpid());
        pause_ms(1);
    }
}

// An order to kill stays unread until the next command is awaited, and so does the end of the link.
static News await(pid_t pid) {
    struct pollfd waits[] = {{.fd = alarms[0], .events = POLLIN}, {.fd = LINK_FD, .events = POLLIN}};
    bool killed = false;
    int status;
    for (char drained[64];;) {
        int ready = poll(waits, killed ? 1 : 2, -1);
        // Drained before looking, so that a death just after the look still ends the next poll.
        if (ready > 0 && waits[0].revents) (void)!read(alarms[0], drained, sizeof drained);
        if (has_ended(pid, &status)) break;
        if (ready > 0 && !killed && waits[1].revents) {
            // Stopped first, so that it cannot see its children die and end in some other way.
            kill(-pid, SIGSTOP);
            kill_descendants(getpid());
            kill(-pid, SIGKILL), kill(pid, SIGKILL); // It may have left its group.
            killed = true;
        }
    }
    kill_survivors(pid);
    killed = killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    return (News){.what = killed ? KILLED : ENDED, .value = status};
}

_Noreturn void keep(int socket) {
    dup2(socket, LINK_FD);
    for (int descriptor = LINK_FD + 1; descriptor < MAX_INHERITED; descriptor++) close(descriptor);
    // The runner's own pipes must close when it ends, but their numbers must stay taken.
    for (int descriptor = 0; descriptor < LINK_FD; descriptor++) dup2(LINK_FD, descriptor);
    if (pipe(alarms)) _exit(1);
    fcntl(alarms[1], F_SETFL, O_NONBLOCK);
    for (int descriptor = LINK_FD; descriptor <= alarms[1]; descriptor++)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    setsid();
    adopts = adopt_orphans();
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
    Order order;
    for (int streams[3]; receive_order(&order, streams);) {
        if (!order.size) continue;
        char *text = allocate(order.size);
        if (!read_exactly(LINK_FD, text, order.size)) break;
        News news = spawn(&order, &(Frame){.next = text, .end = text + order.size}, streams);
        close(streams[0]), close(streams[2]);
        free(text);
        tell(news);
        if (news.what == RUNNING) tell(await(news.value));
        close(streams[1]); // Wakes the runner, which then finds all the news at once.
    }
    _exit(0);
}
