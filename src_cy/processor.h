/* Which variants this processor, and the operating system, can run. */
#if defined(__GNUC__) && defined(__x86_64__)
static int processor_has_avx2(void) { return __builtin_cpu_supports("avx2") != 0; }
static int processor_has_avx512(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")
        && __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
}
#elif defined(_M_X64)
#include <intrin.h>
#include <windows.h>
static int processor_has_avx2(void) { return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE) != 0; }
static int processor_has_avx512(void) {
    int registers[4];
    __cpuidex(registers, 7, 0);  /* BW and VL are the top two bits of EBX, VBMI and VNNI bits 1 and 11 of ECX */
    return IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE) && (unsigned)registers[1] >> 30 == 3
        && (registers[2] & 0x802) == 0x802;
}
#else
static int processor_has_avx2(void) { return 0; }
static int processor_has_avx512(void) { return 0; }
#endif
