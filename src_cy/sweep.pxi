# Candidates that do not come from the scanner. It sees the image's own contrast and wants a row of letters,
# so it passes over many a close-up of a faint, worn or lone character that the refiner can still make out.

cdef double SWEEP_TALLEST = 0.65  # of the image's height, or of twice its width
cdef double SWEEP_LOWEST = 0.28  # of the image's mean side; lower lines add more false alarms than finds
cdef double SWEEP_LOWEST_PIXELS = 128  # or else a sweep would add a sixth to a thumbnail's time
cdef double SWEEP_RATIO = 1.5  # from one height to the next
cdef double SWEEP_PITCH = 0.4  # from one candidate to the next, in line heights


cdef void sweep(const Image* image, double min_height, double max_height, Lines* out) noexcept nogil:
    """Append a candidate right across the image wherever a very large line could lie: about a dozen."""
    cdef double height = SWEEP_TALLEST * min(<double>image.height, 2.0 * image.width), y
    cdef int count, n
    while height >= max(min_height, SWEEP_LOWEST_PIXELS, SWEEP_LOWEST * mean_side(image)):
        count = <int>((image.height - height / 2) / (SWEEP_PITCH * height)) + 1 if height <= max_height else 0
        for n in range(count):
            y = (image.height + (2 * n + 1 - count) * SWEEP_PITCH * height) / 2
            append(out, Line(0, image.width, y, 0, height, 0, 0, 0, 0, False, False, False))
        height /= SWEEP_RATIO
