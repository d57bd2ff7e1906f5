# The refiner's forward pass: a chain of convolutions on bytes. Blocks of taps are summed in 16 bits, and the
# blocks in 32. fasttext_det/refiner.py sets the layers' shapes, and rounds the weights so that no sum
# overflows. Maps are [row][x][channel], with zeros at each end.

cdef enum:
    MAX_LAYERS = 10
    MAP_MARGIN = 4  # positions of zero padding at each end of a row
    TILE_POSITIONS = 6  # with two vectors of channels each: twelve sums, which fill AVX2's registers
    ANSWER_CHANNELS = 16
    ANSWER_ONE = 256  # answers are words, with 8 bits of fraction
    # The first layer's kernel is written for its shape: 16 masks of 4x4, whose rows are its taps.
    FIRST_TAPS = 4
    FIRST_STRIDE = 2
    FIRST_VECTORS = 16 / VECTOR_INTS

cdef struct Layer:
    const int8_t* weights  # [tile of channels][tap][channel][the tap's four inputs]
    const int16_t* gains  # [tile of channels][block][channel], each twice
    const int32_t* biases
    const int32_t* taps  # where each tap's inputs lie, from the position's first
    int blocks
    int block_taps
    int shift
    bint rectified  # then it writes bytes, and otherwise words
    # Distances in the input from one output row to the next, and from one output position to the next.
    int row_step
    int position_step
    # The output map: its shape, and where its first position lies in the thread's memory.
    int rows
    int positions_per_column
    int channels
    int position_stride
    int row_stride
    int start

cdef struct Refiner:
    Layer[MAX_LAYERS] layers
    int layer_count  # 0 in a model without a refiner
    int memory_bytes  # the strip, from MAP_MARGIN on, and then each layer's output


cdef inline int tile_vectors(int channels) noexcept nogil:
    return 1 if channels % (2 * VECTOR_INTS) else 2


cdef inline void convolve_tile(const Layer* layer, const uint8_t** inputs, uint8_t** outputs, int channel,
                               Count* _vectors) noexcept nogil:
    cdef const int8_t* weights = layer.weights + 4 * channel * layer.blocks * layer.block_taps
    cdef const int16_t* gains = layer.gains + 2 * channel * layer.blocks
    cdef const int32_t* tap = layer.taps
    cdef const int32_t* last_tap
    cdef vec[TILE_POSITIONS][2] sums, totals
    cdef vec[2] masks
    cdef vec four, packed, start, scaled
    cdef Py_ssize_t n, v, _block, vectors = sizeof(Count)  # of channels
    for v in range(vectors):
        start = v_add32(v_load(layer.biases + channel + v * VECTOR_INTS), v_splat32(1 << (layer.shift - 1)))
        for n in range(TILE_POSITIONS):
            totals[n][v] = start
    for _block in range(layer.blocks):
        for n in range(TILE_POSITIONS):
            for v in range(vectors):
                sums[n][v] = v_splat16(0)
        last_tap = tap + layer.block_taps
        while tap < last_tap:
            for v in range(vectors):
                masks[v] = v_load(weights + v * VECTOR_BYTES)
            for n in range(TILE_POSITIONS):
                four = v_splat32(read32(inputs[n] + tap[0]))
                for v in range(vectors):
                    sums[n][v] = v_add_quads(sums[n][v], four, masks[v])
            weights += vectors * VECTOR_BYTES
            tap += 1
        for n in range(TILE_POSITIONS):
            for v in range(vectors):
                scaled = v_scale_quads(sums[n][v], v_load(gains + v * VECTOR_WORDS))
                totals[n][v] = v_add32(totals[n][v], scaled)
        gains += vectors * VECTOR_WORDS
    for n in range(TILE_POSITIONS):
        packed = v_pack_words(v_shift_right32(totals[n][0], layer.shift),
                              v_shift_right32(totals[n][vectors - 1], layer.shift))
        if layer.rectified:
            store_map_bytes(outputs[n] + channel, packed, vectors * VECTOR_INTS)
        else:
            memcpy(outputs[n] + 2 * channel, &packed, 2 * vectors * VECTOR_INTS)


