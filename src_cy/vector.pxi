# vector.h, as Cython sees it.

cdef extern from "vector.h" nogil:
    ctypedef struct vec:
        pass
    const char* VECTOR_NAME
    enum: VECTOR_BYTES
    enum: GATHER_BYTES

    int32_t read32(const void* address)
    void prefetch(const void* address, ptrdiff_t ahead)
    vec v_load(const void* address)
    vec v_load_halves(const void* first, const void* second)
    void v_store(void* address, vec a)
    vec v_splat16(int16_t value)
    vec v_splat32(int32_t value)
    vec v_add16(vec a, vec b)
    vec v_sub16(vec a, vec b)
    vec v_min16(vec a, vec b)
    vec v_max16(vec a, vec b)
    vec v_scale16(vec a, vec b)
    vec v_shift_left16(vec a, int bits)
    vec v_add32(vec a, vec b)
    vec v_abs32(vec a)
    vec v_shift_right32(vec a, int bits)
    vec v_dot_bytes(vec unsigned_bytes, vec signed_bytes)
    vec v_add_quads(vec sums, vec unsigned_bytes, vec signed_bytes)
    vec v_scale_quads(vec sums, vec gains)
    vec v_pack_bytes(vec a, vec b)
    vec v_pack_words(vec a, vec b)
    vec v_gather(const uint8_t* row, const int32_t* starts, vec indices)
    vec v_settled(vec a)

cdef enum:
    VECTOR_WORDS = VECTOR_BYTES / 2
    VECTOR_INTS = VECTOR_BYTES / 4
    WIDEST_VECTOR = 64  # rows are padded to this, so that buffers have one size in every variant

# Counts that are known when compiling, as the sizes of types. A kernel that takes one is compiled once for
# each, so that its loops unroll and its sums stay in registers; compilers will not reliably do that unasked.
cdef struct One:
    char[1] size
cdef struct Two:
    char[2] size

ctypedef fused Count:
    One
    Two

cdef One* ONE = NULL
cdef Two* TWO = NULL


cdef inline int blocks_of(int count, int size) noexcept nogil:
    return (count + size - 1) // size


cdef inline int round_up(int count, int size) noexcept nogil:
    return blocks_of(count, size) * size
