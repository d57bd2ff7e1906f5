# The refiner's forward pass: a chain of convolutions on bytes. Blocks of taps are summed in 16 bits, and the
# blocks in 32. fasttext_det/refiner.py sets the layers' shapes, and rounds the weights so that no sum
# overflows. Maps are [row][x][channel], with zeros at each end.

cdef enum:
    MAX_LAYERS = 10
    MAP_MARGIN = 4  # positions of zero padding at each end of a row
    TILE_POSITIONS = 6  # with two vectors of channels each: twelve sums, which fill AVX2's registers
    ANSWER_CHANNELS = 16
    ANSWER_ONE = 256  # answers are words, with 8 bits of fraction

cdef struct Layer:
    const int8_t* weights  # [tile of channels][tap][channel][the tap's four inputs]
    const int16_t* gains  # [tile of channels][block][channel][the tap's two halves]
    const int32_t* biases
    const int32_t* taps  # where each tap's inputs lie, from the position's first
    int blocks
    int block_taps
    int shift
    bint by_plane  # each block is a plane of the strip, and only the size of its sum counts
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
    cdef vec[2] masks, biases
    cdef bint by_plane = layer.by_plane
    cdef vec four, packed, start, block_sum
    cdef Py_ssize_t n, v, _block, vectors = sizeof(Count)  # of channels
    for v in range(vectors):
        biases[v] = v_load(layer.biases + channel + v * VECTOR_INTS)
        start = v_splat32(1 << (layer.shift - 1))
        for n in range(TILE_POSITIONS):
            totals[n][v] = start if by_plane else v_add32(start, biases[v])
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
                    sums[n][v] = add_products(sums[n][v], four, masks[v])
            weights += vectors * VECTOR_BYTES
            tap += 1
        for n in range(TILE_POSITIONS):
            for v in range(vectors):
                block_sum = v_dot_words(sums[n][v], v_load(gains + v * VECTOR_WORDS))
                if by_plane:
                    block_sum = v_abs32(v_add32(block_sum, biases[v]))
                totals[n][v] = v_add32(totals[n][v], block_sum)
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
    cdef int width = columns * layer.positions_per_column, row = 0, x = 0, _tile, n, group
    for _tile in range(blocks_of(layer.rows * width, TILE_POSITIONS)):
        for n in range(TILE_POSITIONS):
            inputs[n] = source + row * layer.row_step + x * layer.position_step
            outputs[n] = out + row * layer.row_stride + x * layer.position_stride
            if x + 1 < width:
                x += 1
            elif row + 1 < layer.rows:  # otherwise the last tile repeats the last position
                row, x = row + 1, 0
        if tile_vectors(layer.channels) == 2:
            for group in range(layer.channels // (2 * VECTOR_INTS)):
                convolve_tile(layer, inputs, outputs, group * 2 * VECTOR_INTS, TWO)
        else:
            for group in range(layer.channels // VECTOR_INTS):
                convolve_tile(layer, inputs, outputs, group * VECTOR_INTS, ONE)
    for row in range(layer.rows):
        memset(out + row * layer.row_stride + width * layer.position_stride, 0,
               MAP_MARGIN * layer.position_stride)


cdef const int16_t* run_refiner(const Refiner* refiner, uint8_t* memory, int columns) noexcept nogil:
    """Returns ANSWER_CHANNELS answers for each column of the strip in `memory`."""
    cdef const uint8_t* source = memory + MAP_MARGIN
    cdef int n
    for n in range(refiner.layer_count):
        convolve(&refiner.layers[n], source, memory + refiner.layers[n].start, columns)
        source = memory + refiner.layers[n].start
    return <const int16_t*>source
