/* The kernels for AVX2 with FMA. Only this file may use those instructions. It asks for them here,
 * not by a compiler flag, so that every file builds with the same flags. MSVC needs no asking. */
#include "kernels.h"

#if defined(CRFNER_X86)
#include <immintrin.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma")
#endif

#define USE_AVX2
#define KERNEL_TABLE avx2_kernels
#include "kernel_table.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
