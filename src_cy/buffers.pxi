# Memory that a workspace keeps between calls, so that a steady stream of images allocates nothing.

cdef enum:
    CACHE_LINE = 64
    KEPT_BYTES = 8 << 20  # a buffer above this is given back once the images get much smaller

cdef struct Buffer:
    void* block
    uint8_t* data  # aligned to a cache line
    size_t capacity


cdef void release(Buffer* buffer) noexcept nogil:
    free(buffer.block)
    memset(buffer, 0, sizeof(Buffer))


cdef bint reserve(Buffer* buffer, size_t size) noexcept nogil:
    """Make room for `size` bytes, zeroed if they are new. Returns false if memory ran out."""
    if buffer.block != NULL and size <= buffer.capacity <= max(8 * size, <size_t>KEPT_BYTES):
        return True
    release(buffer)
    buffer.block = calloc(size + CACHE_LINE, 1)
    if buffer.block == NULL:
        return False
    buffer.data = <uint8_t*>buffer.block + (CACHE_LINE - <size_t>buffer.block % CACHE_LINE)
    buffer.capacity = size
    return True
