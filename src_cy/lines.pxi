# A line of text, from candidate to result: lists of them, and what to do where two overlap.

cdef struct Line:
    # In pixels of the image. The line is a band of ink, `height` thick, about a straight centre line.
    double left
    double right
    double y  # the centre line, halfway along
    double slope
    double height
    double score
    double support  # how much evidence lies behind it: its weight when lines are joined
    int passes  # how often the refiner has looked at it
    int inner_lines  # solid lines that lie in it
    bint lifted  # it passed only by the bonus for its size
    bint beaten
    bint dropped

cdef struct Lines:
    Line* items
    int count
    int capacity
    bint out_of_memory  # set once an item could not be added

ctypedef void (*PairRule)(Line* first, Line* second) noexcept nogil


cdef void append(Lines* lines, Line line) noexcept nogil:
    cdef Line* grown
    if lines.count == lines.capacity:
        grown = <Line*>realloc(lines.items, (2 * <size_t>lines.capacity + 64) * sizeof(Line))
        if grown == NULL:
            lines.out_of_memory = True
            return
        lines.items, lines.capacity = grown, 2 * lines.capacity + 64
    lines.items[lines.count] = line
    lines.count += 1


cdef inline void clear(Lines* lines) noexcept nogil:
    lines.count, lines.out_of_memory = 0, False


cdef inline double length_of(const Line* line) noexcept nogil:
    return line.right - line.left


cdef inline double centre_at(const Line* line, double x) noexcept nogil:
    return line.y + line.slope * (x - (line.left + line.right) / 2)


cdef inline double half_extent(const Line* line) noexcept nogil:
    """Half the height of the upright box round the line."""
    return (line.height + fabs(line.slope) * length_of(line)) / 2


cdef inline void set_ends(Line* line, double left, double right) noexcept nogil:
    line.y = centre_at(line, (left + right) / 2)
    line.left, line.right = left, right


# Fitting a line to points.

cdef double STEEPEST_SLOPE = 0.36  # 20 degrees

cdef struct Fit:
    # Weighted sums over points.
    double weight
    double x
    double y
    double xx
    double xy


cdef inline void add_point(Fit* fit, double x, double y, double weight) noexcept nogil:
    fit.weight += weight
    fit.x += weight * x
    fit.y += weight * y
    fit.xx += weight * x * x
    fit.xy += weight * x * y


cdef Line fitted_line(const Fit* fit, double left, double right, double height) noexcept nogil:
    """The least-squares line. Over a height or two the points say little of the slope, so it is held back."""
    cdef double x = fit.x / fit.weight, y = fit.y / fit.weight
    cdef double slope = (fit.xy / fit.weight - x * y) / (fit.xx / fit.weight - x * x + 0.15 * height * height)
    slope = max(-STEEPEST_SLOPE, min(slope, STEEPEST_SLOPE))
    y += slope * ((left + right) / 2 - x)
    return Line(left, right, y, slope, height, 0, fit.weight, 0, 0, False, False, False)


# Overlaps.

# Two lines are one if their heights are within this ratio, and they meet this closely, in line heights.
cdef double SAME_LINE_RATIO = 1.45, SAME_LINE_GAP = 0.3, SAME_LINE_OFFSET = 0.3
cdef double CLASH_SHARE = 0.5  # two lines clash if they share this much of the smaller one
cdef double SPECK_SHARE = 0.1  # a line that covers less of another cannot displace it
cdef double SOLID_SCORE = 0.95, SOLID_LENGTH = 3  # a line so sure and so many heights long is no speck
cdef int BLOCK_LINES = 3  # whatever holds this many solid lines is a paragraph, seen from afar
cdef double LENGTH_BONUS = 0.2  # the most that length adds to a score, in a clash


cdef inline int compare(double a, double b) noexcept nogil:
    return (a > b) - (a < b)


cdef int by_top(const void* first, const void* second) noexcept nogil:
    """Ties are broken on the other fields, so the order does not depend on which thread found a line."""
    cdef const Line* a = <const Line*>first
    cdef const Line* b = <const Line*>second
    return (compare(a.y - half_extent(a), b.y - half_extent(b)) or compare(a.left, b.left)
            or compare(a.right, b.right) or compare(a.height, b.height) or compare(a.slope, b.slope)
            or compare(a.score, b.score) or compare(a.support, b.support))


cdef void for_each_pair(Lines* lines, PairRule rule) noexcept nogil:
    """Apply a rule to the pairs of lines that share rows of the image, then remove the dropped lines."""
    cdef Line* first
    cdef Line* second
    cdef int i, j, kept = 0
    if lines.count > 1:
        qsort(lines.items, lines.count, sizeof(Line), by_top)
    for i in range(lines.count):
        first = &lines.items[i]
        for j in range(i + 1, lines.count):
            second = &lines.items[j]
            if first.dropped or second.y - half_extent(second) >= first.y + half_extent(first):
                break
            if not second.dropped:
                rule(first, second)
        if not first.dropped:
            lines.items[kept] = first[0]
            kept += 1
    lines.count = kept


