/* Unsigned LEB128: the code that the unit tests and the fuzz target exercise. */
#include <stddef.h>
#include <stdint.h>

static inline size_t encode(uint32_t value, unsigned char out[5]) {
    size_t size = 0;
    for (; value > 127; value >>= 7) out[size++] = (unsigned char)(value | 128);
    out[size++] = (unsigned char)value;
    return size;
}

/* The number of bytes read, or 0 if they are cut short or too many. */
static inline size_t decode(const unsigned char *data, size_t size, uint32_t *value) {
    *value = 0;
    for (size_t at = 0; at < size && at < 5; at++) {
        *value |= (uint32_t)(data[at] & 127) << (7 * at);
        if (data[at] < 128) return at + 1;
    }
    return 0;
}
