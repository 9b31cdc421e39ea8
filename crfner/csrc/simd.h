/* One small vocabulary of float vectors over AVX2+FMA, SSE2 and NEON.
 *
 * The kernels are written once against these names and compiled once for each instruction set.
 * Loads and stores need no alignment. */
#ifndef CRFNER_SIMD_H
#define CRFNER_SIMD_H

#if defined(CRFNER_X86)
#include <immintrin.h>

#if defined(USE_AVX2)
#define WIDTH 8
#define X86(name) _mm256_##name
typedef __m256 vec;
#else
#define WIDTH 4
#define X86(name) _mm_##name
typedef __m128 vec;
#endif

INLINE vec v_all(float x) { return X86(set1_ps)(x); }
INLINE vec v_load(const float *p) { return X86(loadu_ps)(p); }
INLINE void v_store(float *p, vec x) { X86(storeu_ps)(p, x); }
INLINE vec v_add(vec a, vec b) { return X86(add_ps)(a, b); }
INLINE vec v_sub(vec a, vec b) { return X86(sub_ps)(a, b); }
INLINE vec v_mul(vec a, vec b) { return X86(mul_ps)(a, b); }
INLINE vec v_div(vec a, vec b) { return X86(div_ps)(a, b); }
INLINE vec v_sqrt(vec x) { return X86(sqrt_ps)(x); }
INLINE vec v_max(vec a, vec b) { return X86(max_ps)(a, b); }
INLINE vec v_min(vec a, vec b) { return X86(min_ps)(a, b); }

/* Within each four lanes:
 *
 *   v_first_pairs(a, b)      a0 a1 b0 b1
 *   v_second_pairs(a, b)     a2 a3 b2 b3
 *   v_exchange_in_pairs(a)   a1 a0 a3 a2
 *   v_evens_and_odds(a, b)   a0 b1 a2 b3
 *   V_LANE(a, k)             ak ak ak ak */
#define V_LANE(a, k) X86(shuffle_ps)(a, a, _MM_SHUFFLE(k, k, k, k))
INLINE vec v_first_pairs(vec a, vec b) { return X86(shuffle_ps)(a, b, _MM_SHUFFLE(1, 0, 1, 0)); }
INLINE vec v_second_pairs(vec a, vec b) { return X86(shuffle_ps)(a, b, _MM_SHUFFLE(3, 2, 3, 2)); }
INLINE vec v_exchange_in_pairs(vec a) { return X86(shuffle_ps)(a, a, _MM_SHUFFLE(2, 3, 0, 1)); }
#if defined(USE_AVX2)
INLINE vec v_evens_and_odds(vec a, vec b) { return _mm256_blend_ps(a, b, 0xAA); }
#else
INLINE vec v_evens_and_odds(vec a, vec b) {
    const vec both = _mm_shuffle_ps(a, b, _MM_SHUFFLE(3, 1, 2, 0));
    return _mm_shuffle_ps(both, both, _MM_SHUFFLE(3, 1, 2, 0));
}
#endif

/*   v_fma(a, b, c)          a * b + c
 *   v_if_greater(a, b, x)   x where a > b, and 0 elsewhere
 *   v_shift_to_exponent(x)  the float whose exponent is the low bits of x */
#if defined(USE_AVX2)
INLINE vec v_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec v_if_greater(vec a, vec b, vec x) {
    return _mm256_and_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ), x);
}
INLINE vec v_shift_to_exponent(vec x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
}
#define FOLD_HALVES(op, x) op(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1))
#else
INLINE vec v_fma(vec a, vec b, vec c) { return v_add(v_mul(a, b), c); }
INLINE vec v_if_greater(vec a, vec b, vec x) { return _mm_and_ps(_mm_cmpgt_ps(a, b), x); }
INLINE vec v_shift_to_exponent(vec x) {
    return _mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(x), 23));
}
#define FOLD_HALVES(op, x) (x)
#endif

INLINE float v_sum(vec x) {
    __m128 half = FOLD_HALVES(_mm_add_ps, x);
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_shuffle_ps(half, half, 1)));
}

INLINE float v_largest(vec x) {
    __m128 half = FOLD_HALVES(_mm_max_ps, x);
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_shuffle_ps(half, half, 1)));
}