cdef void convolve(const Layer* layer, const uint8_t* source, uint8_t* out, int columns) noexcept nogil:
    cdef const uint8_t* inputs[TILE_POSITIONS]
    cdef uint8_t* outputs[TILE_POSITIONS]
    cdef int width = columns * layer.positions_per_column, vectors = tile_vectors(layer.channels)
    cdef int row, x, group, _tile, n
    for group in range(layer.channels // (vectors * VECTOR_INTS)):  # one group's weights stay in the cache
        row = x = 0
        for _tile in range(blocks_of(layer.rows * width, TILE_POSITIONS)):
            for n in range(TILE_POSITIONS):
                inputs[n] = source + row * layer.row_step + x * layer.position_step
                outputs[n] = out + row * layer.row_stride + x * layer.position_stride
                if x + 1 < width:
                    x += 1
                elif row + 1 < layer.rows:  # otherwise the last tile repeats the last position
                    row, x = row + 1, 0
            if vectors == 2:
                convolve_tile(layer, inputs, outputs, group * 2 * VECTOR_INTS, TWO)
            else:
                convolve_tile(layer, inputs, outputs, group * VECTOR_INTS, ONE)


cdef inline vec add_stroke_sizes(vec total, const uint8_t* corner, const vec* masks, vec gains,
                                 vec biases) noexcept nogil:
    """Add the size of the masks' sum over each of the strip's planes."""
    cdef vec sums, four
    cdef Py_ssize_t plane, y
    for plane in range(3):
        sums = v_splat16(0)
        for y in range(FIRST_TAPS):
            four = v_splat32(read32(corner + (plane * STRIP_HEIGHT + y) * STRIP_ROW))
            sums = v_add_quads(sums, four, masks[y])
        total = v_add32(total, v_abs32(v_add32(v_scale_quads(sums, gains), biases)))
    return total


cdef inline vec map_words(const vec* totals, int shift) noexcept nogil:
    cdef vec words = v_pack_words(v_shift_right32(totals[0], shift), v_shift_right32(totals[1], shift))
    return v_min16(words, v_splat16(MAP_TOP))


cdef void convolve_planes(const Layer* layer, const uint8_t* strip, uint8_t* out, int columns) noexcept nogil:
    """The first layer. Its masks stay in registers, and four vectors of totals make one of bytes."""
    cdef vec[FIRST_VECTORS][FIRST_TAPS] masks
    cdef vec[FIRST_VECTORS] gains, biases
    cdef vec[4] totals
    cdef int shift = layer.shift
    cdef vec start = v_splat32(1 << (shift - 1))
    cdef const uint8_t* corner
    cdef uint8_t* at
    cdef Py_ssize_t row, n, v, _vector
    memcpy(masks, layer.weights, sizeof(masks))
    memcpy(gains, layer.gains, sizeof(gains))
    memcpy(biases, layer.biases, sizeof(biases))
    for row in range(layer.rows):
        corner, at = strip + row * layer.row_step + layer.taps[0], out + row * layer.row_stride
        for _vector in range(columns * FIRST_VECTORS):
            for n in range(4):
                v = n % FIRST_VECTORS
                totals[n] = add_stroke_sizes(start, corner + n // FIRST_VECTORS * FIRST_STRIDE, masks[v],
                                             gains[v], biases[v])
            v_store(at, v_pack_bytes(map_words(&totals[0], shift), map_words(&totals[2], shift)))
            corner, at = corner + COLUMN_WIDTH // FIRST_VECTORS, at + VECTOR_BYTES


cdef const int16_t* run_refiner(const Refiner* refiner, uint8_t* memory, int columns) noexcept nogil:
    """Returns ANSWER_CHANNELS answers for each column of the strip in `memory`."""
    cdef const uint8_t* source = memory + MAP_MARGIN
    cdef const Layer* layer
    cdef uint8_t* out
    cdef int n, row, row_bytes
    for n in range(refiner.layer_count):
        layer, out = &refiner.layers[n], memory + refiner.layers[n].start
        if n == 0:
            convolve_planes(layer, source, out, columns)
        else:
            convolve(layer, source, out, columns)
        row_bytes = columns * layer.positions_per_column * layer.position_stride
        for row in range(layer.rows):
            memset(out + row * layer.row_stride + row_bytes, 0, MAP_MARGIN * layer.position_stride)
        source = out
    return <const int16_t*>source
