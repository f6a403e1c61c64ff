// A 32-bit x86 program with no C library. It takes every right from the file TARGET, and exits 0 if that worked.
static int call(int number, int first, int second) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
    return number;
}

void _start(void) { call(1, call(15, (int)TARGET, 0) != 0, 0); }
