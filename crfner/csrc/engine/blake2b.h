/* BLAKE2b (RFC 7693) with no key and an 8-byte digest, which is how model files name cased words.
 * Python's own needs the GIL. */

static inline uint64_t rotated(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }

INLINE void quarter_round(uint64_t *v, int a, int b, int c, int d, uint64_t x, uint64_t y) {
    v[a] += v[b] + x;
    v[d] = rotated(v[d] ^ v[a], 32);
    v[c] += v[d];
    v[b] = rotated(v[b] ^ v[c], 24);
    v[a] += v[b] + y;
    v[d] = rotated(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotated(v[b] ^ v[c], 63);
}

static int64_t blake2b_of(const char *bytes, ptrdiff_t size) {
    enum { BLOCK = 128, ROUNDS = 12 };
    static const uint64_t start[8] = {
        0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1,
        0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179,
    };
    /* The order in which each round reads the block's words, one in each hexadecimal digit. */
    static const uint64_t orders[10] = {
        0x0123456789ABCDEF, 0xEA489FD61C02B753, 0xB8C052FDAE367194, 0x7931DCBE265A40F8,
        0x905724AFE1BC683D, 0x2C6A0B834D75FE19, 0xC51FED4A0763928B, 0xDB7EC13950F4862A,
        0x6FE9B308C2D714A5, 0xA2847615FB9E3CD0,
    };
    uint64_t state[8], v[16];
    memcpy(state, start, sizeof state);
    state[0] ^= 0x01010008; /* a fan-out and a depth of 1, and the digest's size */
    ptrdiff_t done = 0;
    do {
        uint64_t block[16] = {0};
        memcpy(block, bytes + done, least(BLOCK, size - done));
        done = least(done + BLOCK, size);
        memcpy(v, state, sizeof state);
        memcpy(v + 8, start, sizeof start);
        v[12] ^= (uint64_t)done;
        if (done == size) v[14] = ~v[14];
#if defined(__GNUC__)
#pragma GCC unroll 12
#endif
        for (int round = 0; round < ROUNDS; round++) {
#define READ(k) block[orders[round % 10] >> (60 - 4 * (k)) & 15]
            quarter_round(v, 0, 4, 8, 12, READ(0), READ(1));
            quarter_round(v, 1, 5, 9, 13, READ(2), READ(3));
            quarter_round(v, 2, 6, 10, 14, READ(4), READ(5));
            quarter_round(v, 3, 7, 11, 15, READ(6), READ(7));
            quarter_round(v, 0, 5, 10, 15, READ(8), READ(9));
            quarter_round(v, 1, 6, 11, 12, READ(10), READ(11));
            quarter_round(v, 2, 7, 8, 13, READ(12), READ(13));
            quarter_round(v, 3, 4, 9, 14, READ(14), READ(15));
        }
        for (int k = 0; k < 8; k++) state[k] ^= v[k] ^ v[k + 8];
    } while (done < size);
    return (int64_t)state[0];
}
