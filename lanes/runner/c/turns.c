// Limits how many programs run at once. First come, first served.
#include "runner.h"

static Lock guard = LOCK_INIT;
static Turn *waiting;
static uint64_t running;

static void begin(Turn *turn) {
    turn->state = RUNS, turn->began = steady_seconds();
    if (turn->start) turn->start(turn->subject);
}

static void admit(void) {
    for (; waiting && running < waiting->at_once; waiting = waiting->next) {
        running++;
        begin(waiting);
        wake_one(&waiting->called);
    }
}

void turn_ask(Turn *turn, void (*start)(void *), void *subject) {
    turn->start = start, turn->subject = subject;
    if (!turn->at_once) {
        begin(turn);
        return;
    }
    lock(&guard);
    Turn **link = &waiting;
    while (*link) link = &(*link)->next;
    *link = turn, turn->state = WAITING;
    admit();
    unlock(&guard);
}

void turn_await(Turn *turn) {
    lock(&guard);
    while (turn->state == WAITING) wait_for(&turn->called, &guard);
    unlock(&guard);
}

void turn_end(Turn *turn) {
    if (!turn->at_once || turn->state != RUNS) return;
    lock(&guard);
    running--, turn->state = OVER;
    admit();
    unlock(&guard);
}
