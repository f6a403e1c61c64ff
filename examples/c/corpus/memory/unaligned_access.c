// Packed members and memcpy are the two defined ways to an unaligned value.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct __attribute__((packed)) header { uint8_t kind; uint32_t length; uint16_t port; };

int main(void) {
    unsigned char wire[16];
    for (int i = 0; i < 16; i++) wire[i] = (unsigned char)(i * 17);
    for (int offset = 0; offset < 8; offset++) {
        struct header h;
        uint64_t word;
        memcpy(&h, wire + offset, sizeof h);
        memcpy(&word, wire + offset, sizeof word);
        printf("%02x %08x %04x %016" PRIx64 "\n", h.kind, h.length, h.port, word);
    }
}
