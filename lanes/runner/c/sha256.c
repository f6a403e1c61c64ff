// SHA-256, as FIPS 180-4 defines it.
#include "runner.h"

static const uint32_t INITIAL[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
static const uint32_t ROUNDS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

#define ROTATE(x, n) ((x) >> (n) | (x) << (32 - (n)))

static void compress_plainly(uint32_t state[8], const unsigned char *block) {
    uint32_t w[16], a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
#pragma clang loop unroll(full)
    for (int i = 0; i < 64; i++) {
        if (i < 16) {
            const unsigned char *word = block + 4 * i;
            w[i] = (uint32_t)word[0] << 24 | (uint32_t)word[1] << 16 | (uint32_t)word[2] << 8 | word[3];
        } else {
            uint32_t x = w[(i - 15) & 15], y = w[(i - 2) & 15];
            w[i & 15] += (ROTATE(x, 7) ^ ROTATE(x, 18) ^ x >> 3) + w[(i - 7) & 15] +
                         (ROTATE(y, 17) ^ ROTATE(y, 19) ^ y >> 10);
        }
        uint32_t first =
            h + (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) + (g ^ (e & (f ^ g))) + ROUNDS[i] + w[i & 15];
        uint32_t second = (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

// Several times quicker, which shows wherever a 100 MB oracle is checked.
__attribute__((target("sha,sse4.1"))) static void compress_natively(uint32_t s[8],
                                                                    const unsigned char *block) {
    const __m128i big_endian = _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203);
    const __m128i first = _mm_set_epi32((int)s[0], (int)s[1], (int)s[4], (int)s[5]);
    const __m128i second = _mm_set_epi32((int)s[2], (int)s[3], (int)s[6], (int)s[7]);
    __m128i abef = first, cdgh = second, w[4];
#pragma clang loop unroll(full)
    for (int i = 0; i < 16; i++) {
        if (i < 4) {
            w[i] = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(block + 16 * i)), big_endian);
        } else {
            __m128i older = _mm_sha256msg1_epu32(w[i & 3], w[(i - 3) & 3]), last = w[(i - 1) & 3];
            w[i & 3] =
                _mm_sha256msg2_epu32(_mm_add_epi32(older, _mm_alignr_epi8(last, w[(i - 2) & 3], 4)), last);
        }
        __m128i sum = _mm_add_epi32(w[i & 3], _mm_loadu_si128((const void *)(ROUNDS + 4 * i)));
        cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sum);
        abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(sum, 0x0E));
    }
    __v4su x = (__v4su)_mm_add_epi32(abef, first), y = (__v4su)_mm_add_epi32(cdgh, second);
    s[0] = x[3], s[1] = x[2], s[4] = x[1], s[5] = x[0];
    s[2] = y[3], s[3] = y[2], s[6] = y[1], s[7] = y[0];
}

static void (*compress)(uint32_t *, const unsigned char *) = compress_plainly;

__attribute__((constructor)) static void choose_compress(void) {
    unsigned a, b, c, d;
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_SHA) compress = compress_natively;
}
#else
#define compress compress_plainly
#endif

void sha256_begin(Sha256 *hash) {
    memcpy(hash->state, INITIAL, sizeof INITIAL);
    hash->size = 0;
}

void sha256_add(Sha256 *hash, const void *data, size_t size) {
    for (const unsigned char *bytes = data; size;) {
        size_t held = hash->size % 64, part = size < 64 - held ? size : 64 - held;
        if (part < 64) memcpy(hash->block + held, bytes, part);
        if (held + part == 64) compress(hash->state, held ? hash->block : bytes);
        hash->size += part, bytes += part, size -= part;
    }
}

void sha256_end(Sha256 *hash, Digest digest) {
    static const unsigned char padding[64] = {0x80};
    unsigned char bits[8];
    for (int i = 0; i < 8; i++) bits[i] = (unsigned char)(hash->size * 8 >> (56 - 8 * i));
    sha256_add(hash, padding, 1 + (119 - hash->size % 64) % 64);
    sha256_add(hash, bits, 8);
    for (int i = 0; i < 64; i++) digest[i] = "0123456789abcdef"[hash->state[i / 8] >> (28 - i % 8 * 4) & 15];
    digest[64] = 0;
}
