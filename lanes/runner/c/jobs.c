// Runs requests side by side on a pool of threads, each after those that it depends on.
#include "runner.h"

static Lock guard = LOCK_INIT;
static Condition work = CONDITION_INIT;
static Job *jobs; // Waiting and running, oldest first.
static int idle;

static bool must_follow(const Job *job, const Job *earlier) {
    return (earlier->frame.kind == PLACE || earlier->frame.kind == CHANGES || earlier->frame.kind == LEAD) &&
           (earlier->caller == job->caller || is_within(job->directory, earlier->directory) ||
            (job->frame.kind == PLACE && is_within(earlier->directory, job->directory)));
}

static bool is_ready(const Job *job) { return !job->taken && !job->awaited; }

static void serve(void);

static void wake_workers(void) {
    int ready = 0;
    for (Job *job = jobs; job; job = job->next) {
        if (!is_ready(job)) continue;
        if (++ready > idle) idle++, thread_start(serve);
        else if (!job->has_worker) wake_one(&work);
        job->has_worker = true;
    }
}

static void perform(Job *job) {
    switch (job->frame.kind) {
    case OFFER: store_offer(&job->frame); break;
    case PLACE: place_exactly(job); break;
    case ENSURE: ensure_files(job); break;
    case CHANGES: report_changes(job); break;
    case FETCH: send_file(job); break;
    case LOCATE: command_locate(job); break;
    case LEAD:
    case START: command_run(job); break;
    }
    trees_release(job->trees);
}

static void serve(void) {
    lock(&guard);
    for (;;) {
        Job *job = jobs, **link = &jobs;
        while (job && !is_ready(job)) job = job->next;
        if (!job || leaving) {
            wait_for(&work, &guard);
            continue;
        }
        job->taken = true, idle--;
        wake_workers();
        unlock(&guard);
        perform(job);
        lock(&guard);
        while (*link != job) link = &(*link)->next;
        *link = job->next, idle++;
        for (Job *later = job->next; later; later = later->next) later->awaited -= must_follow(later, job);
        free(job->frame.data), free(job);
    }
}

void job_submit(Frame *frame) {
    Job *job = allocate(sizeof *job), **link = &jobs;
    job->caller = take_number(frame);
    job->directory = take_field(frame);
    if (frame->kind == PLACE || frame->kind == ENSURE) job->trees = trees_hold(frame);
    job->frame = *frame;
    frame->data = NULL;
    lock(&guard);
    for (; *link; link = &(*link)->next) job->awaited += must_follow(job, *link);
    *link = job;
    if (is_ready(job)) wake_workers();
    unlock(&guard);
}

// Gives jobs that write files a moment to notice that the runner is leaving.
void jobs_settle(void) {
    for (int round = 0; round < 200; round++) {
        bool writing = false;
        lock(&guard);
        for (Job *job = jobs; job; job = job->next) writing |= job->taken && job->trees;
        unlock(&guard);
        if (!writing) return;
        pause_ms(5);
    }
}
