# What Python sees of the engine. fasttext_det/engine.py is the only caller, and checks the options.

import numpy as np

INSTRUCTIONS = VECTOR_NAME.decode()


cdef int raise_for(int status) except -1:
    if status == OUT_OF_MEMORY:
        raise MemoryError("not enough memory to search this image")
    if status != OK:
        raise ValueError(f"an image must be 1 to {MAX_SIDE} pixels on each side, with rows that do not overlap")
    return 0


cdef class Pixels:
    """An array's pixels, held for the length of a call."""

    cdef const uint8_t[:, :, :] array
    cdef Image image

    def __cinit__(self, array, int format):
        self.array = array[:, :, None] if array.ndim == 2 else array
        cdef Py_ssize_t height = self.array.shape[0], width = self.array.shape[1], size = self.array.shape[2]
        if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
            raise_for(BAD_ARGUMENT)
        if (size != bytes_per_pixel(format) or (size > 1 and self.array.strides[2] != 1)
                or (width > 1 and self.array.strides[1] != size)):
            raise ValueError("each row's pixels must be packed in the given format")
        self.image = Image(&self.array[0, 0, 0], width, height, self.array.strides[0], format)


cdef class Scratch:
    """Owns a workspace."""

    cdef Workspace workspace

    def __dealloc__(self):
        release_workspace(&self.workspace)

    cdef int load(self, Pixels pixels, int threads) except -1:
        cdef int status
        with nogil:
            status = load_image(&self.workspace, &pixels.image, threads)
        return raise_for(status)

    def cut_views(self, Pixels pixels, const double[:, ::1] views, int width, int height):
        """Resample views, each (x, y, step), to uint8 (N, 3, height, width)."""
        if not 0 < width <= MAX_VIEW_WIDTH or height <= 0:
            raise ValueError(f"a view is 1 to {MAX_VIEW_WIDTH} pixels wide")
        padded = np.empty((len(views), 3, height, round_up(width, WIDEST_VECTOR)), np.uint8)
        cdef uint8_t[:, :, :, ::1] out = padded
        cdef int n, y
        self.load(pixels, 1)
        cdef Resampler* resampler = &memory_of(&self.workspace, 0).resampler
        for n in range(len(views)):
            aim(resampler, &self.workspace.source, View(views[n, 0], views[n, 1], views[n, 2]), 0, width)
            for y in range(height):
                resample_row(resampler, y, &out[n, 0, y, 0], out.strides[1])
        return padded[..., :width]

    def cut_strips(self, Pixels pixels, const double[:, ::1] strips, int columns):
        """Cut strips, each (x, y, step, slope), as the refiner sees them: int8 (N, 3, 32, 8 * columns)."""
        if not 0 < columns <= MAX_COLUMNS:
            raise ValueError(f"a strip has 1 to {MAX_COLUMNS} columns")
        cdef int n, width = columns * COLUMN_WIDTH
        out = np.empty((len(strips), 3, STRIP_HEIGHT, width), np.int8)
        words = np.empty((3, STRIP_HEIGHT, STRIP_ROW), np.int16)
        cdef int16_t[:, :, ::1] evened = words
        cdef Strip strip
        self.load(pixels, 1)
        cdef ThreadMemory* memory = memory_of(&self.workspace, 0)
        for n in range(len(strips)):
            strip = strip_from(strips[n])
            cut_strip(&memory.refiner.pixels, &memory.resampler, &self.workspace.source, &strip, 0, width)
            even_contrast(&memory.refiner.pixels, width, &evened[0, 0, 0])
            out[n] = words[..., :width]
        return out


cdef Strip strip_from(const double[::1] row) except *:
    if not fabs(row[3]) <= 0.5:
        raise ValueError("a strip's slope is at most a half")
    return Strip(View(row[0], row[1], row[2]), row[3])


cdef object lines_to_array(const Lines* lines):
    """Rows of left, right, y, slope, height, score."""
    out = np.empty((lines.count, 6))
    cdef double[:, ::1] rows = out
    cdef int n
    for n in range(lines.count):
        memcpy(&rows[n, 0], &lines.items[n], 6 * sizeof(double))
    return out