/* Arithmetic on denormal numbers is up to a hundred times slower on x86, and tiny probabilities
 * are common here, so kernels flush them to zero while they run. */
INLINE unsigned flush_denormals(void) {
    const unsigned flush_to_zero = 0x8000, denormals_are_zero = 0x40;
    const unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | flush_to_zero | denormals_are_zero);
    return saved;
}
INLINE void restore_denormals(unsigned saved) { _mm_setcsr(saved); }
INLINE void prefetch(const void *p) { _mm_prefetch((const char *)p, _MM_HINT_T0); }

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>

#define WIDTH 4
typedef float32x4_t vec;

INLINE vec v_all(float x) { return vdupq_n_f32(x); }
INLINE vec v_load(const float *p) { return vld1q_f32(p); }
INLINE void v_store(float *p, vec x) { vst1q_f32(p, x); }
INLINE vec v_add(vec a, vec b) { return vaddq_f32(a, b); }
INLINE vec v_sub(vec a, vec b) { return vsubq_f32(a, b); }
INLINE vec v_mul(vec a, vec b) { return vmulq_f32(a, b); }
INLINE vec v_div(vec a, vec b) { return vdivq_f32(a, b); }
INLINE vec v_sqrt(vec x) { return vsqrtq_f32(x); }
INLINE vec v_max(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec v_min(vec a, vec b) { return vminq_f32(a, b); }
#define V_LANE(a, k) vdupq_laneq_f32(a, k)
INLINE vec v_first_pairs(vec a, vec b) { return vcombine_f32(vget_low_f32(a), vget_low_f32(b)); }
INLINE vec v_second_pairs(vec a, vec b) { return vcombine_f32(vget_high_f32(a), vget_high_f32(b)); }
INLINE vec v_exchange_in_pairs(vec a) { return vrev64q_f32(a); }
INLINE vec v_evens_and_odds(vec a, vec b) { return vtrn1q_f32(a, vrev64q_f32(b)); }
INLINE vec v_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec v_if_greater(vec a, vec b, vec x) { return vbslq_f32(vcgtq_f32(a, b), x, v_all(0)); }
INLINE vec v_shift_to_exponent(vec x) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
}
INLINE float v_sum(vec x) { return vaddvq_f32(x); }
INLINE float v_largest(vec x) { return vmaxvq_f32(x); }
INLINE unsigned flush_denormals(void) { return 0; }
INLINE void restore_denormals(unsigned saved) { (void)saved; }
#if defined(_MSC_VER)
INLINE void prefetch(const void *p) { (void)p; }
#else
INLINE void prefetch(const void *p) { __builtin_prefetch(p); }
#endif

#else
#error "crfner needs a 64-bit x86 or Arm processor"
#endif

/* exp(x) for x < 88, to about 2e-7; exactly 0 below -87, -infinity included.
 *
 * exp(x) = 2^n exp(r), with n = round(x / ln 2) and |r| <= ln(2) / 2, where six Taylor terms
 * suffice. Adding 1.5 * 2^23 + 127 rounds n and leaves its biased exponent in the low bits. */
INLINE vec v_exp(vec x) {
    const vec lowest = v_all(-87.0f), rounder = v_all(12582912.0f + 127.0f);
    vec clamped = v_max(x, lowest);
    vec biased = v_fma(clamped, v_all(1.44269504f), rounder);
    vec n = v_sub(biased, rounder);
    /* r = x - n ln 2, with ln 2 in two parts so that the larger product is exact. */
    vec r = v_fma(n, v_all(2.12194440e-4f), v_fma(n, v_all(-0.693359375f), clamped));
    vec series = v_fma(r, v_all(1.0f / 720), v_all(1.0f / 120));
    series = v_fma(series, r, v_all(1.0f / 24));
    series = v_fma(series, r, v_all(1.0f / 6));
    series = v_fma(series, r, v_all(0.5f));
    series = v_fma(series, r, v_all(1.0f));
    series = v_fma(series, r, v_all(1.0f));
    return v_if_greater(x, lowest, v_mul(series, v_shift_to_exponent(biased)));
}

#endif
