/* The vector primitives that the kernels are written over. All are exact, so every variant gives the same answer.
 *
 * A vec holds VECTOR_BYTES bytes, read as bytes, 16-bit words or 32-bit integers as each name says.
 *   v_load_halves(p, q)         half a vector from p, then half from q
 *   v_add16, v_sub16, v_add32   wrap round
 *   v_scale16(a, b)             (a * b + 2^14) >> 15
 *   v_dot_bytes(u, s)           each word is u[2i] * s[2i] + u[2i+1] * s[2i+1]: u unsigned, s signed; must fit
 *   v_dot_words(a, b)           the same from signed words into 32 bits
 *   v_add_quads(t, u, s)        adds to each 32-bit lane of t the products of its four bytes: u up to 127, s signed.
 *                               Some processors keep a lane as two words, a sum for each pair, so those must fit
 *   v_scale_quads(t, g)         those lanes as integers, times g, which is a positive word twice in each lane
 *   v_pack_bytes(a, b)          a's words, then b's, saturated to 0..255
 *   v_pack_words(a, b)          a's integers, then b's, saturated to signed words
 *   v_gather(row, starts, i)    byte n is row[starts[n / GATHER_BYTES] + i[n]], with i[n] < GATHER_BYTES
 */
#ifndef FASTTEXT_DET_VECTOR_H
#define FASTTEXT_DET_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VECTOR_OP static inline

VECTOR_OP int32_t read32(const void *p) { int32_t v; memcpy(&v, p, 4); return v; }

#if !defined(FASTTEXT_DET_PLAIN_C) && (defined(__AVX2__) || defined(__SSE4_1__) || defined(_M_X64))
#include <immintrin.h>

#if defined(__AVX512BW__)
#define VECTOR_NAME "AVX-512"
#define VECTOR_BYTES 64
#define GATHER_BYTES 64
#define X86(name) _mm512_##name
typedef __m512i vec;
VECTOR_OP vec v_load(const void *p) { return _mm512_loadu_si512(p); }
VECTOR_OP void v_store(void *p, vec a) { _mm512_storeu_si512(p, a); }
VECTOR_OP vec v_load_halves(const void *p, const void *q) {
    vec low = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)p));
    return _mm512_inserti64x4(low, _mm256_loadu_si256((const __m256i *)q), 1);
}
/* Packing works on each 128 bits apart. */
VECTOR_OP vec in_order(vec a) { return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), a); }
VECTOR_OP vec v_gather(const uint8_t *row, const int32_t *starts, vec i) {
    return _mm512_permutexvar_epi8(i, v_load(row + starts[0]));
}
#elif defined(__AVX2__)
#define VECTOR_NAME "AVX2"
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
typedef __m256i vec;
VECTOR_OP vec v_load(const void *p) { return _mm256_loadu_si256((const vec *)p); }
VECTOR_OP void v_store(void *p, vec a) { _mm256_storeu_si256((vec *)p, a); }
VECTOR_OP vec in_order(vec a) { return _mm256_permute4x64_epi64(a, 0xD8); }
VECTOR_OP vec v_load_halves(const void *p, const void *q) {
    vec low = _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)p));
    return _mm256_inserti128_si256(low, _mm_loadu_si128((const __m128i *)q), 1);
}
VECTOR_OP vec v_gather(const uint8_t *row, const int32_t *starts, vec i) {
    return _mm256_shuffle_epi8(v_load_halves(row + starts[0], row + starts[1]), i);
}
#else
#define VECTOR_NAME "SSE4"
#define VECTOR_BYTES 16
#define X86(name) _mm_##name
typedef __m128i vec;
VECTOR_OP vec v_load(const void *p) { return _mm_loadu_si128((const vec *)p); }
VECTOR_OP void v_store(void *p, vec a) { _mm_storeu_si128((vec *)p, a); }
VECTOR_OP vec v_load_halves(const void *p, const void *q) {
    return _mm_unpacklo_epi64(_mm_loadl_epi64((const vec *)p), _mm_loadl_epi64((const vec *)q));
}
VECTOR_OP vec in_order(vec a) { return a; }
VECTOR_OP vec v_gather(const uint8_t *row, const int32_t *starts, vec i) {
    return _mm_shuffle_epi8(v_load(row + starts[0]), i);
}
#endif

