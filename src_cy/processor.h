/* Whether this processor, and the operating system, can run the AVX2 variant. */
#if defined(__GNUC__) && defined(__x86_64__)
static int processor_has_avx2(void) { return __builtin_cpu_supports("avx2") != 0; }
#elif defined(_M_X64)
#include <windows.h>
static int processor_has_avx2(void) { return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE) != 0; }
#else
static int processor_has_avx2(void) { return 0; }
#endif
