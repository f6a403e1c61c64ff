// Four threads share an atomic counter, and each has a thread-local one.
// @requires: threads
#include <stdatomic.h>
#include <stdio.h>

static atomic_int shared, locals;
static _Thread_local int mine = 1;

static void count(void) {
    for (int i = 0; i < 20000; i++, mine++) atomic_fetch_add_explicit(&shared, 1, memory_order_relaxed);
    locals += mine;
}

#ifdef _WIN32
#include <process.h>
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
typedef HANDLE Thread;
static unsigned work(void *unused) { return (void)unused, count(), 0; }
static int start(Thread *thread) { return !(*thread = (HANDLE)_beginthreadex(NULL, 0, work, NULL, 0, NULL)); }
static void join(Thread thread) { WaitForSingleObject(thread, INFINITE), CloseHandle(thread); }
#else
#include <pthread.h>
typedef pthread_t Thread;
static void *work(void *unused) { return count(), unused; }
static int start(Thread *thread) { return pthread_create(thread, NULL, work, NULL); }
static void join(Thread thread) { pthread_join(thread, NULL); }
#endif

int main(void) {
    Thread threads[4];
    for (int i = 0; i < 4; i++)
        if (start(&threads[i])) return 1;
    for (int i = 0; i < 4; i++) join(threads[i]);
    printf("%d %d %d\n", shared, locals, mine);
}