VECTOR_OP vec v_splat32(int32_t x) { return X86(set1_epi32)(x); }
VECTOR_OP vec v_add16(vec a, vec b) { return X86(add_epi16)(a, b); }
VECTOR_OP vec v_sub16(vec a, vec b) { return X86(sub_epi16)(a, b); }
VECTOR_OP vec v_min16(vec a, vec b) { return X86(min_epi16)(a, b); }
VECTOR_OP vec v_max16(vec a, vec b) { return X86(max_epi16)(a, b); }
VECTOR_OP vec v_scale16(vec a, vec b) { return X86(mulhrs_epi16)(a, b); }
VECTOR_OP vec v_shift_left16(vec a, int n) { return X86(slli_epi16)(a, n); }
VECTOR_OP vec v_add32(vec a, vec b) { return X86(add_epi32)(a, b); }
VECTOR_OP vec v_abs32(vec a) { return X86(abs_epi32)(a); }
VECTOR_OP vec v_shift_right32(vec a, int n) { return X86(srai_epi32)(a, n); }
VECTOR_OP vec v_dot_bytes(vec u, vec s) { return X86(maddubs_epi16)(u, s); }
VECTOR_OP vec v_dot_words(vec a, vec b) { return X86(madd_epi16)(a, b); }
VECTOR_OP vec v_pack_bytes(vec a, vec b) { return in_order(X86(packus_epi16)(a, b)); }
VECTOR_OP vec v_pack_words(vec a, vec b) { return in_order(X86(packs_epi32)(a, b)); }

#elif !defined(FASTTEXT_DET_PLAIN_C) && defined(__aarch64__) && !defined(__AARCH64EB__)
#include <arm_neon.h>

