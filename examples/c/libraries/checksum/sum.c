// The exports share the prefix sum_. What they need from crc.c has none, so exactness leaves it alone.
unsigned crc_step(unsigned crc, unsigned char byte);

// A default, which an embedder may replace.
__attribute__((weak)) unsigned sum_seed(void) { return 0xFFFFFFFF; }

unsigned sum_text(const char *text) {
    unsigned crc = sum_seed();
    while (*text) crc = crc_step(crc, *text++);
    return ~crc;
}
