# The refiner's forward pass: a chain of convolutions on 16-bit words, summed in 32 bits.
# fasttext_det/refiner.py sets the layers' shapes. Maps are [row][x][channel], with zeros at each end.

cdef enum:
    MAX_LAYERS = 10
    MAP_MARGIN = 4  # positions of zero padding at each end of a row
    TILE_POSITIONS = 6  # with two vectors of channels each: twelve sums, which fill the registers
    TILE_CHANNELS = 2 * VECTOR_INTS
    ANSWER_CHANNELS = 16
    ANSWER_ONE = 256  # answers have 8 bits of fraction

cdef struct Layer:
    const int16_t* weights  # [tile of channels][tap][channel][the tap's two inputs]
    const int32_t* biases
    const int32_t* taps  # where each pair of inputs lies, from the position's first
    int tap_count
    int shift
    int lowest  # 0 makes it a rectifier
    # Distances in the input from one output row to the next, and from one output position to the next.
    int row_step
    int position_step
    # The output map: its shape, and where its first position lies in the thread's memory.
    int rows
    int positions_per_column
    int channels
    int row_stride
    int start

cdef struct Refiner:
    Layer[MAX_LAYERS] layers
    int layer_count  # 0 in a model without a refiner
    int memory_words  # the strip, from MAP_MARGIN on, and then each layer's output


cdef inline void convolve_tile(const Layer* layer, const int16_t** inputs, int16_t** outputs,
                               int channel) noexcept nogil:
    cdef const int16_t* weights = layer.weights + 2 * channel * layer.tap_count
    cdef vec[TILE_POSITIONS] low, high
    cdef vec pair, low_weights, high_weights, packed
    cdef Py_ssize_t n, tap, offset
    for n in range(TILE_POSITIONS):
        low[n], high[n] = v_load(layer.biases + channel), v_load(layer.biases + channel + VECTOR_INTS)
    for tap in range(layer.tap_count):
        offset = layer.taps[tap]
        low_weights, high_weights = v_load(weights), v_load(weights + VECTOR_WORDS)
        weights += 2 * VECTOR_WORDS
        for n in range(TILE_POSITIONS):
            pair = v_splat32(read32(inputs[n] + offset))
            low[n] = v_settled(v_add32(low[n], v_dot_words(pair, low_weights)))
            high[n] = v_settled(v_add32(high[n], v_dot_words(pair, high_weights)))
    for n in range(TILE_POSITIONS):
        packed = v_pack_words(v_shift_right32(low[n], layer.shift), v_shift_right32(high[n], layer.shift))
        v_store(outputs[n] + channel, v_max16(packed, v_splat16(layer.lowest)))


cdef void convolve(const Layer* layer, const int16_t* source, int16_t* out, int columns) noexcept nogil:
    cdef const int16_t* inputs[TILE_POSITIONS]
    cdef int16_t* outputs[TILE_POSITIONS]
    cdef int width = columns * layer.positions_per_column, row = 0, x = 0, _tile, n, group
    for _tile in range(blocks_of(layer.rows * width, TILE_POSITIONS)):
        for n in range(TILE_POSITIONS):
            inputs[n] = source + row * layer.row_step + x * layer.position_step
            outputs[n] = out + row * layer.row_stride + x * layer.channels
            if x + 1 < width:
                x += 1
            elif row + 1 < layer.rows:  # otherwise the last tile repeats the last position
                row, x = row + 1, 0
        for group in range(layer.channels // TILE_CHANNELS):
            convolve_tile(layer, inputs, outputs, group * TILE_CHANNELS)
    for row in range(layer.rows):
        memset(out + row * layer.row_stride + width * layer.channels, 0,
               MAP_MARGIN * layer.channels * sizeof(int16_t))


cdef const int16_t* run_refiner(const Refiner* refiner, int16_t* memory, int columns) noexcept nogil:
    """Returns ANSWER_CHANNELS answers for each column of the strip in `memory`."""
    cdef const int16_t* source = memory + MAP_MARGIN
    cdef int n
    for n in range(refiner.layer_count):
        convolve(&refiner.layers[n], source, memory + refiner.layers[n].start, columns)
        source = memory + refiner.layers[n].start
    return source