#define VECTOR_NAME "NEON"
#define VECTOR_BYTES 16
typedef int16x8_t vec;
#define AS32(a) vreinterpretq_s32_s16(a)
#define FROM32(a) vreinterpretq_s16_s32(a)
VECTOR_OP vec v_load(const void *p) { return vreinterpretq_s16_u8(vld1q_u8((const uint8_t *)p)); }
VECTOR_OP vec v_load_halves(const void *p, const void *q) {
    return vreinterpretq_s16_u8(vcombine_u8(vld1_u8((const uint8_t *)p), vld1_u8((const uint8_t *)q)));
}
VECTOR_OP void v_store(void *p, vec a) { vst1q_u8((uint8_t *)p, vreinterpretq_u8_s16(a)); }
VECTOR_OP vec v_splat32(int32_t x) { return FROM32(vdupq_n_s32(x)); }
VECTOR_OP vec v_add16(vec a, vec b) { return vaddq_s16(a, b); }
VECTOR_OP vec v_sub16(vec a, vec b) { return vsubq_s16(a, b); }
VECTOR_OP vec v_min16(vec a, vec b) { return vminq_s16(a, b); }
VECTOR_OP vec v_max16(vec a, vec b) { return vmaxq_s16(a, b); }
VECTOR_OP vec v_scale16(vec a, vec b) { return vqrdmulhq_s16(a, b); }
VECTOR_OP vec v_shift_left16(vec a, int n) { return vshlq_s16(a, vdupq_n_s16(n)); }
VECTOR_OP vec v_add32(vec a, vec b) { return FROM32(vaddq_s32(AS32(a), AS32(b))); }
VECTOR_OP vec v_abs32(vec a) { return FROM32(vabsq_s32(AS32(a))); }
VECTOR_OP vec v_shift_right32(vec a, int n) { return FROM32(vshlq_s32(AS32(a), vdupq_n_s32(-n))); }
VECTOR_OP vec v_dot_bytes(vec u, vec s) {
    vec odd = vreinterpretq_s16_u16(vshrq_n_u16(vreinterpretq_u16_s16(u), 8));
    vec even_products = vmulq_s16(vandq_s16(u, vdupq_n_s16(255)), vshrq_n_s16(vshlq_n_s16(s, 8), 8));
    return vmlaq_s16(even_products, odd, vshrq_n_s16(s, 8));
}
VECTOR_OP vec v_dot_words(vec a, vec b) {
    return FROM32(vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
}
VECTOR_OP vec v_pack_bytes(vec a, vec b) { return vreinterpretq_s16_u8(vqmovun_high_s16(vqmovun_s16(a), b)); }
VECTOR_OP vec v_pack_words(vec a, vec b) { return vqmovn_high_s32(vqmovn_s32(AS32(a)), AS32(b)); }
VECTOR_OP vec v_gather(const uint8_t *row, const int32_t *starts, vec i) {
    return vreinterpretq_s16_u8(vqtbl1q_u8(vld1q_u8(row + starts[0]), vreinterpretq_u8_s16(i)));
}

#else

#define VECTOR_NAME "plain C"
#define VECTOR_BYTES 16
typedef union { uint8_t u8[16]; int8_t s8[16]; int16_t s16[8]; int32_t s32[4]; } vec;
#define EACH(lane, count, value) { vec r; for (int n = 0; n < count; n++) r.lane[n] = value; return r; }
VECTOR_OP int32_t saturate(int32_t x, int32_t low, int32_t high) { return x < low ? low : x > high ? high : x; }
VECTOR_OP vec v_load(const void *p) { vec r; memcpy(&r, p, 16); return r; }
VECTOR_OP vec v_load_halves(const void *p, const void *q) { vec r; memcpy(r.u8, p, 8); memcpy(r.u8 + 8, q, 8); return r; }
VECTOR_OP void v_store(void *p, vec a) { memcpy(p, &a, 16); }
VECTOR_OP vec v_splat32(int32_t x) EACH(s32, 4, x)
VECTOR_OP vec v_add16(vec a, vec b) EACH(s16, 8, (int16_t)(a.s16[n] + b.s16[n]))
VECTOR_OP vec v_sub16(vec a, vec b) EACH(s16, 8, (int16_t)(a.s16[n] - b.s16[n]))
VECTOR_OP vec v_min16(vec a, vec b) EACH(s16, 8, a.s16[n] < b.s16[n] ? a.s16[n] : b.s16[n])
VECTOR_OP vec v_max16(vec a, vec b) EACH(s16, 8, a.s16[n] > b.s16[n] ? a.s16[n] : b.s16[n])
VECTOR_OP vec v_scale16(vec a, vec b) EACH(s16, 8, (int16_t)((a.s16[n] * b.s16[n] + 16384) >> 15))
VECTOR_OP vec v_shift_left16(vec a, int by) EACH(s16, 8, (int16_t)((uint16_t)a.s16[n] << by))
VECTOR_OP vec v_add32(vec a, vec b) EACH(s32, 4, (int32_t)((uint32_t)a.s32[n] + (uint32_t)b.s32[n]))
VECTOR_OP vec v_abs32(vec a) EACH(s32, 4, a.s32[n] < 0 ? -a.s32[n] : a.s32[n])
VECTOR_OP vec v_shift_right32(vec a, int by) EACH(s32, 4, a.s32[n] >> by)
VECTOR_OP vec v_dot_bytes(vec u, vec s)
    EACH(s16, 8, (int16_t)(u.u8[2 * n] * s.s8[2 * n] + u.u8[2 * n + 1] * s.s8[2 * n + 1]))
VECTOR_OP vec v_dot_words(vec a, vec b)
    EACH(s32, 4, a.s16[2 * n] * b.s16[2 * n] + a.s16[2 * n + 1] * b.s16[2 * n + 1])
VECTOR_OP vec v_pack_bytes(vec a, vec b) EACH(u8, 16, (uint8_t)saturate(n < 8 ? a.s16[n] : b.s16[n - 8], 0, 255))
VECTOR_OP vec v_pack_words(vec a, vec b)
    EACH(s16, 8, (int16_t)saturate(n < 4 ? a.s32[n] : b.s32[n - 4], -32768, 32767))
VECTOR_OP vec v_gather(const uint8_t *row, const int32_t *starts, vec i) EACH(u8, 16, row[starts[0] + i.u8[n]])

#endif

#ifndef GATHER_BYTES
#define GATHER_BYTES 16
#endif

VECTOR_OP vec v_splat16(int16_t x) { return v_splat32((int32_t)((uint16_t)x * 0x10001u)); }

/* Asks for a cache line that will be read soon. Any address will do. */
#ifdef __GNUC__
VECTOR_OP void prefetch(const void *p, ptrdiff_t ahead) { __builtin_prefetch((const void *)((uintptr_t)p + ahead)); }
#else
VECTOR_OP void prefetch(const void *p, ptrdiff_t ahead) {}
#endif

/* Makes GCC finish a sum where it is written. It otherwise regroups long chains of additions and spills them. */
#if defined(__GNUC__) && defined(X86)
VECTOR_OP vec v_settled(vec a) { __asm__("" : "+v"(a)); return a; }
#else
VECTOR_OP vec v_settled(vec a) { return a; }
#endif

#if defined(X86) && VECTOR_BYTES == 64
VECTOR_OP vec v_add_quads(vec t, vec u, vec s) { return v_settled(_mm512_dpbusd_epi32(t, u, s)); }
VECTOR_OP vec v_scale_quads(vec t, vec g) { return _mm512_mullo_epi32(t, v_shift_right32(g, 16)); }
#else
VECTOR_OP vec v_add_quads(vec t, vec u, vec s) { return v_settled(v_add16(t, v_dot_bytes(u, s))); }
VECTOR_OP vec v_scale_quads(vec t, vec g) { return v_dot_words(t, g); }
#endif

#endif
