/* One binary with several tests: `--list` names them, and a name runs one. */
#include <stdio.h>
#include <string.h>

#include "../fuzz/varint.h"

static int round_trip(void) {
    unsigned char bytes[5];
    uint32_t value;
    size_t size = encode(624485, bytes);
    return size == 3 && decode(bytes, size, &value) == 3 && value == 624485;
}

static int cut_short(void) {
    uint32_t value;
    return decode((const unsigned char *)"\x80", 1, &value) == 0;
}

static const struct {
    const char *name;
    int (*holds)(void);
} tests[] = {{"round_trip", round_trip}, {"cut_short", cut_short}};

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    for (size_t at = 0; at < sizeof tests / sizeof *tests; at++) {
        if (!strcmp(argv[1], "--list")) puts(tests[at].name);
        if (!strcmp(argv[1], tests[at].name)) printf("%s %s\n", tests[at].holds() ? "ok" : "not ok", argv[1]);
    }
    return 0;
}
