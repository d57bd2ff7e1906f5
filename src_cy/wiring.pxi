# Lays out the refiner for this variant's vectors, once, when a model is loaded.

import numpy as np


cdef list wire_refiner(Refiner* refiner, layers):
    """Fill `refiner` from fasttext_det.refiner.to_integers. Returns the arrays that it points into."""
    cdef const int16_t[::1] packed
    cdef const int32_t[::1] starts, taps
    cdef Layer* layer
    # The first layer's input is the strip.
    cdef int rows = STRIP_HEIGHT, positions = COLUMN_WIDTH, row_stride = STRIP_ROW, position_stride = 1
    refiner.memory_words = round_up(MAP_MARGIN + 3 * STRIP_HEIGHT * STRIP_ROW, CACHE_LINE)
    arrays = []
    for shape, masks, biases, shift in layers:
        y, x, channel = np.indices(masks.shape[:3])
        offsets = y * row_stride + (x * shape.dilation - shape.left_padding) * position_stride
        # Inputs are read in pairs of neighbours: along x in the strip's planes, and then along channels.
        if refiner.layer_count == 0:
            offsets = (offsets + channel * STRIP_HEIGHT * STRIP_ROW).transpose(2, 0, 1)
            masks = masks.transpose(2, 0, 1, 3)
        else:
            offsets += channel
        tiles = masks.reshape(-1, 2, shape.channels // TILE_CHANNELS, TILE_CHANNELS)
        packed, starts = tiles.transpose(2, 0, 3, 1).ravel(), biases
        taps = offsets.ravel()[::2].astype(np.int32)
        arrays += [packed, starts, taps]

        layer = &refiner.layers[refiner.layer_count]
        layer.weights, layer.biases, layer.taps, layer.tap_count = &packed[0], &starts[0], &taps[0], len(taps)
        layer.shift, layer.lowest = shift, 0 if shape.rectified else -32768
        layer.row_step, layer.position_step = shape.stride * row_stride, shape.stride * position_stride
        layer.rows = rows = (rows - shape.height) // shape.stride + 1
        layer.positions_per_column = positions = positions // shape.stride
        layer.channels = position_stride = shape.channels
        layer.row_stride = row_stride = (MAX_COLUMNS * positions + 2 * MAP_MARGIN) * layer.channels
        layer.start = refiner.memory_words + MAP_MARGIN * layer.channels
        refiner.memory_words += rows * row_stride
        refiner.layer_count += 1
    return arrays
