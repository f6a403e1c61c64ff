/* Does the things that a transport can get wrong. The first argument says which. */
#include <stdio.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#define pause() Sleep(INFINITE)
#else
#include <unistd.h>
#endif

int main(int count, char **args) {
    if (count < 2) return 2;
    if (!strcmp(args[1], "bytes")) {
#ifdef _WIN32
        for (int stream = 0; stream < 3; stream++) _setmode(stream, _O_BINARY);
#endif
        for (int byte; (byte = getchar()) != EOF;) {
            putchar(byte);
            fputc(byte, stderr);
        }
        return 0;
    }
    if (!strcmp(args[1], "exit")) return 0x12C;
    if (!strcmp(args[1], "crash")) *(volatile int *)(size_t)(count * 4) = 1;
    for (;;) pause();
}
