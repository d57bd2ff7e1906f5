# Lays out the refiner for this variant's vectors, once, when a model is loaded.

import numpy as np


cdef object in_tiles(array, int vectors):
    """Move the last axis, of channels, to where the kernels read it: tile first, and place third."""
    blocks, taps, _, _, channels = array.shape
    tile_channels = vectors * VECTOR_INTS
    tiles = array.reshape(blocks * taps, -1, channels // tile_channels, tile_channels)
    return tiles.transpose(2, 0, 3, 1).ravel()


cdef list wire_refiner(Refiner* refiner, layers):
    """Fill `refiner` from fasttext_det.refiner.to_integers. Returns the arrays that it points into."""
    cdef const int8_t[::1] weights
    cdef const int16_t[::1] gains
    cdef const int32_t[::1] biases, taps
    cdef Layer* layer
    # The first layer's input is the strip.
    cdef int rows = STRIP_HEIGHT, positions = COLUMN_WIDTH
    cdef int row_stride = STRIP_ROW, position_stride = 1, channel_stride = STRIP_HEIGHT * STRIP_ROW
    refiner.memory_bytes = round_up(MAP_MARGIN + 3 * channel_stride, CACHE_LINE)
    arrays = []
    for integers in layers:
        shape, (y, x, channel) = integers.shape, integers.inputs[..., 0, 0]
        x = x * shape.dilation - shape.left_padding
        taps = (y * row_stride + x * position_stride + channel * channel_stride).astype(np.int32).ravel()
        vectors = tile_vectors(shape.channels) if refiner.layer_count else 1
        weights, gains = in_tiles(integers.masks, vectors), in_tiles(integers.gains, vectors).repeat(2)
        biases = integers.biases
        arrays += [weights, gains, biases, taps]

        layer = &refiner.layers[refiner.layer_count]
        layer.weights, layer.gains, layer.biases, layer.taps = &weights[0], &gains[0], &biases[0], &taps[0]
        layer.blocks, layer.block_taps = y.shape
        layer.shift, layer.rectified = integers.shift, shape.rectified
        layer.row_step, layer.position_step = shape.stride * row_stride, shape.stride * position_stride
        layer.rows = rows = (rows - shape.height) // shape.stride + 1
        layer.positions_per_column = positions = positions // shape.stride
        layer.channels, channel_stride = shape.channels, 1
        layer.position_stride = position_stride = shape.channels * (1 if shape.rectified else 2)
        layer.row_stride = row_stride = (MAX_COLUMNS * positions + 2 * MAP_MARGIN) * position_stride
        layer.start = refiner.memory_bytes + MAP_MARGIN * position_stride
        refiner.memory_bytes += rows * row_stride
        refiner.layer_count += 1
    return arrays