cdef inline double shared_length(const Line* a, const Line* b) noexcept nogil:
    """Negative across a gap."""
    return min(a.right, b.right) - max(a.left, b.left)


cdef inline double offset_between(const Line* a, const Line* b) noexcept nogil:
    """How far b's centre lies below a's, where they meet."""
    cdef double x = (min(a.right, b.right) + max(a.left, b.left)) / 2
    return centre_at(b, x) - centre_at(a, x)


cdef void join_if_same_line(Line* a, Line* b) noexcept nogil:
    cdef double lower = min(a.height, b.height), left = min(a.left, b.left), right = max(a.right, b.right)
    cdef double share = b.support / (a.support + b.support)
    cdef Fit fit = Fit(0, 0, 0, 0, 0)
    cdef Line joined
    cdef Line* part
    cdef double x
    cdef int n
    if (shared_length(a, b) < -SAME_LINE_GAP * lower or max(a.height, b.height) > SAME_LINE_RATIO * lower
            or fabs(offset_between(a, b)) > SAME_LINE_OFFSET * lower):
        return
    for n in range(4):  # two points per part, as far apart as its own points are on average
        part = a if n < 2 else b
        x = (part.left + part.right) / 2 + (0.29 if n % 2 else -0.29) * length_of(part)
        add_point(&fit, x, centre_at(part, x), part.support / 2)
    joined = fitted_line(&fit, left, right, a.height + share * (b.height - a.height))
    joined.score, joined.lifted = max(a.score, b.score), a.lifted and b.lifted
    a[0] = joined
    b.dropped = True


cdef void join_lines(Lines* lines) noexcept nogil:
    """Make one line of the pieces and repeats of each line."""
    cdef int before = lines.count + 1
    while lines.count < before:
        before = lines.count
        for_each_pair(lines, join_if_same_line)


cdef inline double strength(const Line* line) noexcept nogil:
    """A line that spans more letters is the likelier reading of the same pixels."""
    return line.score + LENGTH_BONUS * length_of(line) / (length_of(line) + 3 * line.height)


cdef inline double area_of(const Line* line) noexcept nogil:
    return length_of(line) * line.height


cdef double shared_area(const Line* a, const Line* b) noexcept nogil:
    cdef double height = min(a.height, b.height, (a.height + b.height) / 2 - fabs(offset_between(a, b)))
    return max(shared_length(a, b), 0) * max(height, 0)


cdef inline bint is_solid(const Line* line) noexcept nogil:
    return line.score >= SOLID_SCORE and length_of(line) >= SOLID_LENGTH * line.height


cdef void count_inner_line(Line* a, Line* b) noexcept nogil:
    cdef Line* outer = a if a.height > b.height else b
    cdef Line* inner = b if outer == a else a
    if is_solid(inner) and shared_area(a, b) >= CLASH_SHARE * area_of(inner):
        outer.inner_lines += 1
        outer.dropped = outer.inner_lines >= BLOCK_LINES


cdef Line* loser_of(Line* a, Line* b) noexcept nogil:
    """The weaker of two lines that claim the same ink, or NULL if they do not."""
    cdef Line* larger = a if area_of(a) >= area_of(b) else b
    cdef Line* smaller = b if larger == a else a
    cdef double shared = shared_area(a, b)
    if shared < CLASH_SHARE * area_of(smaller):
        return NULL
    if larger.lifted and is_solid(smaller):
        return larger
    if shared < SPECK_SHARE * area_of(larger):
        return NULL if is_solid(smaller) else smaller
    return b if strength(a) >= strength(b) else a


cdef void mark_loser(Line* a, Line* b) noexcept nogil:
    cdef Line* loser = loser_of(a, b)
    if loser != NULL:
        loser.beaten = True


cdef void drop_loser(Line* a, Line* b) noexcept nogil:
    cdef Line* loser = loser_of(a, b)
    if loser != NULL and not (b if loser == a else a).beaten:
        loser.dropped = True


cdef void suppress_overlaps(Lines* lines) noexcept nogil:
    """Drop each line that loses to a kept one. Unbeaten lines go first; a last sweep settles the rest."""
    cdef int n
    for_each_pair(lines, count_inner_line)
    for_each_pair(lines, mark_loser)
    for_each_pair(lines, drop_loser)
    for n in range(lines.count):
        lines.items[n].beaten = False
    for_each_pair(lines, drop_loser)
