/* The kernels for SSE2 or NEON, which every 64-bit x86 or Arm processor has. */
#include "kernels.h"

#define KERNEL_TABLE baseline_kernels
#include "kernel_table.h"
