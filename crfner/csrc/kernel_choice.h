/* Which of the compiled sets of kernels this processor runs. */

#if defined(CRFNER_X86) && defined(_MSC_VER)
#include <intrin.h>

static int has_avx2(void) {
    enum { EAX, EBX, ECX, EDX, REGISTERS };
    const int fma = 1 << 12, osxsave = 1 << 27, avx = 1 << 28, avx2 = 1 << 5;
    const int needed = fma | osxsave | avx, xmm_and_ymm = 6;
    int basic[REGISTERS], extended[REGISTERS];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    if ((basic[ECX] & needed) != needed) return 0;
    const int system_saves_registers = (_xgetbv(0) & xmm_and_ymm) == xmm_and_ymm;
    return system_saves_registers && (extended[EBX] & avx2);
}
#elif defined(CRFNER_X86)
static int has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

static const Kernels *widest = &baseline_kernels;

/* Four labels fill a 128-bit vector exactly, so they go to the narrow kernels on any processor. */
static const Kernels *kernels_for(int stride) { return stride == 4 ? &baseline_kernels : widest; }

static PyObject *select_kernels(PyObject *self, PyObject *args) {
    int allow_avx2;
    if (!PyArg_ParseTuple(args, "p", &allow_avx2)) return NULL;
    widest = &baseline_kernels;
#if defined(CRFNER_X86)
    if (allow_avx2 && has_avx2()) widest = &avx2_kernels;
#endif
    return PyUnicode_FromString(widest == &baseline_kernels ? "baseline" : "avx2");
}
