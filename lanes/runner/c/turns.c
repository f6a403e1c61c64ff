// Limits how many programs run at once. First come, first served.
#include "runner.h"

static Lock guard = LOCK_INIT;
static Turn *waiting;
static uint64_t running;

static void admit(void) {
    for (; waiting && running < waiting->at_once; waiting = waiting->next) {
        running++, waiting->held = true;
        wake_one(&waiting->called);
    }
}

void turn_await(Turn *turn) {
    if (turn->at_once) {
        lock(&guard);
        Turn **link = &waiting;
        while (*link) link = &(*link)->next;
        *link = turn;
        admit();
        while (!turn->held) wait_for(&turn->called, &guard);
        unlock(&guard);
    }
    turn->began = steady_seconds();
}

void turn_end(Turn *turn) {
    if (!turn->held) return;
    lock(&guard);
    running--;
    admit();
    unlock(&guard);
}