cdef class Searcher:
    """A model's packed weights with its settings, and a pool of workspaces so that threads can share it."""

    cdef Finder finder
    cdef list arrays  # keeps what the refiner's layers point to
    cdef list idle

    def __cinit__(self, const int32_t[::1] scanner, refiner_layers, Settings settings):
        if scanner.nbytes != sizeof(ScannerWeights) or len(refiner_layers) > MAX_LAYERS:
            raise ValueError("these weights do not fit the engine")
        memcpy(&self.finder.scanner, &scanner[0], sizeof(ScannerWeights))
        settings.threads = max(1, min(settings.threads, <int>MAX_THREADS))
        self.finder.settings = settings
        self.arrays, self.idle = [], []
        self.finder.refiner.memory_words = round_up(MAP_MARGIN + 3 * STRIP_HEIGHT * STRIP_ROW, CACHE_LINE)
        for layer in refiner_layers:
            self.add_layer(*layer)

    cdef add_layer_arrays(self, Layer* layer, weights, biases, offsets):
        """`weights` is (inputs, channels) and `offsets` says where each input lies. Inputs pair up."""
        tiled = weights.reshape(-1, 2, layer.channels // TILE_CHANNELS, TILE_CHANNELS).transpose(2, 0, 3, 1)
        cdef const int16_t[::1] packed = tiled.ravel()
        cdef const int32_t[::1] starts = biases
        cdef const int32_t[::1] taps = offsets.ravel()[::2].astype(np.int32)
        self.arrays += [packed, starts, taps]
        layer.weights, layer.biases, layer.taps, layer.tap_count = &packed[0], &starts[0], &taps[0], len(taps)

    def add_layer(self, shape, weights, biases, int shift):
        cdef Refiner* refiner = &self.finder.refiner
        cdef Layer* layer = &refiner.layers[refiner.layer_count]
        cdef Layer* before = layer - 1 if refiner.layer_count else NULL
        y, x, channel = np.indices(weights.shape[:3])
        x = x * shape.dilation - shape.left_padding
        if before == NULL:  # the strip is in planes, so its pairs run along x
            rows, positions, row_stride, position_stride = STRIP_HEIGHT, COLUMN_WIDTH, STRIP_ROW, 1
            offsets = ((channel * STRIP_HEIGHT + y) * STRIP_ROW + x).transpose(2, 0, 1)
            weights = weights.transpose(2, 0, 1, 3)
        else:
            rows, positions = before.rows, before.positions_per_column
            row_stride, position_stride = before.row_stride, before.channels
            offsets = y * row_stride + x * position_stride + channel
        layer.rows, layer.channels = (rows - shape.height) // shape.stride + 1, shape.channels
        layer.positions_per_column = positions // shape.stride
        layer.row_step, layer.position_step = shape.stride * row_stride, shape.stride * position_stride
        layer.row_stride = (MAX_COLUMNS * layer.positions_per_column + 2 * MAP_MARGIN) * layer.channels
        layer.start = refiner.memory_words + MAP_MARGIN * layer.channels
        layer.shift, layer.lowest = shift, 0 if shape.rectified else -32768
        self.add_layer_arrays(layer, weights, biases, offsets)
        refiner.memory_words += layer.rows * layer.row_stride
        refiner.layer_count += 1

    cdef Scratch borrow(self):
        try:
            return self.idle.pop()
        except IndexError:
            return Scratch()

    cdef Scratch search(self, Pixels pixels, Goal goal):
        """The caller reads the result from the workspace, then puts it back in `idle`."""
        cdef Scratch scratch = self.borrow()
        cdef int status
        with nogil:
            status = find_lines(&self.finder, &scratch.workspace, &pixels.image, goal)
        raise_for(status)
        return scratch

    def detect(self, Pixels pixels):
        """Each Box as a row of 32-bit words."""
        cdef Scratch scratch = self.search(pixels, ALL_LINES)
        boxes = bytearray((<char*>scratch.workspace.boxes.data)[:scratch.workspace.lines.count * sizeof(Box)])
        self.idle.append(scratch)
        return boxes

    def has_text(self, Pixels pixels):
        cdef Scratch scratch = self.search(pixels, FIRST_LINE)
        found = scratch.workspace.lines.count > 0
        self.idle.append(scratch)
        return found

    def lines(self, Pixels pixels, bint checked):
        """The lines before they become boxes, or the scanner's unchecked candidates."""
        cdef Scratch scratch = self.search(pixels, ALL_LINES if checked else CANDIDATES)
        lines = lines_to_array(&scratch.workspace.lines if checked else &scratch.workspace.candidates)
        self.idle.append(scratch)
        return lines

    def scan(self, Pixels pixels):
        """For each level from the finest: its responses as bytes, and its view."""
        cdef Scratch scratch = self.borrow()
        cdef Search search
        cdef int index
        cdef bint scanned
        cdef View view
        scratch.load(pixels, self.finder.settings.threads)
        search.finder, search.workspace = &self.finder, &scratch.workspace
        levels = []
        for index in range(count_levels(&self.finder.settings, &pixels.image)):
            with nogil:
                scanned = scan_level(&search, index)
            raise_for(OK if scanned else OUT_OF_MEMORY)
            rows = np.frombuffer((<char*>search.level.responses)[:search.level.rows * search.level.stride], np.uint8)
            view = view_of(&search.level)
            levels.append((rows.reshape(search.level.rows, -1)[:, :search.level.columns],
                           (view.x, view.y, view.step)))
        self.idle.append(scratch)
        return levels

    def read_strip(self, Pixels pixels, const double[::1] place, int columns):
        """The refiner's raw answers along one strip: int16 (columns, 6)."""
        if columns <= 0 or self.finder.refiner.layer_count == 0:
            raise ValueError("reading a strip takes a refiner and at least one column")
        cdef Scratch scratch = self.borrow()
        cdef Strip strip = strip_from(place)
        scratch.load(pixels, 1)
        cdef ThreadMemory* memory = memory_of(&scratch.workspace, 0)
        if not read_strip(&self.finder.refiner, &memory.refiner, &memory.resampler, &scratch.workspace.source,
                          &strip, columns):
            raise_for(OUT_OF_MEMORY)
        answers = np.frombuffer((<char*>memory.refiner.columns.data)[:columns * sizeof(Column)], np.int16)
        self.idle.append(scratch)
        return answers.reshape(columns, -1)
