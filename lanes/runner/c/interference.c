// Gathers evidence that the host, and not the program, decided how a process ended.
#include "runner.h"

static const double PAUSE_SECONDS = 0.5; // A tick that comes this late means that the machine stood still.
static const double SHARE = 0.25;        // How much of its time a process must have lost.

static Lock guard = LOCK_INIT;
static double last_tick, paused, last_sample, last_oom_kill;
static uint64_t known_oom_kills;

static void sample_oom_kills(double now) {
    uint64_t count = oom_kills();
    if (last_sample && count != known_oom_kills) last_oom_kill = now;
    known_oom_kills = count, last_sample = now;
}

static double delay_of_tick(double now) {
    return last_tick && now - last_tick > PAUSE_SECONDS ? now - last_tick : 0;
}

void interference_tick(void) {
    lock(&guard);
    double now = steady_seconds();
    paused += delay_of_tick(now), last_tick = now;
    if (now - last_sample >= 1 || !last_sample) sample_oom_kills(now);
    unlock(&guard);
}

double seconds_paused(void) {
    lock(&guard);
    double total = paused + delay_of_tick(steady_seconds()); // After a pause, any thread may wake first.
    unlock(&guard);
    return total;
}

bool oom_kill_since(double began) {
    lock(&guard);
    sample_oom_kills(steady_seconds());
    bool found = last_oom_kill >= began;
    unlock(&guard);
    return found;
}

// A deadlocked process is not runnable, and one that spins on many threads has had its share of the CPU.
const char *excuse_for_timeout(Child *child, double timeout, double paused_before, double *unhindered) {
    double lost = seconds_paused() - paused_before;
    if (lost >= SHARE * timeout) return *unhindered = lost < timeout ? timeout - lost : 0, "paused";
    CpuUse use = child_cpu_use(child);
    *unhindered = use.longest;
    return use.runnable && use.waited >= SHARE * timeout && use.ran <= (1 - SHARE) * timeout ? "starved" : "";
}
