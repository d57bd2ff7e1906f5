# What Python sees of the engine. fasttext_det/engine.py is the only caller, and checks the options.

INSTRUCTIONS = VECTOR_NAME.decode()


cdef int raise_for(int status) except -1:
    if status == OUT_OF_MEMORY:
        raise MemoryError("not enough memory to search this image")
    if status != OK:
        raise ValueError(f"an image needs 1 to {MAX_SIDE} pixels a side, and rows that do not overlap")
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


cdef object copy_of(const void* data, size_t size, dtype):
    return np.frombuffer((<const char*>data)[:size], dtype)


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
    cdef list arrays  # keeps what the layers point to
    cdef list idle

    def __cinit__(self, const int32_t[::1] scanner, refiner_layers, judge_layers, Settings settings):
        if (scanner.nbytes != sizeof(ScannerWeights)
                or not len(judge_layers) == len(refiner_layers) <= MAX_LAYERS):
            raise ValueError("these weights do not fit the engine")
        memcpy(&self.finder.scanner, &scanner[0], sizeof(ScannerWeights))
        settings.threads = max(1, min(settings.threads, <int>MAX_THREADS))
        self.finder.settings = settings
        self.arrays = wire_refiner(&self.finder.refiner, refiner_layers)
        self.arrays += wire_refiner(&self.finder.judge, judge_layers)
        self.idle = []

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
        """The bytes of each Box."""
        cdef Scratch scratch = self.search(pixels, ALL_LINES)
        boxes = (<char*>scratch.workspace.boxes.data)[:scratch.workspace.lines.count * sizeof(Box)]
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
        """For each level from the finest: its responses as bytes, and the pitch of its windows."""
        cdef Scratch scratch = self.borrow()
        cdef Search search
        cdef int index
        cdef const Level* level = &search.level
        scratch.load(pixels, self.finder.settings.threads)
        search.finder, search.workspace, search.skip_flat = &self.finder, &scratch.workspace, False
        levels = []
        for index in range(count_levels(&self.finder.settings, &pixels.image)):
            raise_for(OK if plan_level(&search, index) else OUT_OF_MEMORY)
            with nogil:
                run_batch(&search, False)
            rows = copy_of(level.responses, level.rows * level.stride, np.uint8).reshape(level.rows, -1)
            levels.append((rows[:, :level.columns], level.pitch))
        self.idle.append(scratch)
        return levels
